from __future__ import annotations

import random

import numpy as np
import pytest

import oarlock
import oarlock.nn.functional as F
from oarlock.compiler import fusion
from oarlock.compiler.fusion import fuse
from oarlock.compiler.fusion_op import FusedOp
from oarlock.core.interpreter import interpret
from oarlock.core.op import Fusion
from oarlock.core.registry import OPS
from oarlock.core.tensor import Operand, Tensor, wrap
from oarlock.core.tracing import trace
from oarlock.foundation.dtypes import BOOL, FLOAT32
from oarlock.ops import graph_marks, memory, reduction
from oarlock.ops.elementwise import elementwise
from tests.backends.support import assert_close, normal
from tests.backends.test_elementwise import stored_as

pytestmark = pytest.mark.cpu

SHAPE = (4, 24, 19, 19)


def arrays(*shapes):
    rng = np.random.default_rng(0)
    return [normal(rng, *shape) for shape in shapes]


def run_kernels(graph, inputs):
    known = dict(zip(graph.inputs, inputs, strict=True)) | graph.constants
    for instruction in graph.instructions:
        op = instruction.op
        results = op.as_tuple(op.kernel(*op.map_inputs(known.__getitem__, instruction.arguments)))
        for value, result in zip(instruction.results, results, strict=True):
            assert (result.shape, result.dtype) == (value.shape, value.dtype)
            if isinstance(op, FusedOp):
                assert not any(np.may_share_memory(result, other) for other in known.values())
            known[value] = result
    return [known[value] for value in graph.outputs]


def both_ways(function, inputs):
    """The fused graph, its outputs, and the interpreter's outputs for the graph before fusion."""
    graph = trace(function, [wrap(x) for x in inputs])
    before = str(graph)
    fused = fuse(graph)
    fused.verify()
    assert str(graph) == before
    expected = [output._data for output in interpret(graph, [wrap(x) for x in inputs])]
    return fused, run_kernels(fused, inputs), expected


def steps(function, *inputs):
    """The names of the fused graph's instructions, once its values have been checked."""
    fused, outputs, expected = both_ways(function, inputs)
    for actual, wanted in zip(outputs, expected, strict=True):
        assert_close(actual.astype(np.float64), wanted.astype(np.float64), 2e-6)
    return [instruction.op.name for instruction in fused.instructions]


def test_a_chain_becomes_one_readable_instruction():
    inputs = arrays(SHAPE, (24, 1, 1))
    fused, _, _ = both_ways(lambda x, bias: [F.relu(x * x + bias).tanh()], inputs)
    assert str(fused).splitlines()[1:] == [
        "  %5: float32[4, 24, 19, 19] = fused[multiply, add, relu, tanh](%0, %1)",
        "  return %5",
    ]
    assert fuse(fused).instructions == fused.instructions


def test_only_values_used_outside_are_stored():
    def function(x, y):
        product = x * y
        is_positive = product > 0
        return [oarlock.where(is_positive, product.exp(), y), is_positive, product.clone(), product]

    fused, _, _ = both_ways(function, arrays(SHAPE, SHAPE))
    assert [len(instruction.results) for instruction in fused.instructions] == [4]
    assert len(steps(function, *arrays(SHAPE, SHAPE))) == 1


def test_bools_come_in_and_go_out():
    def function(x, mask):
        return [(x * mask.astype("float32")).floor().astype("bool") | ~mask]

    x, y = arrays(SHAPE, SHAPE)
    assert len(steps(function, x, y > 0)) == 1


def test_small_operands_are_computed_once():
    names = steps(lambda x, y: [x * y.exp().tanh() + 1], *arrays((2, *SHAPE), SHAPE))
    assert names == ["fused[exp, tanh]", "fused[multiply, add]"]


def test_a_broadcast_is_never_stored():
    def function(x, y):
        repeated = memory.broadcast(y, SHAPE)
        return [(x * repeated).exp(), repeated]

    inputs = arrays(SHAPE, (19,))
    assert steps(function, *inputs) == ["broadcast", "fused[multiply, exp]"]
    assert steps(lambda x, y: function(x, y)[:1], *inputs) == ["fused[multiply, exp]"]


def test_a_path_through_another_op_splits_the_group():
    def function(x):
        y = (x * x).tanh()
        return [(y @ y + y).exp()]

    names = steps(function, arrays((200, 200))[0] / 10)
    assert names == ["fused[multiply, tanh]", "matmul", "fused[add, exp]"]


def test_softmax_takes_a_loop_for_each_total():
    def function(x):
        grown = (x - reduction.reduce_max(x, (1,), True)).exp()
        return [grown / reduction.sum(grown, (1,), True)]

    names = steps(function, *arrays(SHAPE))
    assert names == ["fused[reduce_max]", "fused[subtract, exp, sum]", "divide"]


def test_channel_gradients_share_one_pass():
    def function(grad, x):
        return [reduction.sum(each, (0, 2, 3), False) for each in (grad, grad * x)]

    inputs = [stored_as(x, (0, 2, 3, 1)) for x in arrays(SHAPE, SHAPE)]
    assert steps(function, *inputs) == ["fused[multiply, sum, sum]"]


def test_reductions_over_different_axes_do_not():
    def function(x):
        return [reduction.mean(x * x, (0,), False), reduction.mean(x, (1,), True)]

    assert steps(function, *arrays(SHAPE)) == ["fused[multiply, mean]", "fused[mean]"]


def test_a_group_runs_as_early_as_its_last_member():
    names = steps(lambda x, w: [(x * x).sum(), w @ w], *arrays(SHAPE, (3, 3)))
    assert names == ["fused[multiply, sum]", "matmul"]


def test_effects_keep_their_order(capsys):
    def function(x):
        y = x * x
        graph_marks.show([], ("first ",))
        y = y + x
        graph_marks.check((y >= -1).all(), "unreachable")
        graph_marks.show([], ("second ",))
        return [y.exp() / y.exp()]

    names = steps(function, *arrays(SHAPE))
    assert [name for name in names if name in ("show", "check")] == ["show", "check", "show"]
    assert capsys.readouterr().out == "first second " * 2


def test_groups_are_bounded_and_equal_ones_share_code():
    def function(x):
        for step in range(3 * fusion.MOST_MEMBERS // 2):
            x = (x + step).sin()
        return [x]

    fused = fuse(trace(function, [wrap(*arrays(SHAPE))]))
    assert [len(each.op.members) for each in fused.instructions] == [fusion.MOST_MEMBERS] * 3
    assert len({each.op.kernel.formula for each in fused.instructions}) == 1


@pytest.mark.parametrize(
    ("x", "function"),
    [
        (np.ones((30, 30), "float32"), lambda x: (x * x).exp().sum()),
        (np.ones((0, 50_000), "float32"), lambda x: (x * x).exp()),
        (np.ones(SHAPE, "float64"), lambda x: (x * x).exp().sum()),
        (np.ones(SHAPE, "float16"), lambda x: (x * x).exp()),
        (np.ones(SHAPE, "int32"), lambda x: x * x + x),
        (np.ones(SHAPE, "float32"), lambda x: x.astype("float16").astype("float32")),
        (np.ones(SHAPE, "float32"), lambda x: (x**x).atan()),
        (np.ones(SHAPE, "float32"), lambda x: x * x),
        (np.ones(SHAPE, "float32"), lambda x: memory.add_to(memory.add_to(x, x), x)),
    ],
)
def test_what_is_left_alone(x, function):
    graph = trace(lambda x: [function(x)], [wrap(x)])
    assert fuse(graph).instructions == graph.instructions


def test_symbolic_sizes_are_left_alone():
    graph = trace(lambda x: [(x * x).exp()], [wrap(*arrays(SHAPE))], [(0, 0)])
    guards = list(graph.guards)
    assert fuse(graph).instructions == graph.instructions
    assert graph.guards == guards


@pytest.fixture
def own_ops():
    before = set(OPS)
    yield
    for name in set(OPS) - before:
        del OPS[name]


def test_users_ops_fuse_unless_they_do_more_than_their_rule(own_ops):
    def refuse_nans(x):
        assert not np.isnan(x).any()

    @elementwise(lambda x, y: np.sqrt(x * x + y**2) * (x > 0), grads=None)
    def radius(x: Operand, y: Operand) -> Tensor:
        """Fuses."""

    @elementwise(np.negative, grads=None, check=refuse_nans)
    def checked(x: Operand) -> Tensor:
        """Has a check."""

    @elementwise(lambda x: np.sinc(x), grads=None)
    def sinc(x: Operand) -> Tensor:
        """Has no expression."""

    names = steps(lambda x: [sinc(checked(radius(x, 2) * x))], *arrays(SHAPE))
    assert names == ["fused[radius, multiply]", "checked", "sinc"]


def _operand_ops():
    for op in OPS.values():
        kinds = {kind.value for kind in op.parameters.values()}
        if op.fusion is Fusion.ELEMENTWISE and kinds == {"Operand"}:
            yield op


@pytest.mark.parametrize("op", [*_operand_ops()], ids=lambda op: op.name)
def test_each_op_equals_its_own_kernel(op, monkeypatch):
    monkeypatch.setattr("oarlock.compiler.loops.LARGE", 2)
    rng = np.random.default_rng(1)
    special = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 3, 1e-42, 200, -200], FLOAT32)
    pool = np.concatenate([special, 3 * normal(rng, 30)])
    if op.name in ("gammainc", "gammaincc"):  # They refuse negative arguments.
        pool = np.abs(pool)
    inputs = [rng.choice(pool, 3000) for _ in op.parameters]
    for dtype in {FLOAT32, BOOL} & set(op.operand_dtypes):
        typed = inputs if dtype == FLOAT32 else [x > 0 for x in inputs]
        with np.errstate(all="ignore"):
            _, (actual,), (expected,) = both_ways(lambda *xs: [op.forward(*xs).clone()], typed)
        # These subtract, and so cancel.
        margin = 3e-4 if op.name.endswith(("_grad", "_loss")) else 1e-37
        np.testing.assert_allclose(
            actual, expected, 2e-6, 2e-7 if op.name == "logaddexp" else margin
        )


class Fuzzer:
    """A random program. Only exact values feed other ops, so most outputs match bit for bit."""

    def __init__(self, seed):
        self.seed = seed
        draw, rng = random.Random(seed), np.random.default_rng(seed)
        self.shape = tuple(draw.choice([1, 2, 3, 9, 16, 21]) for _ in range(draw.randint(2, 4)))
        self.inputs = [self._input(draw, rng, self.shape)]
        for _ in range(3):
            shape = [1 if draw.random() < 0.3 else size for size in self.shape]
            self.inputs.append(self._input(draw, rng, shape[draw.choice([0, 0, 1]) :]))
        self.exact_outputs = 0

    @staticmethod
    def _input(draw, rng, shape):
        x = normal(rng, *shape)
        x = stored_as(x, draw.sample(range(x.ndim), x.ndim)) if draw.random() < 0.6 else x
        return draw.choice([x, x, x[::-1], np.repeat(x, 2, -1)[..., ::2]])

    def __call__(self, *inputs):
        draw, values, rounded = random.Random(self.seed), list(inputs), []

        def pick():
            return draw.choice(values[-3:] if draw.random() < 0.6 else values)

        def axes_of(x):
            return tuple(sorted(draw.sample(range(x.ndim), draw.randint(1, x.ndim))))

        moves = [
            lambda x: x + pick(),
            lambda x: x - draw.random(),
            lambda x: x * pick().clip(-2, 2),
            lambda x: x / (pick().abs() + 1),
            lambda x: oarlock.maximum(x, pick()),
            lambda x: oarlock.where((x > pick()) ^ (pick() <= 0.5), x, pick()),
            lambda x: (x != pick().floor()).astype("float32"),
            lambda x: F.relu(x).sqrt(),
            lambda x: x.clone(),
            lambda x: x.atan(),
            lambda x: memory.broadcast(x, self.shape),
            lambda x: reduction.reduce_max(x, axes_of(x), True),
            lambda x: reduction.reduce_min(x, axes_of(x), True),
        ]
        endings = [
            lambda x: reduction.sum(x.abs(), axes_of(x), draw.random() < 0.5),
            lambda x: reduction.mean(F.sigmoid(x), axes_of(x), draw.random() < 0.5),
            lambda x: x.tanh(),
        ]
        for _ in range(draw.randint(3, 25)):
            if draw.random() < 0.15:
                rounded.append(draw.choice(endings)(pick()))
            else:
                values.append(draw.choice(moves)(pick()))
        exact = [values[-1], pick() > 0, *draw.sample(values, 2)]
        self.exact_outputs = len(exact)
        return exact + rounded


def test_random_programs_equal_the_interpreter(monkeypatch):
    monkeypatch.setattr("oarlock.compiler.loops.LARGE", 8)
    monkeypatch.setattr(fusion, "MOST_MEMBERS", 12)
    loops = 0
    for seed in range(60):
        program = Fuzzer(seed)
        fused, outputs, expected = both_ways(program, program.inputs)
        loops += sum(isinstance(each.op, FusedOp) for each in fused.instructions)
        for position, pair in enumerate(zip(outputs, expected, strict=True)):
            tolerance = 0 if position < program.exact_outputs else 1e-5
            np.testing.assert_allclose(*pair, tolerance, err_msg=f"seed {seed}\n{fused}")
    assert loops > 100
