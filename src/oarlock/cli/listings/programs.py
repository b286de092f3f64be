"""Listings of programs: those that Oarlock saved, and those that Paddle exported."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from oarlock.cli.listings.checkpoints import stored
from oarlock.cli.listings.text import op_counts, section, tensors, typed
from oarlock.core.graph import Graph, Region
from oarlock.jit.paddle_exports.files import read_export
from oarlock.jit.saving import document, files
from oarlock.jit.saving.contents import Contents
from oarlock.serialization.source import Unreadable


def saved(path: Path) -> Iterator[str]:
    if not path.name.endswith(files.SUFFIX):
        raise Unreadable(f"it is a saved program, whose name must end in {files.SUFFIX}")
    contents = document.decode(*files.read(str(path).removesuffix(files.SUFFIX)))
    yield f"{path}: a program saved by Oarlock"
    yield from _contents(contents)


def exported(program_path: Path) -> Iterator[str]:
    program, arrays = read_export(str(program_path))
    ends = {"input": program.inputs, "output": program.outputs}
    yield f"{program_path}: a program exported by Paddle, format version {program.version}"
    yield from section("Signature", [(end, x.name, str(x.type)) for end in ends for x in ends[end]])
    yield from op_counts(program.op_counts().elements())
    yield from tensors([stored(name, array) for name, array in arrays.items()], "Weights")


def _contents(contents: Contents) -> Iterator[str]:
    for name, method in contents.methods.items():
        trace, graph = method.evaluating, method.evaluating.graph
        ends = {
            "input": graph.inputs[: trace.argument_count],
            "output": graph.outputs[: trace.result_count],
        }
        rows = [(end, typed(x.dtype, x.shape)) for end, values in ends.items() for x in values]
        if graph.guards:
            rows.append(("sizes", f"subject to {len(graph.guards)} condition(s)"))
        rows.append(("modes", "eval" if isinstance(method.training, str) else "eval, train"))
        yield from section(f"Method {name}", rows)
        yield from op_counts(_op_names(graph), f"Ops of {name}, in eval mode")
    yield from tensors([stored(" = ".join(x.keys), x.array) for x in contents.weights], "Weights")


def _op_names(graph: Graph) -> Iterator[str]:
    for step in graph.instructions:
        if isinstance(step, Region):
            yield step.kind.value
            for inner in step.graphs:
                yield from _op_names(inner)
        else:
            yield step.op.name
