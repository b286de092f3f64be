import numpy as np
import pytest

from oarlock.backends import devices
from oarlock.foundation import dtypes
from tests.gpu.kernel_pairs import (
    Viewed,
    assert_replays,
    compare,
    flags,
    gpu_kernel,
    misaligned,
    normal,
    reversed_along_all,
    uploaded,
)


@pytest.mark.parametrize("dtype", sorted(dtypes.NUMERIC, key=str), ids=str)
def test_every_dtype(dtype):
    compare("matmul", normal((2, 5, 3), dtype), normal((2, 4, 5), dtype), True, True)
    for shape in [(3,), (2, 5, 3)]:
        compare("linear", normal(shape, dtype), normal((3, 4), dtype), normal((4,), dtype))


def random_operand(generator, batch, rows, columns, dtype):
    """Of any order, and with gaps, reversals and repeats."""
    own = [size if generator.random() < 0.7 else 1 for size in batch]
    shape = (*own[generator.integers(len(batch) + 1) :], rows, columns)
    order = generator.permutation(len(shape)) if generator.random() < 0.5 else range(len(shape))
    steps = generator.choice([1, 2, -1, 0], len(shape), p=[0.76, 0.08, 0.08, 0.08]).tolist()
    stored = [size * abs(step) if step else 1 for size, step in zip(shape, steps, strict=True)]
    index = tuple(slice(None, None, step or 1) for step in steps)

    def view(x):
        return np.broadcast_to(x.transpose(np.argsort(order).tolist())[index], shape)

    return Viewed(normal([stored[axis] for axis in order], dtype), view)


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.INT32], ids=str)
def test_any_shapes_and_strides(dtype):
    generator = np.random.default_rng(dtype.num)
    for _ in range(120):
        sizes = generator.choice(5, 3 + generator.integers(3), p=[0.03, 0.22, 0.25, 0.25, 0.25])
        *batch, rows, depth, columns = sizes.tolist()
        x = random_operand(generator, batch, rows, depth, dtype)
        compare("matmul", x, random_operand(generator, batch, depth, columns, dtype), False, False)


@pytest.mark.parametrize("laid_out", [np.asfortranarray, misaligned, reversed_along_all])
def test_linear_takes_any_layout(laid_out):
    compare("linear", *(laid_out(normal(s, dtypes.FLOAT16)) for s in [(2, 3, 8), (8, 8), (8,)]))


def test_linear_of_nothing_is_the_bias():
    compare("linear", normal((3, 0)), normal((0, 4)), normal((4,)))


@pytest.mark.parametrize("dtype", [dtypes.FLOAT16, dtypes.BFLOAT16], ids=str)
def test_halves_are_summed_in_float32(dtype):
    (out,) = compare("matmul", np.ones((2, 8192), dtype), np.ones((8192, 2), dtype), False, False)
    assert (devices.on_host(out) == 8192).all()


def test_tf32_is_off_unless_asked_for():
    arguments = normal((64, 64)), normal((64, 64), seed=1), False, False
    (exact,) = compare("matmul", *arguments)
    with flags(cublas_allow_tf32=True):
        rounded = gpu_kernel("matmul")(*uploaded(*arguments))
    np.testing.assert_allclose(devices.on_host(rounded), devices.on_host(exact), atol=0.05)


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("x_shape", "y_shape", "transposes", "products"),
    [
        ((4, 3), (5, 4), (True, True), 1),
        ((2, 6, 3, 4), (5, 4), (False, True), 1),
        ((2, 6, 4, 3), (2, 6, 4, 5), (True, False), 12),
        ((3, 4), (6, 4, 5), (False, False), 6),
    ],
)
def test_operands_are_not_copied(x_shape, y_shape, transposes, products):
    from tests.gpu.simulator.cublas_products import calls

    x, y = uploaded(normal(x_shape), normal(y_shape))
    gpu_kernel("matmul")(x, y, *transposes)
    assert calls[-1][3:] == (products, y.data.ptr, x.data.ptr)


def test_a_linear_layer_can_be_recorded():
    x = normal((2, 5, 8))
    assert_replays("linear", (x, normal((8, 4)), normal((4,))), normal(x.shape, seed=1))
