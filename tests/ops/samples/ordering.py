import numpy as np

from tests.ops.samples import Row, integers, real


def leading(x, axis, count, descending):
    def of_line(line):
        return sorted(range(len(line)), key=line.__getitem__, reverse=descending)

    return np.apply_along_axis(of_line, axis, x).take(range(count), axis)


def places(sequence, values, right):
    sequence = sequence if sequence.ndim == 1 else sequence[..., None, :]
    return (np.less_equal if right else np.less)(sequence, values[..., None]).sum(-1)


MANY = integers(-9, 9, 3, 200)
SEARCHES = [
    (np.sort(integers(0, 6, 2, 5)), integers(-1, 7, 2, 9)),
    (np.sort(integers(0, 6, 4)), real(2, 3) + 2),
    (np.arange(3), real()),
]

ROWS = [
    Row(
        "leading_positions",
        leading,
        (real(2, 5, 3), 1, 2, True),
        *((x, 1, k, down) for x in (MANY, MANY / 4) for k in (7, 200) for down in (False, True)),
    ),
    Row("search_sorted", places, *((*pair, right) for pair in SEARCHES for right in (False, True))),
    Row(
        "repeat_positions",
        lambda counts: [i for i, count in enumerate(counts) for _ in range(count)],
        (np.array([2, 0, 3]),),
    ),
    Row("check_values", lambda *arguments: np.zeros(0, bool), (real(2, 3), -2, 2, "test")),
]
