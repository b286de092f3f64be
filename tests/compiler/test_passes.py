"""Each pass by the instructions that it leaves, and by their values."""

import itertools

import numpy as np
import pytest

import oarlock as paddle
from oarlock.compiler import recomputing
from oarlock.nn import functional as F
from oarlock.ops import gather, graph_marks, normalization
from oarlock.ops.views import read_view, write_view
from tests.compiler.helpers import assert_equals_interpreter, assigned, compiled, op_counts, tensor


def forward_counts(function, *inputs, tolerance=1e-9):
    program = compiled(function, *inputs)
    assert_equals_interpreter(program, inputs, tolerance)
    return op_counts(program.compiled_graphs()[0].unfused)


def test_dead_code_goes_but_a_dead_draw_stays():
    def function(x):
        x.exp() * paddle.randn([3], "float64")
        return [x + paddle.randn([3], "float64")]

    assert forward_counts(function, tensor(3)) == {"random_normal": 2, "add": 1}


def test_repeats_are_computed_once():
    counts = forward_counts(lambda x: [(x * 2).tanh() + (x * 2).tanh()], tensor(3))
    assert counts == {"multiply": 1, "tanh": 1, "add": 1}


def test_zeros_of_either_sign_are_not_repeats():
    def function():
        return [1 / paddle.full([5000], zero, "float64") for zero in (0.0, -0.0)]

    positive, negative = compiled(function)([])
    assert (positive[0].item(), negative[0].item()) == (np.inf, -np.inf)


def test_only_small_constants_are_folded():
    def function(x):
        return [x * paddle.ones(x.shape, "float64").exp()]

    assert forward_counts(function, tensor(8)) == {"multiply": 1}
    assert forward_counts(function, tensor(5000)) == {"full": 1, "exp": 1, "multiply": 1}


@pytest.mark.cpu
def test_a_constant_that_raises_does_so_after_earlier_effects(capsys):
    def function():
        graph_marks.show([], ("first",))
        return [gather.take_at(paddle.ones([2]), [paddle.to_tensor([5])])]

    with pytest.raises(IndexError, match="take_at"):
        compiled(function)([])
    assert capsys.readouterr().out == "first"


def test_marks_and_copies_cost_nothing():
    def function(x):
        y = x.tanh()
        y = read_view(assigned(y, y * x), ()).clone()
        return [write_view(x, y, ()) + graph_marks.stop_gradient(y)]

    assert forward_counts(function, tensor(3)) == {"tanh": 1, "multiply": 1, "add": 1}


class Block:
    """Convolutions and batch norms over the inputs `x, weight, vector`."""

    def __init__(self, data_format="NCHW", bias=False, given=False):
        self.data_format, self.bias, self.given = data_format, bias, given
        self.statistics = []

    def inputs(self, dtype="float64"):
        shapes = [(2, 4, 4, 4), (4, 4, 3, 3), (4,)]
        return [tensor(*shape, seed=seed, dtype=dtype) for seed, shape in enumerate(shapes)]

    def convolve(self, x, weight, vector):
        bias = vector * 3 if self.bias else None
        return F.conv2d(x, weight, bias, padding=1, data_format=self.data_format)

    def normalize(self, y, vector, epsilon=1e-3):
        given = (vector.tanh(), vector.exp()) if self.given else (None, None)
        axis = self.data_format.index("C")
        out, *used = normalization.batch_norm(y, vector, -vector, *given, axis, epsilon)
        self.statistics += [normalization.moving_average(vector, each, 0.9) for each in used]
        return out

    def branch(self, x, weight, vector, epsilon=1e-3):
        return self.normalize(self.convolve(x, weight, vector), vector, epsilon)


def layers(counts):
    return [counts[name] for name in ("resnet_unit", "conv2d", "batch_norm", "relu")]


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-3)])
def test_residual_blocks_become_units(data_format, bias, given, dtype, tolerance):
    block = Block(data_format, bias, given)

    def function(x, weight, vector):
        hidden = F.relu(block.branch(x, weight, vector))
        out = block.branch(hidden, weight, vector)
        x = F.relu(assigned(out, out + block.branch(x, -weight, vector)))
        return [x + block.branch(x, weight, vector), *block.statistics]

    counts = forward_counts(function, *block.inputs(dtype), tolerance=tolerance)
    assert layers(counts) == [3, 0, 0, 0]


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-3)])
def test_a_relu6_joins_a_unit_that_has_no_residual(given, dtype, tolerance):
    block = Block(given=given)

    def function(x, weight, vector):
        hidden = F.relu6(block.branch(x, weight, vector * 5))
        return [hidden, F.relu6(block.branch(hidden, weight, vector) + x), *block.statistics]

    counts = forward_counts(function, *block.inputs(dtype), tolerance=tolerance)
    assert [counts[name] for name in ("relu6_unit", "resnet_unit", "relu6")] == [1, 1, 1]


@pytest.mark.cpu
@pytest.mark.parametrize("given", [False, True])
def test_results_of_units_are_made_again_when_the_backward_pass_reaches_them(monkeypatch, given):
    monkeypatch.setattr(recomputing, "_LEAST_RECOMPUTED", 1)
    block = Block(given=given)

    def function(x, weight, vector):
        x = F.relu(block.branch(x, weight, vector) + block.branch(x, -weight, vector * 2))
        for _ in range(2):
            hidden = F.relu(block.branch(x, weight, vector))
            x = F.relu(block.branch(hidden, weight, vector) + x)
        return [x, *block.statistics]

    inputs = block.inputs("float32")
    program = compiled(function, *inputs)
    assert_equals_interpreter(program, inputs, 1e-3)
    program(inputs)[0].sum().backward()
    forward, backward = program.compiled_graphs()[:2]
    units = [step for step in forward.fused.instructions if step.op.name == "resnet_unit"]
    assert [unit.results[0] in forward.fused.outputs for unit in units] == [False] * 4 + [True]
    names = [step.op.name for step in backward.fused.instructions]
    following = [b for a, b in itertools.pairwise(names) if a == "normalize_and_rectify" != b]
    assert names.count("normalize_and_rectify") == 4 and following == ["conv2d_weight_grad"] * 3


def test_a_value_with_another_use_is_not_absorbed():
    block = Block()

    def function(x, weight, vector):
        convolved, normalized = block.convolve(x, weight, vector), block.branch(-x, weight, vector)
        return [
            F.relu(block.normalize(convolved, vector)),
            convolved,
            F.relu(normalized),
            normalized,
        ]

    assert layers(forward_counts(function, *block.inputs())) == [1, 1, 1, 2]


def test_a_shortcut_with_another_epsilon_is_a_unit_of_its_own():
    block = Block()

    def function(x, weight, vector):
        return [block.branch(x, weight, vector) + block.branch(-x, weight, vector, epsilon=0.5)]

    assert layers(forward_counts(function, *block.inputs())) == [2, 0, 0, 0]


def test_a_residual_made_from_the_statistics_stays_outside():
    block = Block()

    def function(x, weight, vector):
        return [F.relu(block.branch(x, weight, vector) + x * block.statistics[0])]

    assert layers(forward_counts(function, *block.inputs())) == [1, 0, 0, 1]


def test_a_long_graph_needs_no_recursion():
    def function(x):
        for _ in range(1200):
            x = assigned(x, x.tanh())[::-1]
        return [x]

    program = compiled(function, x := tensor(2))
    assert_equals_interpreter(program, [x], order=1)
    assert op_counts(program.compiled_graphs()[0].unfused) == {"tanh": 1200, "select": 1200}


@pytest.mark.cpu
@pytest.mark.parametrize("stride", [1, 2])
def test_a_forked_gradient_is_added_by_the_convolution(stride):
    def function(x, weight, vector):
        return [F.conv2d(x, weight, padding=1, stride=stride).tanh() + x[..., ::stride, ::stride]]

    inputs = Block().inputs("float32")
    program = compiled(function, *inputs)
    assert_equals_interpreter(program, inputs, 1e-4)
    counts = op_counts(program.compiled_graphs()[1].unfused)
    assert (counts["conv2d_input_grad_plus"], counts["add"]) == (1, 0)


def test_a_cancelled_bias_gets_zeros_from_a_gradient_penalty():
    block = Block()
    x, weight, vector = block.inputs()
    inputs = [x, weight, vector, bias := tensor(4, seed=9)]
    program = compiled(lambda x, w, v, b: [block.normalize(F.conv2d(x, w, b), v)], *inputs)
    (slope,) = paddle.grad(program(inputs)[0][0].sum(), x, create_graph=True)
    slope.square().sum().backward()
    assert bias.grad.tolist() == [0] * 4
