import signal

import numpy as np
import pytest

from oarlock.backends.cpu import convolution, copies, normalization
from oarlock.backends.cpu.native import winograd
from oarlock.backends.cpu.runtime import scripts
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.kernel import Kernel
from oarlock.foundation.windows import Window
from tests.backends.support import normal

PADDED, STRIDED = Window((1, 1), (1, 1), (1, 1)), Window((2, 2), (1, 1), (1, 1))


@Kernel
def _first_sum(b, task, x, y, out):
    out[0] = x[0] + y[0]


def first_sum(x, y):
    out = empty((1,))
    _first_sum(1, x, y, out)
    return out


def counted(function):
    calls = []

    @scripts.scripted
    def wrapper(*arguments):
        calls.append(None)
        return function(*arguments)

    return wrapper, calls


def test_a_script_follows_its_arguments_and_their_views():
    function, calls = counted(lambda x, y: (first_sum(first_sum(x[1:], y), x[2:]), None))
    same = np.arange(3, dtype=np.float32)
    results = [function(same, same), function(same, same), function(same * 2, same + 10)]
    assert [(out.item(), none) for out, none in results] == [(3, None), (3, None), (16, None)]
    assert len(calls) == 2  # One plain call, and the rehearsal.
    assert results[2][0].flags.writeable


def test_a_signal_handler_is_no_part_of_a_rehearsal():
    def interrupted(x):
        signal.raise_signal(signal.SIGUSR1)
        return first_sum(x, x)

    function, calls = counted(interrupted)
    ones, handled = np.ones(1, np.float32), []
    earlier = signal.signal(signal.SIGUSR1, lambda *_: handled.append(first_sum(ones, ones).item()))
    try:
        assert [function(ones * n).item() for n in range(3)] == [0, 2, 4]
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert handled == [2, 2] and len(calls) == 2


def written(x):
    out = empty((1,))
    out[0] = x[0]
    return first_sum(out, out)


@pytest.mark.parametrize(
    "body",
    [
        written,
        lambda x: first_sum(x + 0, x),
        lambda x: first_sum(np.broadcast_to(x.copy(), (1,)), x),
        lambda x: first_sum(x, x) + 0,
        lambda x: first_sum(x, x)[0],
    ],
)
def test_a_function_that_turns_to_numpy_is_still_called(body):
    function, _ = counted(body)
    assert [function(np.full(1, n, np.float32)).item() for n in range(4)] == [0, 2, 4, 6]


def test_a_prepared_launch_is_part_of_the_script():
    function, rng = scripts.scripted(copies.row_major_copy), np.random.default_rng(0)
    for _ in range(3):
        for x in (normal(rng, 200, 400)[:, :300], normal(rng, 200, 300).T):
            np.testing.assert_array_equal(function(x), x)


@pytest.mark.parametrize(
    ("channels", "size", "window", "groups", "side"),
    [
        (3, 3, STRIDED, 1, None),
        (32, 1, Window(), 1, None),
        (32, 3, STRIDED, 2, None),
        (32, 3, STRIDED, 32, None),
        (32, 3, PADDED, 1, 4),
    ],
)
def test_scripted_layers_give_the_same_bits(monkeypatch, channels, size, window, groups, side):
    monkeypatch.setattr(winograd, "best_side", lambda *_: side)
    monkeypatch.setattr(winograd, "_ELEMENTS_PER_THREAD", 1)
    rng, geometry = np.random.default_rng(1), (window, groups, True)

    def step(x, weight, scale):
        out, mask, y, *moments = normalization.relu6_unit(
            x, weight, scale, scale, None, None, *geometry, 1e-5
        )
        grads = normalization.batch_norm_grad(out, mask, y, scale, *moments, 3, 1e-5, True, True)
        dx = convolution.conv2d_input_grad_plus(grads[0], weight, x.shape, *geometry, x)
        dw = convolution.conv2d_weight_grad(x, grads[0], weight.shape, *geometry)
        return out, mask, y, *moments, *grads, dx, dw

    def arguments():
        weight = normal(rng, 32, size, size, channels // groups).transpose(0, 3, 1, 2)
        return normal(rng, 8, 29, 31, channels), weight, normal(rng, 32)

    step(*arguments())
    step(*arguments())
    fresh = arguments()
    with monkeypatch.context() as patch:
        patch.setattr(Kernel, "__call__", None)
        found = step(*fresh)
    monkeypatch.setattr(scripts, "is_watched", lambda: True)
    for actual, expected in zip(found, step(*fresh), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
