import numpy as np

from tests.ops.samples import Row, real

MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def add_borders(x, before, after, mode):
    return np.pad(x, list(zip(before, after, strict=True)), MODES[mode])


def fold_borders(x, before, after, mode):
    shape = np.subtract(x.shape, before) - after
    origins = add_borders(np.arange(shape.prod()).reshape(shape), before, after, mode)
    return np.bincount(origins.ravel(), x.ravel()).reshape(shape)


ROWS = [
    Row(
        "add_borders",
        add_borders,
        *((real(2, 2, 3), (0, 1, 0), (0, 1, 2), mode) for mode in MODES),
        (real(1, 2), (0, 5), (0, 3), "circular"),
    ),
    Row(
        "fold_borders",
        fold_borders,
        *((real(2, 4, 5), (0, 1, 0), (0, 1, 2), mode) for mode in MODES),
    ),
]
