import numpy as np
import pytest

from oarlock.backends.cpu import convolution
from oarlock.backends.cpu.native import gemm, outer_gemm, winograd
from oarlock.backends.shared.channel_maps import RELU6
from oarlock.foundation.windows import Window
from tests.backends.support import assert_close, integers, normal, wide


def direct(x, weight, window, groups):
    """NHWC convolution by its definition, to anchor the NumPy kernels that anchor the rest."""
    height, width = window.positions(x.shape[1:3], weight.shape[2:])
    y = np.zeros((len(x), height, width, len(weight)))
    depth = weight.shape[1]
    for row, column, out, down, across in np.ndindex(height, width, len(weight), *weight.shape[2:]):
        top = row * window.stride[0] + down * window.dilation[0] - window.pad_before[0]
        left = column * window.stride[1] + across * window.dilation[1] - window.pad_before[1]
        first = out // (len(weight) // groups) * depth
        if 0 <= top < x.shape[1] and 0 <= left < x.shape[2]:
            y[:, row, column, out] += (
                x[:, top, left, first : first + depth] @ weight[out, :, down, across]
            )
    return y


def random_case(rng, most_channels):
    groups = int(rng.choice([1, 1, 1, 2, 5]))
    inputs, outputs = (
        int(rng.choice([1, 3, 16, 32, rng.integers(1, most_channels)])) for _ in range(2)
    )
    size = (1, 1) if rng.random() < 0.3 else integers(rng, 1, 5)
    window = Window(*(integers(rng, *bounds) for bounds in ((1, 4), (0, 4), (0, 4), (1, 3))))
    x = normal(rng, int(rng.integers(1, 4)), *integers(rng, 7, 16), inputs * groups)
    return (
        x,
        normal(rng, outputs * groups, inputs, *size),
        Window() if rng.random() < 0.3 else window,
        groups,
    )


def check(x, weight, window, groups, rng, ran):
    geometry = (window, groups, True)
    direct_kernels = {"depthwise", "depthwise_weight_grad"}
    bias = normal(rng, len(weight)) if rng.random() < 0.5 else None
    y, moments = convolution.convolve(x, weight, bias, *geometry, bias is None)
    assert ran() & {"gemm", *direct_kernels}
    expected = convolution.conv2d(wide(x), wide(weight), wide(bias), *geometry)
    assert not ran()
    assert_close(y, expected)
    if bias is None:
        np.testing.assert_allclose(moments.mean, wide(y).mean((0, 1, 2)), atol=1e-4)
        assert_close(moments.variance, wide(y).var((0, 1, 2)), 1e-4)

    dy = normal(rng, *y.shape)
    packing = convolution.packing_for(x.shape, weight.shape, *geometry)
    packed = convolution.pack_filters(weight, packing)
    assert packed.shape == packing.packed_shape
    shift = np.zeros(len(weight), np.float32) if bias is None else bias
    ending = convolution.packed_conv2d(x, packed, shift, dy, packing, window, True, RELU6)
    assert_close(ending, np.clip(expected + dy, 0, 6), 2e-5 * max(1, np.abs(expected).max() / 6))

    ran()
    dx = convolution.conv2d_input_grad(dy, weight, x.shape, *geometry)
    assert ran() & {"gemm", *direct_kernels}
    assert_close(dx, convolution.conv2d_input_grad(wide(dy), wide(weight), x.shape, *geometry))
    assert_close(
        convolution.conv2d_input_grad_plus(dy, weight, x.shape, *geometry, x), wide(dx) + x
    )
    dw = convolution.conv2d_weight_grad(x, dy, weight.shape, *geometry)
    assert ran() & {"outer_gemm", *direct_kernels}
    assert_close(dw, convolution.conv2d_weight_grad(wide(x), wide(dy), weight.shape, *geometry))


def test_the_numpy_kernels_follow_the_definition():
    rng = np.random.default_rng(0)
    for _ in range(8):
        x, weight, window, groups = random_case(rng, 4)
        x, weight = wide(x), wide(weight[: 2 * groups] if len(weight) > groups else weight)
        geometry = (window, groups, True)
        y = convolution.conv2d(x, weight, None, *geometry)
        assert_close(y, direct(x, weight, window, groups), 1e-12)
        dy = rng.standard_normal(y.shape)
        dx = convolution.conv2d_input_grad(dy, weight, x.shape, *geometry)
        dw = convolution.conv2d_weight_grad(x, dy, weight.shape, *geometry)
        np.testing.assert_allclose([np.vdot(dx, x), np.vdot(dw, weight)], np.vdot(dy, y))


def test_random_shapes(any_target, ran):
    rng = np.random.default_rng(1)
    for _ in range(60):
        check(*random_case(rng, 70), rng, ran)


@pytest.mark.parametrize(
    ("x_shape", "weight_shape", "window"),
    [
        ((2, 40, 41, 3), (64, 3, 7, 7), Window((2, 2), (3, 3), (3, 3))),
        ((2, 7, 7, 300), (310, 300, 3, 3), Window((1, 1), (1, 1), (1, 1))),
        ((3, 50, 50, 32), (48, 32, 1, 1), Window()),
        ((1, 9, 9, 1030), (520, 1030, 1, 1), Window((2, 2))),
        ((1, 1, 1, 1), (1, 1, 1, 1), Window()),
        ((1, 1, 1, 20), (3, 20, 2, 2), Window((9, 9), (5, 5), (20, 20), (3, 3))),
    ],
)
def test_shapes_of_many_blocks_and_of_almost_none(any_target, ran, x_shape, weight_shape, window):
    rng = np.random.default_rng(2)
    check(normal(rng, *x_shape), normal(rng, *weight_shape), window, 1, rng, ran)


@pytest.mark.parametrize("any_target", ["host", "AVX-512 tile"], indirect=True)
@pytest.mark.parametrize("groups", [1, 32])
def test_small_images_that_are_mostly_padding(any_target, ran, groups):
    rng = np.random.default_rng(7)
    for size, batch, stride in ((1, 13, 1), (2, 32, 1), (2, 7, 2), (3, 5, 1), (4, 9, 2)):
        x, weight = normal(rng, batch, size, size, 32), normal(rng, 32, 32 // groups, 3, 3)
        check(x, weight, Window((stride, stride), (1, 1), (1, 1)), groups, rng, ran)


@pytest.mark.parametrize("any_target", ["host", "NEON tile"], indirect=True)
@pytest.mark.parametrize(
    ("channels", "size", "window"),
    [
        (96, (3, 3), Window((1, 1), (1, 1), (1, 1))),
        (40, (3, 3), Window((2, 2), (0, 1), (1, 0))),
        (2, (2, 5), Window((3, 1), (3, 0), (2, 3), (1, 2))),
        (16, (4, 2), Window((1, 3), (0, 3), (3, 1), (2, 1))),
        (32, (1, 9), Window((1, 1), (0, 4), (0, 4))),
    ],
)
def test_depthwise_shapes(any_target, ran, channels, size, window):
    rng = np.random.default_rng(4)
    for _ in range(4):
        x = normal(rng, 2, *integers(rng, 9, 40), channels)
        weight = normal(rng, channels, 1, *size)
        check(x, weight, window, channels, rng, ran)
        convolution.conv2d(x, weight, None, window, channels, True)
        assert ran() == {"order_by_tap", "depthwise"}


def test_a_strip_that_overhangs_its_line_ignores_what_it_finds_there():
    x, window = np.ones((1, 3, 8, 16), np.float32), Window((1, 3))
    x[:, :, 6:] = np.inf  # No window reaches these.
    y, moments = convolution.convolve(
        x, np.ones((16, 1, 3, 3), np.float32), None, window, 16, True, True
    )
    assert (y == 9).all() and (moments.mean == 9).all() and not moments.variance.any()
    assert (convolution.conv2d_weight_grad(x, y, (16, 1, 3, 3), window, 16, True) == 18).all()


@pytest.mark.parametrize(("side", "bunched"), [(4, False), (4, True), (2, False)])
def test_winograd_shapes(any_target, ran, monkeypatch, side, bunched):
    monkeypatch.setattr(winograd, "best_side", lambda *_: side)
    if bunched:
        monkeypatch.setattr(winograd, "_ELEMENTS_PER_THREAD", 1)
    rng = np.random.default_rng(5)
    for _ in range(12):
        inputs, outputs = (int(rng.choice([1, 16, rng.integers(2, 40)])) for _ in range(2))
        window = Window((1, 1), integers(rng, 0, 5), integers(rng, 0, 5))
        x = normal(rng, int(rng.integers(1, 6)), *integers(rng, 3, 30), inputs)
        check(x, normal(rng, outputs, inputs, 3, 3), window, 1, rng, ran)


@pytest.mark.parametrize(
    ("setting", "side", "bound"), [("1", 4, 3e-6), ("1", 2, 1e-6), ("0", 4, 1e-6)]
)
def test_winograd_has_a_bounded_error_and_a_switch(ran, monkeypatch, setting, side, bound):
    monkeypatch.setattr(winograd, "_cheapest_side", lambda *_: side)
    monkeypatch.setenv("OARLOCK_WINOGRAD", setting)
    rng = np.random.default_rng(6)
    x, dy, weight = (
        normal(rng, 4, 28, 28, 128),
        normal(rng, 4, 28, 28, 128),
        normal(rng, 128, 128, 3, 3),
    )
    geometry = (Window((1, 1), (1, 1), (1, 1)), 1, True)
    for kernel, first, second, other in (
        (convolution.conv2d, x, weight, None),
        (convolution.conv2d_input_grad, dy, weight, x.shape),
        (convolution.conv2d_weight_grad, x, dy, weight.shape),
    ):
        expected = kernel(wide(first), wide(second), other, *geometry)
        assert (kernel(first, second, other, *geometry) - expected).std() < bound * expected.std()
        assert ("to_winograd" in ran()) == (setting == "1")


def test_padding_is_zero_even_against_an_infinite_neighbour():
    x = np.ones((1, 4, 4, 3), np.float32)
    x[0, 0, 3] = np.inf
    y = convolution.conv2d(
        x, np.ones((1, 3, 3, 3), np.float32), None, Window((1, 1), (1, 1), (1, 1)), 1, True
    )
    assert np.isinf(y).sum() == 4


def test_new_sizes_reuse_compiled_variants():
    rng = np.random.default_rng(3)
    weight, geometry = normal(rng, 24, 20, 3, 3), (Window((2, 2), (1, 1), (1, 1)), 1, True)
    counts = set()
    for _ in range(50):
        x = normal(rng, *integers(rng, 1, 30, 3), 20)
        y = convolution.convolve(x, weight, None, *geometry, True)[0]
        convolution.conv2d_input_grad(y, weight, x.shape, *geometry)
        convolution.conv2d_weight_grad(x, y, weight.shape, *geometry)
        counts.add(len(gemm._gemm.variants) + len(outer_gemm._outer_gemm.variants))
    assert len(counts) == 1
