import itertools
import operator

import numpy as np

from tests.ops.samples import Row, integers, mask, real


def reductions(draw=real):
    return (
        (draw(2, 3, 4), (1,), False),
        (draw(2, 3, 4), (0, 2), True),
        (draw(2, 3, 4), (0,), False),
        (draw(2, 3), (0, 1), False),
        (draw(3), (), False),
        (draw(), (), False),
    )


def reducing(function):
    return lambda x, axes, keepdim: function(x, axis=axes, keepdims=keepdim)


def along(function):
    """A reference written for one Python list."""
    return lambda x, axis, *options: np.apply_along_axis(
        lambda line: function(line.tolist(), *options), axis, x
    )


def recurrence(factors, terms, axis):
    total, totals = 0, []
    for factor, term in zip(
        np.moveaxis(factors, axis, 0), np.moveaxis(terms, axis, 0), strict=True
    ):
        totals.append(total := factor * total + term)
    return np.stack(totals, axis)


def record_holders(line, largest):
    best = max if largest else min
    return [best(range(end, -1, -1), key=line.__getitem__) for end in range(len(line))]


TIED = integers(0, 3, 4, 6)
WITH_ZEROS = np.array([[2.0, 0.0, 1.5], [0.0, 0.5, 0.0]])

ROWS = [
    Row(
        "sum",
        reducing(np.sum),
        *reductions(),
        (TIED, (1,), True),
        (real(1100, 2) / 30, (0,), False),
    ),
    Row("mean", reducing(np.mean), *reductions()),
    Row("reduce_max", reducing(np.max), *reductions(), (TIED, (1,), True)),
    Row("reduce_min", reducing(np.min), *reductions(), (TIED, (1,), True)),
    Row("reduce_any", reducing(np.any), *reductions(mask), (real(2, 3), (0,), False)),
    Row(
        "cumsum",
        along(lambda line: list(itertools.accumulate(line))),
        (real(2, 3, 4), 1),
        (real(5), 0),
        (TIED, 0),
    ),
    Row("product", np.prod, (real(2, 3, 4), 1), (WITH_ZEROS, 1), (TIED, 0)),
    Row(
        "cumprod",
        along(lambda line: list(itertools.accumulate(line, operator.mul))),
        (real(2, 5), 1),
        (WITH_ZEROS, 1),
        (TIED, 0),
    ),
    Row("logcumsumexp", lambda x, axis: np.log(np.exp(x).cumsum(axis)), (real(2, 5, 2), 1)),
    Row("recurrence", recurrence, (real(2, 5), real(2, 5), 1), (real(3, 2), real(3, 2), 0)),
    Row(
        "record_holders",
        along(record_holders),
        *((x, 1, largest) for x in (real(2, 4, 2), TIED) for largest in (False, True)),
    ),
    Row(
        "arg_extreme",
        along(lambda line, largest: line.index((max if largest else min)(line))),
        *(
            (x, axis, largest)
            for x, axis in ((real(2, 3, 4), 1), (TIED, 0), (real(3), 0))
            for largest in (False, True)
        ),
    ),
    Row(
        "argsort",
        along(lambda line, down: sorted(range(len(line)), key=line.__getitem__, reverse=down)),
        *((x, axis, down) for x, axis in ((real(2, 3, 4), 1), (TIED, 1)) for down in (False, True)),
    ),
]
