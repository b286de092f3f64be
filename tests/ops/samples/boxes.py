"""Small cases worked out by hand. `conformance/cases/vision_ops.py` has the large ones."""

import numpy as np

from oarlock.foundation.dtypes import FLOAT32
from tests.ops.samples import Row

# The second box overlaps the first by 3/4. The third stands apart.
BOXES = np.array([[0.0, 0, 4, 4], [0, 0, 4, 3], [6, 6, 8, 8]])
SCORES = np.array([0.75, 0.5, 0.25])


def known(op, sample, result):
    return Row(op, lambda *_: result, sample, dtypes=(FLOAT32,))


ROWS = [
    known("box_owners", (np.array([2, 0, 1]), 3, "caller"), [0, 0, 2]),
    known(
        "box_links",
        (np.array([[1.0, 0, 2, 1]]), (3, 4), (2, 1), 1.0, "psroi_pool", 0, False),
        ([0.5] * 4, [0, 0, 1, 1], [1, 2, 5, 6]),
    ),
    known(
        "box_links",
        (np.array([[1.0, 0, 1.5, 1]]), (1, 4), (1, 1), 1.0, "roi_align", 1, True),
        ([0.25, 0.75], [0, 0], [0, 1]),
    ),
    known("suppress", (BOXES, None, 0.5), [0, 2]),
    known("suppress", (BOXES, np.array([0, 1, 1]), 0.5), [0, 1, 2]),
    known(
        "suppress_by_class",
        (BOXES[None], SCORES[None, None], None, 1, -1, 0.1, -1, -1, 0.5, 1.0, 0),
        ([[0, 0.75, *BOXES[0]], [0, 0.25, *BOXES[2]]], [[0], [2]], [2]),
    ),
    known(
        "decay_by_class",
        (BOXES[None], SCORES[None, None], -1, 0.1, -1, -1, 0.1, None, 0),
        (np.c_[[0] * 3, [0.75, 0.25, 0.125], BOXES[[0, 2, 1]]], [[0], [2], [1]], [3]),
    ),
    known(
        "propose_boxes",
        (
            *(SCORES[None], np.zeros((1, 3, 4)), np.array([[9.0, 7]]), BOXES, np.ones((3, 4))),
            *(-1, -1, 0.5, 1.0, 1.0, 0),
        ),
        ([BOXES[0], [6, 6, 7, 8]], [[0.75], [0.25]], [2]),
    ),
]
