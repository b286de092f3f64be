"""What the differential cases cannot check: where Paddle is wrong, open sizes and large inputs."""

import math

import numpy as np
import pytest

import oarlock
from oarlock import fft, signal, to_tensor
from oarlock.ops import matmul
from oarlock.static import InputSpec


def gradient(function, values, dtype=None):
    x = to_tensor(values, dtype, stop_gradient=False)
    function(x).sum().backward()
    return x.grad.numpy()


def random_equation(generator):
    sizes = dict(zip("abcde", generator.integers(1, 4, 5).tolist(), strict=True))
    count = generator.integers(1, 5)
    inputs = ["".join(generator.choice(list(sizes), generator.integers(4))) for _ in range(count)]
    labels = generator.permutation(sorted(set("".join(inputs))))
    output = "".join(labels[: generator.integers(len(labels) + 1)])
    arrays = []
    for part in inputs:
        own = {label: 1 if generator.random() < 0.15 else size for label, size in sizes.items()}
        arrays.append(np.asarray(generator.normal(size=[own[label] for label in part])))
    return f"{','.join(inputs)}->{output}", arrays


def test_einsum_agrees_with_numpy_on_random_equations():
    generator = np.random.default_rng(0)
    for _ in range(400):
        equation, arrays = random_equation(generator)
        tensors = [to_tensor(array) for array in arrays]
        result, expected = oarlock.einsum(equation, *tensors), np.einsum(equation, *arrays)
        assert tuple(result.shape) == expected.shape, equation
        np.testing.assert_allclose(result.numpy(), expected, atol=1e-12, err_msg=equation)
        assert not any(np.shares_memory(result._data, x._data) for x in tensors), equation


def test_einsum_multiplies_in_the_cheapest_order(monkeypatch):
    sizes, multiply = [], matmul.matmul

    def noting(*arguments):
        sizes.append((product := multiply(*arguments)).size)
        return product

    monkeypatch.setattr(matmul, "matmul", noting)
    tall, wide = oarlock.ones([50, 2]), oarlock.ones([2, 50])
    oarlock.einsum("ij,jk,kl->il", tall, wide, tall)
    assert sizes == [4, 100]


@pytest.mark.parametrize(
    ("function", "values", "expected"),
    [
        (lambda x: oarlock.logaddexp(x, to_tensor(-math.inf)), [1.0, -math.inf], [1, 0.5]),
        (oarlock.logcumsumexp, [-math.inf, 0.0], [1, 1]),
        (oarlock.median, [1.0, 2, 2, 3, 3, 5], [0, 0.25, 0.25, 0.25, 0.25, 0]),
        (oarlock.sinc, [0.0, 1e-4, math.inf], [0, -(math.pi**2) / 3e4, 0]),
        (oarlock.sgn, [0j], [0]),
        (lambda x: oarlock.hypot(x, x), [0.0, 1e30], [0, math.sqrt(2)]),
        (lambda x: oarlock.cdist(x, x, 2, "use_mm_for_euclid_dist"), [[0.0], [2.0]], [[-2], [2]]),
        (lambda x: oarlock.lerp(to_tensor([1.0]), to_tensor([4.0]), x), [0.5], [3]),
        (lambda x: x.prod().real(), [1j, 2 + 1j], [2 - 1j, -1j]),
    ],
)
def test_gradients_at_edges(function, values, expected):
    np.testing.assert_allclose(gradient(function, values), expected, rtol=1e-5)


def test_values_at_edges():
    assert oarlock.logcumsumexp(to_tensor([-math.inf, 0.0])).tolist() == [-math.inf, 0]
    assert oarlock.histogram(to_tensor([0, 1, 2]), 2, 0.5, 2.5).tolist() == [1, 1]
    assert oarlock.median(to_tensor([3, 2, 1, 2, 2]), 0, mode="min")[1] == 1
    assert oarlock.quantile(to_tensor([1.0, 2.0, math.inf]), [0.5, 1]).tolist() == [2, math.inf]
    assert oarlock.quantile(oarlock.arange(101.0), 0.07, interpolation="higher") == 7
    assert oarlock.ldexp(to_tensor([2.0**-100]), to_tensor([200])).tolist() == [2.0**100]
    assert [part.item() for part in oarlock.frexp(to_tensor(2.0**-149))] == [0.5, -148]
    assert fft.fftshift(to_tensor([[0, 1, -1]]), -1).tolist() == [[-1, 0, 1]]


def test_cdist_is_accurate_far_from_the_origin():
    points = (np.random.default_rng(0).normal(size=(40, 3)) + 1000).astype("float32")
    expected = np.linalg.norm(points[:30, None] - points[30:], axis=-1)
    distances = oarlock.cdist(to_tensor(points[:30]), to_tensor(points[30:]))
    np.testing.assert_allclose(distances.numpy(), expected, atol=1e-4)


def test_a_missing_gradient_raises_in_backward():
    signs = oarlock.sign(to_tensor([1 + 1j], stop_gradient=False))
    with pytest.raises(NotImplementedError, match="sign: a gradient through complex numbers"):
        signs.backward()
    shape = to_tensor([2.0], stop_gradient=False)
    (slope,) = oarlock.grad(oarlock.gammainc(shape, 1.0), shape, create_graph=True)
    with pytest.raises(RuntimeError, match="second derivative"):
        slope.backward()


def test_tools_for_real_derivatives_refuse_complex_results():
    x = to_tensor([1.0], "float64", stop_gradient=False)
    with pytest.raises(NotImplementedError, match="jacobian: complex ys"):
        oarlock.autograd.jacobian(x * 1j, x)
    with pytest.raises(NotImplementedError, match="gradcheck: a complex result"):
        oarlock.autograd.gradcheck(lambda x: (x, x * 1j), [x])


def test_second_derivatives_through_complex_numbers():
    def loss(x):
        z = fft.rfft(x, 6)
        return fft.irfft((z * z.tanh()).cumprod(0) / z.abs() + z.sgn().conj()).sin().sum()

    def slope(x):
        return oarlock.grad(loss(x), x, create_graph=True)[0]

    start, way = np.random.default_rng(0).normal(size=(2, 5)) / 3
    ahead, behind = (gradient(loss, start + step * way) for step in (1e-6, -1e-6))
    curvature = gradient(lambda x: slope(x) * to_tensor(way), start)
    np.testing.assert_allclose(curvature, (ahead - behind) / 2e-6, rtol=1e-5)


def test_a_py_layer_carries_complex_gradients():
    class Turn(oarlock.autograd.PyLayer):
        @staticmethod
        def forward(ctx, z):
            return z * 1j

        @staticmethod
        def backward(ctx, grad):
            return grad * -1j

    assert gradient(lambda z: Turn.apply(z).real(), [1 + 2j]).tolist() == [-1j]


AT_ANY_SIZE = {
    "einsum": lambda x: oarlock.einsum("ij,kj,kl->il", x, x, x),
    "prod": lambda x: x.prod(0),
    "cumprod": lambda x: x.cumprod(0),
    "logcumsumexp": lambda x: x.logcumsumexp(0),
    "cummax": lambda x: x.cummax(0)[0],
    "trapezoid": lambda x: x.trapezoid(axis=0),
    "median": lambda x: x.median(0),
    "quantile": lambda x: x.quantile([0.3, 0.8], 0),
    "histogram": lambda x: x.histogram(3).astype(x.dtype) * x[0, 0],
    "kron": lambda x: x.kron(x),
    "pdist": lambda x: oarlock.pdist(x),
    "fft": lambda x: fft.fftshift(
        fft.irfft2(fft.rfft2(x, (4, 6)) ** 2) + fft.fft(x, axis=0).abs().sum()
    ),
    "stft": lambda x: signal.istft(signal.stft(x.flatten(), 4) * 1j, 4),
}


@pytest.mark.parametrize("name", AT_ANY_SIZE)
def test_a_saved_program_works_at_other_sizes(name, tmp_path):
    function, path = AT_ANY_SIZE[name], str(tmp_path / "program")
    converted = oarlock.jit.to_static(function, [InputSpec([None, 4], "float64")], full_graph=True)
    oarlock.jit.save(converted, path)
    loaded = oarlock.jit.load(path)
    for rows in (2, 7):
        values = np.random.default_rng(rows).normal(size=(rows, 4))
        np.testing.assert_allclose(
            loaded(to_tensor(values)), function(to_tensor(values)), atol=1e-12
        )
        np.testing.assert_allclose(
            gradient(converted, values), gradient(function, values), atol=1e-9
        )


def test_compiled_code_equals_eager_on_large_complex_tensors():
    def function(x):
        z = oarlock.complex(x, x * 2) * (1 + 1j)
        return (z.exp().abs() + z.real() * x + (x * 1j).imag()).hypot(x).logaddexp(x.copysign(-x))

    values = np.random.default_rng(0).normal(size=(300, 300)).astype("float32")
    converted = oarlock.jit.to_static(function, full_graph=True)
    np.testing.assert_allclose(
        converted(to_tensor(values)), function(to_tensor(values)), 1e-4, 1e-5
    )
    np.testing.assert_allclose(gradient(converted, values), gradient(function, values), 1e-4, 1e-4)
