import pytest

from oarlock.nn import functional as F
from tests.compiler.helpers import assert_equals_interpreter, compiled, op_counts, tensor

pytestmark = pytest.mark.cpu


def finished_products(function, *shapes):
    """How many there are in the forward graph, and in the backward one."""
    inputs = [tensor(*shape, dtype="float32", seed=seed) for seed, shape in enumerate(shapes)]
    program = compiled(function, *inputs)
    assert_equals_interpreter(program, inputs, 1e-4)
    return [op_counts(each.fused).get("finished_product", 0) for each in program.compiled_graphs()]


def test_a_residual_and_its_gradient_are_added_by_the_products():
    def function(x, weight, bias):
        return [F.relu(F.linear(x, weight, bias) + x)]

    assert finished_products(function, (2, 41, 67), (67, 67), (67,)) == [1, 1]


@pytest.mark.parametrize(("transpose_x", "count"), [(False, 1), (True, 0)])
def test_transposed_operands(transpose_x, count):
    def function(x, y, z):
        return [z.T + x.T.matmul(y, transpose_x, True)]

    assert finished_products(function, (70, 70), (65, 70), (65, 70))[0] == count


def test_a_product_with_another_use_stays():
    def function(x, y):
        product = x @ y
        return [F.relu(product) * product]

    assert finished_products(function, (70, 70), (70, 70)) == [0, 0]


@pytest.mark.parametrize("leading", [(300,), (3, 100)])
def test_a_bias_gradient_is_summed_by_the_weight_gradients_product(leading):
    inputs = [tensor(*shape, dtype="float32") for shape in ((*leading, 37), (37, 45), (45,))]
    program = compiled(lambda *inputs: [F.linear(*inputs)], *inputs)
    assert_equals_interpreter(program, inputs, 1e-4)
    counts = op_counts(program.compiled_graphs()[1].fused)
    assert counts["weight_and_bias_grads"] == 1 and "sum" not in counts
