import numpy as np
import pytest

from oarlock.backends.cpu import matmul
from oarlock.backends.cpu.native import matmul as native
from tests.backends.support import assert_close, integers, normal, wide

LAYOUTS = {
    "dense": lambda a: a,
    "transposed": lambda a: np.ascontiguousarray(a.mT).mT,
    "padded rows": lambda a: np.concatenate([a, a], -1)[..., : a.shape[-1]],
    "every other": lambda a: np.repeat(a, 2, -1)[..., ::2],
    "reversed rows": lambda a: a[..., ::-1, :],
    "reversed columns": lambda a: a[..., ::-1],
    "repeated row": lambda a: np.broadcast_to(a[..., :1, :], a.shape),
    "repeated column": lambda a: np.broadcast_to(a[..., :1], a.shape),
}
BATCHES = [((), ()), ((), ()), ((3,), ()), ((), (2,)), ((2,), (2,)), ((2, 1), (3,)), ((1,), (4,))]


@pytest.mark.parametrize("x_layout", LAYOUTS)
def test_random_shapes_and_strides(any_target, ran, x_layout):
    rng = np.random.default_rng(0)
    for y_layout in [*LAYOUTS.values()] * 3:
        rows, depth, columns = (int(rng.choice([1, 16, n, n])) for n in integers(rng, 1, 70, 3))
        x_batch, y_batch = BATCHES[rng.integers(len(BATCHES))]
        x = LAYOUTS[x_layout](normal(rng, *x_batch, rows, depth))
        y = y_layout(normal(rng, *y_batch, depth, columns))
        assert_close(native.matmul(x, y), wide(x) @ wide(y))
        assert ran() & {"gemm", "outer_gemm"}


@pytest.mark.parametrize("transpose_x", [False, True])
@pytest.mark.parametrize("transpose_y", [False, True])
@pytest.mark.parametrize("sizes", [(1100, 70, 50), (20, 5000, 33), (150, 300, 600)])
def test_large_products_are_generated(any_target, ran, sizes, transpose_x, transpose_y):
    rng = np.random.default_rng(1)
    x, y = normal(rng, *sizes[:2]), normal(rng, *sizes[1:])
    product = matmul.matmul(
        x.T.copy() if transpose_x else x, y.T.copy() if transpose_y else y, transpose_x, transpose_y
    )
    assert ran() & {"gemm", "outer_gemm"}
    assert_close(product, wide(x) @ wide(y))


@pytest.mark.parametrize("x_shape", [(600,), (9, 600), (2, 3, 600)])
def test_linear_adds_its_bias(any_target, ran, x_shape):
    rng = np.random.default_rng(2)
    x, weight, bias = normal(rng, *x_shape), normal(rng, 600, 531), normal(rng, 1062)[::2]
    assert_close(matmul.linear(x, weight, bias), wide(x) @ wide(weight) + bias)
    assert "gemm" in ran()


@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_very_long_sum_does_not_drift(ran, batch):
    x = np.full((*batch, 1, 2**20 + 3), 0.1, np.float32)
    np.testing.assert_allclose(native.matmul(x, x.mT), wide(x) @ wide(x.mT), rtol=5e-4)
    assert "gemm" in ran()


def test_a_very_long_sum_adds_its_bias_once():
    x, weight = np.ones((2, 1, 70_000), np.float32), np.ones((70_000, 3), np.float32)
    assert matmul.linear(x, weight, np.ones(3, np.float32)).tolist() == [[[70_001] * 3]] * 2


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3001, 7, 19), (130, 301, 277)])
def test_a_weight_gradient_gathers_the_bias_gradient(any_target, ran, sizes):
    rng, (rows, inputs, outputs) = np.random.default_rng(3), sizes
    x, upstream = normal(rng, rows, inputs), normal(rng, outputs, rows).T
    weight_grad, bias_grad = matmul.weight_and_bias_grads(x, upstream)
    assert "outer_gemm" in ran()
    assert_close(weight_grad, wide(x).T @ wide(upstream))
    assert_close(bias_grad, wide(upstream).sum(0))
