"""Write the type stubs of what is attached at import: `python tools/write_stubs.py`."""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import re
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from oarlock.core.registry import OPS
from oarlock.tensor import derived
from oarlock.tensor.binding import MEMBERS

ROOT = Path(__file__).resolve().parent.parent
HEADER = "# Written by tools/write_stubs.py. Do not edit.\n"


@functools.cache
def _imports_of(module: str) -> dict[str, str]:
    """For each name that `module` imports, a statement that imports it."""
    statements = {}
    for node in ast.walk(ast.parse(inspect.getsource(sys.modules[module]))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                statements[alias.asname or alias.name] = f"{origin}import {ast.unparse(alias)}"
    return statements


def _annotating_module(function: Callable[..., Any]) -> str:
    """The module in which the function's annotations were written."""
    function = inspect.unwrap(function)
    for op in OPS.values():
        if function is op.forward or function in op.derived.values():
            return op.declaration.__module__
    return function.__module__


class _Source(str):
    """Text that `inspect.Signature` prints without quotes."""

    __repr__ = str.__str__


class _Stub:
    def __init__(self, shadowed: Collection[str]) -> None:
        self.shadowed = shadowed
        self.imports: set[str] = set()

    def annotation(self, text: str, module: str) -> _Source:
        def resolve(match: re.Match[str]) -> str:
            name = match[0]
            if not hasattr(builtins, name):
                self.imports.add(_imports_of(module).get(name, f"from {module} import {name}"))
            elif name in self.shadowed:
                self.imports.add("import builtins")
                return f"builtins.{name}"
            return name

        return _Source(re.sub(r"(?<![\w.'\"])[A-Za-z_]\w*", resolve, text))

    def function(self, name: str, function: Callable[..., Any], *, is_method: bool) -> str:
        module, signature = _annotating_module(function), inspect.signature(function)
        parameters = [
            parameter.replace(
                annotation=self.annotation(parameter.annotation, module),
                default=parameter.empty if parameter.default is parameter.empty else _Source("..."),
            )
            for parameter in list(signature.parameters.values())[is_method:]
        ]
        if is_method:
            kinds = [inspect.Parameter.POSITIONAL_OR_KEYWORD, *(p.kind for p in parameters)]
            parameters.insert(0, inspect.Parameter("self", min(kinds)))
        returns = self.annotation(signature.return_annotation, module)
        return f"def {name}{inspect.Signature(parameters, return_annotation=returns)}: ..."

    def member(self, name: str, member: Any) -> Iterator[str]:
        if not isinstance(member, property):
            yield self.function(name, member, is_method=True)
            return
        for decorator, accessor in (("property", member.fget), (f"{name}.setter", member.fset)):
            if accessor is not None:
                yield f"@{decorator}"
                yield self.function(name, accessor, is_method=True)

    def text(self, path: Path, preamble: str, lines: list[str]) -> str:
        source = "\n".join([HEADER + preamble, *sorted(self.imports), *lines])
        for command in (["check", "--select", "I,F401", "--fix-only", "--quiet"], ["format"]):
            arguments = [sys.executable, "-m", "ruff", *command, "--stdin-filename", str(path), "-"]
            source = subprocess.check_output(arguments, input=source, text=True, cwd=ROOT)
        return source


def stubs() -> dict[Path, str]:
    """Each stub's path and what it should hold."""
    methods_path = ROOT / "src/oarlock/core/tensor_methods.pyi"
    methods = _Stub(shadowed=MEMBERS)
    members = [
        f"    {line}" for name in sorted(MEMBERS) for line in methods.member(name, MEMBERS[name])
    ]
    # Comparisons return tensors, where `object` promises bool.
    preamble = '# mypy: disable-error-code="override"\n'

    functions_path = ROOT / "src/oarlock/tensor/derived.pyi"
    functions = _Stub(shadowed=derived.__all__)
    definitions = [
        functions.function(name, getattr(derived, name), is_method=False)
        for name in sorted(derived.__all__)
    ]
    return {
        methods_path: methods.text(methods_path, preamble, ["class TensorMethods:", *members]),
        functions_path: functions.text(functions_path, "", definitions),
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
