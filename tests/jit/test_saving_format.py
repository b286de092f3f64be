"""The file format, on graphs that are traced or built by hand."""

import contextlib
import copy
import json
import math
import os
import random
import typing
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock.core.graph import Graph, Instruction, Region, RegionKind, SymbolicShape, Value
from oarlock.core.interpreter import interpret
from oarlock.core.op import Kind
from oarlock.core.registry import OPS
from oarlock.core.tensor import wrap
from oarlock.core.tracing import trace
from oarlock.foundation import dtypes
from oarlock.jit.saving import attributes, document, fields, files
from oarlock.jit.saving.api import load
from oarlock.jit.saving.contents import Contents, Method, Trace, Weight
from oarlock.nn import functional as F
from tests.ops.harness import tensors_of, with_inputs
from tests.ops.samples import all_rows

FIXTURES = Path(__file__).parent / "fixtures"


def contents_of(graph, **arrays):
    weights = [Weight((key,), key, "parameter", False, array) for key, array in arrays.items()]
    only = Trace(graph, tuple(arrays), ())
    return Contents(weights, {"forward": Method(only, only)})


def round_trip(contents):
    program, blob = document.encode(contents)
    return document.decode(json.loads(json.dumps(program, allow_nan=False)), blob)


def reread(graph):
    return round_trip(contents_of(graph)).methods["forward"].evaluating.graph


def store(prefix, contents):
    files.write(str(prefix), *document.encode(contents))


def assert_identical(actual, expected):
    for x, y in zip(actual, expected, strict=True):
        assert (x.shape, x.dtype, x._data.tobytes()) == (y.shape, y.dtype, y._data.tobytes())


def network(x, weight):
    y = F.max_pool2d(F.conv2d(x, weight, stride=2, padding=1), 2)
    y = F.adaptive_avg_pool2d(y, 2) * 2
    y[:, 0] = 1.0
    scale = OPS["full"].forward((), x.shape[0] ** -0.5, dtypes.FLOAT32)
    return [y.transpose([0, 2, 3, 1]).sum(-1) * scale]


def counting(graph):
    """`graph` for one pass of a loop, inside a branch."""
    x, weight = graph.inputs
    flag, taken, again, stop, last = (Value(n, (), dtypes.BOOL) for n in range(100, 105))
    inner_x, inner_weight = (Value(-1 - v.number, v.shape, v.dtype) for v in graph.inputs)
    (out,) = graph.outputs
    result = Value(105, out.shape, out.dtype)
    body = Graph([again], {}, [Instruction(OPS["bitwise_not"], [again], (stop,))], [stop])
    loop = Region(RegionKind.WHILE, [flag], (body,), (last,))
    branch = Graph([x, weight], graph.constants, graph.instructions, [out])
    choice = Region(RegionKind.COND, [last, inner_x, inner_weight], (branch, branch), (result,))
    constants = {flag: np.array(True), taken: np.array(False)}
    return Graph([inner_x, inner_weight], constants, [loop, choice], [result], graph.guards)


def sample(seed=0):
    weight = np.random.default_rng(seed).normal(size=(2, 3, 3, 3)).astype("f4")
    graph = trace(network, [oarlock.ones([2, 3, 8, 8]), wrap(weight)], [(0, 0), (0, 2), (0, 3)])
    return contents_of(counting(graph), weight=weight)


@pytest.fixture
def saved(tmp_path):
    store(tmp_path / "m", sample())
    return tmp_path / "m"


def json_of(prefix):
    return Path(f"{prefix}{files.SUFFIX}")


def body_of(prefix):
    envelope = json.loads(json_of(prefix).read_text())
    return {name: envelope[name] for name in ("weights_file", "program")}


@pytest.mark.parametrize("row", all_rows(), ids=lambda row: row.op)
def test_every_op_survives(row):
    op = OPS[row.op]
    for arguments in row.samples:

        def call(*tensors, arguments=arguments):
            return [
                x
                for x in op.as_tuple(op.forward(*with_inputs(op, arguments, tensors)))
                if x is not None
            ]

        tensors = tensors_of(op, arguments)
        graph, results = trace(call, tensors), []
        for each in (graph, reread(graph)):
            oarlock.seed(0)
            results.append(interpret(each, tensors))
        assert_identical(*results)


def test_symbolic_sizes_guards_and_regions_survive(saved):
    layer = load(saved)
    for shape in ([1, 3, 9, 12], [5, 3, 16, 8]):
        x = oarlock.randn(shape)
        np.testing.assert_allclose(layer(x), network(x, layer.weight)[0], rtol=1e-5, atol=1e-5)
    with pytest.raises(
        ValueError, match=r"forward: needs the inputs it was saved for, \(float32\[s"
    ):
        layer(oarlock.ones([1, 4, 8, 8]))


@pytest.mark.parametrize(
    "value", [-0.0, math.inf, math.nan, 0.1, 10**30, True, 1 - 2j, np.float32(0.1)]
)
def test_numbers_keep_their_bits(value):
    graph = trace(lambda: [OPS["full"].forward((1,), value, dtypes.COMPLEX128)], [])
    assert_identical(interpret(reread(graph), []), interpret(graph, []))


@pytest.mark.parametrize("dtype", sorted(dtypes.ANY, key=str), ids=str)
def test_arrays_keep_their_values_and_layout(dtype):
    numbers = np.arange(24).reshape(2, 3, 4)
    block = (numbers * (1 + 2j) if dtype in dtypes.COMPLEX else numbers).astype(dtype)
    arrays = {"turned": block.transpose(2, 0, 1), "lone": block[1, 1, 1, ...], "empty": block[:0]}
    arrays |= {"gaps": block[:, ::-2], "repeats": np.broadcast_to(block[0, 0], (2, 4))}
    graph = trace(lambda *tensors: [], [wrap(x) for x in arrays.values()])
    read = [weight.array for weight in round_trip(contents_of(graph, **arrays)).weights]
    assert_identical(map(wrap, read), map(wrap, arrays.values()))
    assert read[0].strides == arrays["turned"].strides
    assert all(x.flags.writeable and x.flags.aligned for x in read)


def spelled(hint):
    """A type, with the layout of each record in it."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint in attributes.RECORDS:
        parts = (f"{name}: {spelled(each)}" for name, each in attributes.field_types(hint).items())
        return f"{hint.__name__}({', '.join(parts)})"
    if hint is type(None):
        return "None"
    if origin is None:
        assert not hasattr(hint, "_fields"), f"add {hint} to RECORDS"
        return "..." if hint is ... else getattr(hint, "__name__", repr(hint))
    if origin in (tuple, typing.Literal):
        return f"{origin.__name__}[{', '.join(map(spelled, arguments))}]"
    return " | ".join(map(spelled, arguments))


def signature(op):
    types = {name: spelled(hint) for name, hint in attributes.attribute_types(op).items()}
    parameters = (
        f"{name}: {types[name] if kind is Kind.ATTRIBUTE else kind.value}"
        for name, kind in op.parameters.items()
    )
    return f"{op.name}({', '.join(parameters)}) -> {', '.join(op.outputs)}"


def test_ops_keep_the_signatures_that_saved_programs_rely_on():
    released = set((FIXTURES / "ops-version-1.txt").read_text().splitlines())
    present = {signature(op) for op in OPS.values()}
    assert not released - present, "saved programs use these: raise the version, and migrate them"
    assert not present - released, "\n".join(["add to the list:", *sorted(present - released)])


# Files that are not what jit.save wrote


def refuses(prefix, message):
    with pytest.raises(ValueError, match=rf"(?s)jit\.load: cannot load .*{message}"):
        load(prefix)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: b"", "cut short"),
        (lambda text: b"\x80\x04pickle", "not JSON"),
        (lambda text: b"[1]", "not a program"),
        (lambda text: b"[" * 10**6, "levels of nesting"),
        (lambda text: b'["\\\\",' * 10**4, "levels of nesting"),
        (lambda text: b"9" * 10**5, "not JSON"),
        (lambda text: text.replace(b'"version":2', b'"version":3'), "version 3.*Upgrade"),
        (lambda text: text.replace(b'"multiply"', b'"subtract"'), "edited or damaged"),
    ],
)
def test_a_changed_json_file_is_refused(saved, change, message):
    json_of(saved).write_bytes(change(json_of(saved).read_bytes()))
    refuses(saved, message)


def test_reformatting_and_renaming_do_no_harm(saved, tmp_path):
    json_of(saved).write_text(
        json.dumps(json.loads(json_of(saved).read_text()), indent=2, sort_keys=True)
    )
    for path in list(tmp_path.iterdir()):
        path.rename(tmp_path / f"other{path.name[1:]}")
    assert load(tmp_path / "other").weight.shape == [2, 3, 3, 3]


def test_wrong_weights_are_refused(saved, tmp_path):
    (weights,) = tmp_path.glob("*.safetensors")
    whole = weights.read_bytes()
    for blob in (whole[:-1], document.encode(sample(seed=1))[1]):
        weights.write_bytes(blob)
        refuses(saved, "damaged, or belongs to another program")
    os.truncate(weights, 2**33)
    refuses(saved, "at most")
    weights.unlink()
    refuses(saved, "are missing")
    os.mkfifo(weights)
    refuses(saved, "not a regular file")


def test_the_limit_on_size_holds_both_ways(saved, monkeypatch):
    monkeypatch.setattr(fields, "MOST_JSON_BYTES", 1000)
    refuses(saved, "at most 1000 bytes")
    with pytest.raises(ValueError, match="at most 1000 bytes"):
        store(saved, sample())


def nested_division(depth):
    return "s0" if not depth else ["sum", [1, ["//", nested_division(depth - 1), 3]], [1]]


@pytest.mark.parametrize(
    ("op", "position", "value", "message"),
    [
        ("conv2d", 0, 99, "a value below"),
        ("conv2d", 0, None, "an integer for a value"),
        ("conv2d", 3, [[1, 1]] * 4, "an object for a Window"),
        ("conv2d", 3, {"Window": [[0, 1], [1, 1], [1, 1], [1, 1]]}, "a stride"),
        ("conv2d", 3, {"Window": [[1, 1], [1, 1], [1, 1], [1, 1]]}, "conv2d to give"),
        ("conv2d", 4, 1.0, "an integer"),
        ("conv2d", 4, 10**30, "a size from"),
        ("conv2d", 5, "__import__('os')", "of type bool"),
        ("write_view", 2, [{"Step": ["exp", []]}], "a view op"),
        ("full", 0, [2**40], "full to give"),
        ("full", 2, {"dtype": "object"}, "the name of a dtype"),
    ],
)
def test_arguments_are_checked_even_under_a_good_checksum(saved, op, position, value, message):
    body = body_of(saved)
    branch = body["program"]["methods"]["forward"]["eval"]["graph"]["body"]["instructions"][1]
    step = next(each for each in branch["graphs"][0]["instructions"] if each["op"] == op)
    step["arguments"][position] = value
    json_of(saved).write_bytes(files.seal(body))
    refuses(saved, message)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("weights_file sha256", "../" * 21 + "x", "a SHA-256 hash"),
        ("program arrays weight shape", [2**40, 3, 3, 3], "a stored array"),
        ("program weights 0 keys", ["weight", "a." * 10**4], "parts in a key"),
        ("program methods forward inputs", ["x", "x"], "distinct name"),
        ("program methods forward eval updated", [1], "updates"),
        (
            "program methods forward eval graph sizes sizes 0",
            nested_division(40),
            "nested 64 deep",
        ),
        ("program methods forward eval graph sizes sizes 0", nested_division(30), "earlier shapes"),
        ("program methods forward eval graph custom_ops", {"relu": "x: Operand"}, "custom op"),
    ],
)
def test_tables_are_checked_even_under_a_good_checksum(saved, path, value, message):
    body = place = body_of(saved)
    *parents, last = (int(part) if part.isdigit() else part for part in path.split())
    for part in parents:
        place = place[part]
    place[last] = value
    json_of(saved).write_bytes(files.seal(body))
    refuses(saved, message)


def test_operands_must_be_promoted_already():
    x, y, z = (Value(n, SymbolicShape((2,)), np.dtype(d)) for n, d in enumerate(["f4", "i1", "f4"]))
    with pytest.raises(ValueError, match="add needs operands of one dtype"):
        reread(Graph([x, y], {}, [Instruction(OPS["add"], [x, y], (z,))], [z]))


@pytest.mark.parametrize("name", ["train", "_parameters", "__deepcopy__", "a b"])
def test_a_method_cannot_hide_a_layers_own(saved, name):
    body = body_of(saved)
    body["program"]["methods"][name] = body["program"]["methods"]["forward"]
    json_of(saved).write_bytes(files.seal(body))
    refuses(saved, "a method's name")


def places_in(data):
    for key, item in enumerate(data) if isinstance(data, list) else data.items():
        yield data, key
        if isinstance(item, list | dict):
            yield from places_in(item)


def test_a_mangled_program_is_refused_or_runs(saved):
    rng, original = random.Random(0), json.dumps(body_of(saved))
    junk = [None, True, -1, 0, 1, 2, 3, 2**70, 0.5, "", "add", "bool", [], {}, [[]], {"size": 1}]
    x, refused, ran = oarlock.ones([2, 3, 8, 8]), 0, 0
    for _ in range(600):
        body = json.loads(original)
        places = list(places_in(body["program"]))
        (holder, key), (other, other_key) = rng.sample(places, 2)
        if rng.random() < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice([rng.choice(junk), other[other_key]]))
        json_of(saved).write_bytes(files.seal(body))
        try:
            layer = load(saved)
        except ValueError as error:
            assert str(error).startswith("jit.load: cannot load")
            refused += 1
            continue
        # A valid program may loop for ever, so one whose loop was changed is not run.
        if loop_of(body) == loop_of(json.loads(original)):
            with contextlib.suppress(ValueError):
                layer(x)
                ran += 1
    assert refused > 400 and ran > 10


def loop_of(body):
    forward = body["program"]["methods"].get("forward")
    return forward and forward["eval"]["graph"]["body"]["instructions"][0]


def test_bad_paths_and_options(saved):
    with pytest.raises(ValueError, match="without the suffix"):
        load(json_of(saved))
    with pytest.raises(ValueError, match="options that it knows"):
        load(saved, colour=1)
    with pytest.raises(ValueError, match="a model_filename with"):
        load(saved, params_filename="p")


# Replacing a pair


def first_weight(prefix):
    return load(prefix).weight._data.flat[0]


def test_saving_again_leaves_one_pair(saved, tmp_path):
    for seed in (0, 1):
        store(saved, sample(seed))
        assert first_weight(saved) == sample(seed).weights[0].array.flat[0]
        assert len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("failing", [".safetensors", ".json"])
def test_a_failed_save_changes_nothing(saved, tmp_path, monkeypatch, failing, seed):
    before, replace = {path: path.read_bytes() for path in tmp_path.iterdir()}, os.replace

    def full_disk(source, target):
        if target.endswith(failing):
            raise OSError(28, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        store(saved, sample(seed))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.cpu  # It counts renames, and the cache of a GPU's new kernels would add some.
def test_a_kill_at_any_step_would_leave_a_whole_pair(saved, monkeypatch):
    old, new, seen = first_weight(saved), sample(1).weights[0].array.flat[0], []

    def watched(function):
        def call(*arguments):
            seen.append(first_weight(saved))
            function(*arguments)
            seen.append(first_weight(saved))

        return call

    monkeypatch.setattr(os, "replace", watched(os.replace))
    monkeypatch.setattr(os, "unlink", watched(os.unlink))
    store(saved, sample(1))
    assert seen == [old, old, old, new, new, new]


def test_a_reader_that_a_save_overtakes_gets_the_new_pair(saved, monkeypatch):
    read_json = files._read_json

    def overtaken(prefix):
        stale = read_json(prefix)
        monkeypatch.undo()
        store(saved, sample(1))
        return stale

    monkeypatch.setattr(files, "_read_json", overtaken)
    assert first_weight(saved) == sample(1).weights[0].array.flat[0]
