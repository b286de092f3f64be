"""Elementwise ops get their GPU loops from their declarations."""

import numpy as np
import pytest

import oarlock
from oarlock import extend


def on_both(function, *arrays):
    """The function's result on the CPU, and on the GPU."""
    results = [function(*(oarlock.to_tensor(x, place=at) for x in arrays)) for at in ("cpu", "gpu")]
    assert results[1].place.is_gpu_place()
    assert results[0].dtype is results[1].dtype
    return [result.numpy() for result in results]


X = np.linspace(-2, 2, 12, dtype="float32").reshape(3, 4)


def written(x):
    x[1:, ::2] = x[:-1, 1::2]
    x[0] = 7
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: oarlock.where(x > 0, x * 2, 0.5),
        lambda x: x**2 + x.abs() ** 1.7 + x % 0.75,
        lambda x: (x * 10).astype("int32") // 3,
        lambda x: oarlock.nn.functional.gelu(x.astype("bfloat16")).astype("float32"),
        lambda x: (x.astype("complex64") * 1j).exp(),
        lambda x: x.expand([2, 3, 4]).sum(0).T.contiguous(),
        written,
    ],
)
def test_ops_agree_with_the_cpu(function):
    expected, got = on_both(function, X)
    np.testing.assert_allclose(got, expected, 1e-5)


def test_an_op_with_a_number_is_one_launch_and_no_copy(counting):
    x = oarlock.to_tensor(X, place="gpu")
    with counting() as counts:
        x * 3
    assert counts["launches"] <= 1
    assert counts["uploads"] == counts["cupy_launches"] == counts["synchronizations"] == 0


def test_checks_and_shape_errors_still_raise():
    x = oarlock.to_tensor([1, 0], place="gpu")
    with pytest.raises(ValueError, match="divisors that are not zero"):
        x // x
    with pytest.raises(ValueError, match=r"add: .*broadcast"):
        x + oarlock.to_tensor([1, 2, 3], place="gpu")


@extend.elementwise(lambda x, y: np.where(x > y, x - y, np.float64(0.25) * y), grads=None)
def looped_on_the_gpu(x, y):
    """A rule that widens on its way."""


@extend.elementwise(lambda x: np.interp(x, [0, 1], [3, 5]), grads=None)
def beyond_gpu_loops(x):
    """A rule that only NumPy can run."""


def test_users_ops_run_on_the_gpu(counting):
    np.testing.assert_array_equal(*on_both(beyond_gpu_loops, X))
    np.testing.assert_array_equal(*on_both(lambda x: looped_on_the_gpu(x, 0.5), X))
    x = oarlock.to_tensor(X, place="gpu")
    with counting() as counts:
        looped_on_the_gpu(x, x)
    assert counts["downloads"] == 0


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_large_gradient_rule_is_one_loop_with_the_same_bits(dtype, counting):
    values = np.linspace(0.1, 3, 2**15)
    gradients = []
    for part in (values[:100], values):
        x = oarlock.to_tensor(part, dtype, "gpu", stop_gradient=False)
        y, seed = x.tanh(), x.detach() * 2
        with counting() as counts:
            (gradient,) = oarlock.grad(y, x, seed)
        gradients.append(gradient.numpy()[:100])
    assert counts["launches"] <= 1
    np.testing.assert_array_equal(*gradients)
