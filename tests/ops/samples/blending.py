import numpy as np

from tests.ops.samples import Row, real

# With a repeat, and with entries on both sides of a table of four rows.
INDEX = np.array([[0, 3, -1], [0, 2, 4]])


def chosen(index, rows):
    return (index[..., None] == np.arange(rows)).astype(float)


ROWS = [
    Row(
        "blend_rows",
        lambda table, index, w: np.einsum("tpr,tp,rc->pc", chosen(index, len(table)), w, table),
        (real(4, 2), INDEX, real(2, 3)),
    ),
    Row(
        "spread_rows",
        lambda blends, index, w, rows: np.einsum("tpr,tp,pc->rc", chosen(index, rows), w, blends),
        (real(3, 2), INDEX, real(2, 3), 4),
    ),
    Row(
        "dot_rows",
        lambda table, index, y: np.einsum("tpr,rc,pc->tp", chosen(index, len(table)), table, y),
        (real(4, 2), INDEX, real(3, 2)),
    ),
]
