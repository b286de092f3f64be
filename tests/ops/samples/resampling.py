import numpy as np

from oarlock.backends.shared.resampling import Grid
from tests.ops.samples import Row, real


def cubic(distance):
    pieces = [[1.25, -2.25, 0, 1], [-0.75, 3.75, -6, 3]]
    return np.polyval(pieces[int(distance)], distance) if distance < 2 else 0


def matrix(grid, inputs, outputs):
    """The weight of each input in each output, one entry at a time."""
    step = 1 / (grid.scale or outputs / inputs)
    weights = np.zeros((outputs, inputs))
    for row in range(outputs):
        position = {
            "origin": row * step,
            "centres": (row + 0.5) * step - 0.5,
            "corners": row * (inputs - 1) / max(outputs - 1, 1),
        }[grid.alignment]
        for source in range(-3, inputs + 3):
            weights[row, np.clip(source, 0, inputs - 1)] += {
                "nearest": source == int(position),
                "linear": max(1 - abs(source - position), 0),
                "cubic": cubic(abs(source - position)),
            }[grid.filter]
    return weights


def tents(inputs, outputs):
    step = inputs / outputs
    centres = (np.arange(outputs)[:, None] + 0.5) * step - 0.5
    weights = np.maximum(1 - abs(np.arange(inputs) - centres) / max(step, 1), 0)
    return weights / weights.sum(1, keepdims=True)


def applied(weights, x, axis):
    return np.moveaxis(np.tensordot(weights, x, (1, axis)), 0, axis)


def samples():
    return (
        (real(2, 3, 4), 1, 7, Grid("nearest", "origin")),
        (real(2, 3, 4), 2, 6, Grid("linear", "centres", 1.6)),
        (real(2, 7), 1, 2, Grid("linear", "origin")),
        (real(2, 1), 1, 3, Grid("linear", "corners")),
        (real(4, 2), 0, 6, Grid("cubic", "centres")),
    )


TENT = Grid("linear", "centres")
ROWS = [
    Row(
        "antialias",
        lambda x, a, n, grid: applied(tents(x.shape[a], n), x, a),
        (real(2, 7), 1, 3, TENT),
        (real(3, 2), 0, 5, TENT),
    ),
    Row(
        "antialias_adjoint",
        lambda x, a, n, grid: applied(tents(n, x.shape[a]).T, x, a),
        (real(2, 3), 1, 7, TENT),
    ),
    Row("resample", lambda x, a, n, grid: applied(matrix(grid, x.shape[a], n), x, a), *samples()),
    Row(
        "resample_adjoint",
        lambda x, a, n, grid: applied(matrix(grid, n, x.shape[a]).T, x, a),
        *samples(),
    ),
]
