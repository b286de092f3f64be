import numpy as np

from tests.ops.samples import Row, integers, real


def one_hot(ids, rows, padding):
    return (ids[..., None] == np.arange(rows)) & (ids[..., None] != padding)


def embedding(table, ids, padding):
    return one_hot(ids, len(table), padding) @ table


def embedding_grad(upstream, ids, rows, padding):
    axes = list(range(ids.ndim))
    return np.tensordot(one_hot(ids, rows, padding), upstream, (axes, axes))


IDS = [(np.array([[2, 0, 2], [1, 3, 1]]), 1), (np.array([3, 3], "int32"), None), (np.array(2), 0)]

ROWS = [
    Row("embedding", embedding, *((real(4, 2), ids, padding) for ids, padding in IDS)),
    Row(
        "embedding_grad",
        embedding_grad,
        *((real(*ids.shape, 2), ids, 4, padding) for ids, padding in IDS),
    ),
    Row(
        "embedding_grad",
        embedding_grad,
        (real(70, 60), integers(0, 30, 70), 30, 3),
        derivatives=0,
    ),
]
