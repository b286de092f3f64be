"""Every sample has a batch axis, so the derived empty and repeating ones keep their matrices."""

import itertools

import numpy as np
import scipy.linalg

from oarlock.foundation.dtypes import FLOAT32
from tests.ops.samples import Row, real


def regular(rows, columns, batch=2):
    """Matrices whose singular values and eigenvalues are far from zero and from one another."""
    return real(batch, rows, columns) / 4 + np.eye(rows, columns) * np.arange(1, columns + 1)


def symmetric(x):
    return (x + x.mT.conj()) / 2


def batched(function):
    """`function` on each matrix of its array arguments."""

    def reference(*arguments):
        count = max(len(x) for x in arguments if np.ndim(x))
        found = [
            function(*[x[i % len(x)] if np.ndim(x) else x for x in arguments]) for i in range(count)
        ]
        is_tuple = isinstance(found[0], tuple)
        return tuple(map(np.stack, zip(*found, strict=True))) if is_tuple else np.stack(found)

    return reference


def cofactors(x):
    minors = np.empty_like(x)
    for i, j in np.ndindex(x.shape):
        minors[i, j] = (-1) ** (i + j) * scipy.linalg.det(np.delete(np.delete(x, i, 0), j, 1))
    return minors


def slogdet(x):
    return np.sign(scipy.linalg.det(x)), np.log(abs(scipy.linalg.det(x)))


def triangular_solve(a, b, upper, unit):
    return scipy.linalg.solve_triangular(a, b, lower=not upper, unit_diagonal=unit)


def lu(x):
    packed, pivots = scipy.linalg.lu_factor(x)
    return packed, pivots + 1, 0


def pivot_order(pivots, rows):
    order = list(range(rows))
    for row, other in enumerate(pivots - 1):
        order[row], order[other] = order[other], order[row]
    return order


def lstsq(a, b, rcond, driver):
    values = np.linalg.svdvals(a) if driver == "gelsd" else None
    return np.linalg.pinv(a) @ b, np.linalg.matrix_rank(a), values


def series(x):
    terms = itertools.accumulate(range(1, 40), lambda term, k: term @ x / k, initial=np.eye(len(x)))
    return sum(terms)


def projections(vectors, other):
    """Depends on the direction of each column of `vectors`, and on `other`."""
    return vectors * vectors[:, :1].conj() + other.abs().mean()


def row(op, reference, *samples, derivatives=2, **options):
    return Row(
        op, reference, *samples, dtypes=(FLOAT32,), slack=10, derivatives=derivatives, **options
    )


SHAPES = [(3, 3), (3, 2), (2, 3)]

ROWS = [
    row("inverse", batched(lambda x, strict: scipy.linalg.inv(x)), (regular(3, 3), True)),
    row("cofactors", batched(cofactors), (regular(3, 3),)),
    row("det", batched(scipy.linalg.det), (regular(3, 3),)),
    row("slogdet", batched(slogdet), (regular(3, 3) * [1, -1, 1],), invariant=lambda s, x: s * x),
    row(
        "solve",
        batched(scipy.linalg.solve),
        (regular(3, 3), real(2, 3, 4)),
        (regular(3, 3, batch=1), real(2, 3, 1)),
    ),
    row(
        "triangular_solve",
        batched(triangular_solve),
        (regular(3, 3), real(1, 3, 2), True, False),
        (regular(3, 3, batch=1), real(2, 3, 2), False, True),
        (regular(3, 3, batch=4), real(4, 3, 1), False, False),
        (regular(3, 3, batch=4), real(1, 3, 2), True, True),
    ),
    row(
        "lstsq",
        lstsq,
        (regular(3, 2), real(2, 3, 2), 1e-7, "gelsd"),
        (regular(2, 3), real(2, 2, 1), 1e-7, "gelsy"),
    ),
    row("matrix_exp", batched(series), (real(2, 3, 3),)),
    row(
        "cholesky",
        batched(lambda x: scipy.linalg.cholesky(x, lower=True)),
        (symmetric(regular(3, 3)),),
        along=symmetric,
    ),
    row("pivot_order", batched(pivot_order), (np.array([[3, 3], [1, 4]], np.int32), 4)),
    row("lu", batched(lu), *[(regular(*shape)[:, ::-1].copy(),) for shape in SHAPES]),
    row(
        "qr",
        batched(lambda x, complete: scipy.linalg.qr(x, mode="full" if complete else "economic")),
        *[(regular(*shape), False) for shape in SHAPES],
        (regular(3, 2), True),
        invariant=projections,
    ),
    row(
        "eigh",
        lambda x: (batched(scipy.linalg.eigvalsh)(x), ...),
        (symmetric(regular(3, 3)),),
        along=symmetric,
        invariant=lambda values, vectors: projections(vectors, values),
    ),
    row("eigvalsh", batched(scipy.linalg.eigvalsh), (symmetric(regular(3, 3)),), along=symmetric),
    row(
        "svd",
        lambda x, complete: (..., batched(scipy.linalg.svdvals)(x), ...),
        *[(regular(*shape), complete) for shape in SHAPES[1:] for complete in (False, True)],
        invariant=lambda u, s, vh: u[..., :2] @ vh[:, :2] * projections(u, s)[..., :1],
    ),
    row("svdvals", batched(scipy.linalg.svdvals), (regular(3, 2),)),
    row(
        "eig",
        lambda x: (batched(scipy.linalg.eigvals)(x), ...),
        (regular(3, 3),),
        invariant=lambda values, vectors: projections(vectors, values),
        derivatives=0,  # Its results are complex.
    ),
]
