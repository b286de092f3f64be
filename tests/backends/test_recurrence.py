import numpy as np
import pytest

from oarlock.backends.cpu import recurrence
from oarlock.backends.shared.cells import GATE_COUNTS
from tests.backends.support import assert_close, normal, wide


def check(ran, kind, steps, batch, size, reverse):
    """Against the NumPy kernels, which float64 takes."""
    rng, width = np.random.default_rng(0), GATE_COUNTS[kind] * size
    hidden, cell, on_hidden, on_cell = normal(rng, 4, batch, size)
    cell, on_cell = (cell, on_cell) if kind == "lstm" else (None, None)
    weight, bias = normal(rng, width, size) / size**0.5, normal(rng, width)
    inputs, on_outputs = normal(rng, steps, batch, width), normal(rng, steps, batch, size)
    lengths = rng.integers(0, steps + 2, batch) if batch > 1 else None
    answers = []
    for cast in lambda x: x, wide:
        states = cast(hidden), cast(cell), cast(weight)
        results = recurrence.recur(cast(inputs), *states, cast(bias), None, lengths, kind, reverse)
        saved = results[0], *results[3:], *states, None, lengths
        grads = map(cast, (on_outputs, on_hidden, on_cell))
        answers.append((*results, *recurrence.recur_grad(*saved, *grads, kind, reverse)))
    assert ran() >= {"recur", "recur_grad"}
    for actual, expected in zip(*answers, strict=True):
        assert (actual is None) == (expected is None)
        if expected is not None:
            assert_close(actual, expected)


# With many cores, the last two split their units, and take a launch for each step.
SIZES = [(1, 1, 1), (5, 7, 19), (4, 83, 16), (3, 1, 203), (4, 17, 270)]


@pytest.mark.parametrize("reverse", [False, True])
def test_lstm(any_target, ran, reverse):
    for sizes in SIZES:
        check(ran, "lstm", *sizes, reverse)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("kind", ["gru", "tanh", "relu"])
def test_other_cells(ran, kind, reverse):
    for sizes in SIZES:
        check(ran, kind, *sizes, reverse)
