"""Whether Oarlock's values for an example are Paddle's."""

import enum

import numpy as np

_TOLERANCES = {"bfloat16": 3e-2, "float16": 4e-3, "float64": 1e-6, "complex128": 1e-6}
_SINGLE_TOLERANCE = 1e-4
# What should be zero is rounding noise from numbers near 1, so no array counts as smaller.
_LEAST_SCALE = 0.1


class Verdict(enum.Enum):
    AGREES = "agree in every value"
    RANDOM = "agree, with random values compared by dtype and shape"
    RUNS = "run under both, and have no values"
    DIFFERS = "disagree"


def judge(ours, theirs, repeats=()):
    """A verdict and its reason. `repeats` are Paddle's runs with other seeds."""
    if ours.error:
        return Verdict.DIFFERS, ours.error
    verdict = Verdict.AGREES if theirs.values else Verdict.RUNS
    for label in theirs.values | ours.values:
        actual, wanted = ours.values.get(label), theirs.values.get(label)
        if _same(actual, wanted):
            continue
        others = [repeat.values.get(label) for repeat in repeats if not repeat.error]
        is_random = not all(_same(other, wanted) for other in others)
        if not (is_random and _could_be_drawn(actual, [wanted, *others])):
            return Verdict.DIFFERS, f"{label} is {_show(actual)}, and {_show(wanted)} in Paddle"
        verdict = Verdict.RANDOM
    return verdict, ""


def _could_be_drawn(actual, draws):
    """It has the draws' dtype, and each size that they all share."""
    if actual is None or any(draw is None for draw in draws):
        return any(draw is None for draw in draws)
    if any((draw.dtype, len(draw.shape)) != (actual.dtype, len(actual.shape)) for draw in draws):
        return False
    sizes = zip(actual.shape, *(draw.shape for draw in draws), strict=True)
    return all(size in theirs or len(set(theirs)) > 1 for size, *theirs in sizes)


def _same(actual, wanted):
    if actual is None or wanted is None:
        return actual is wanted
    if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
        return False
    if wanted.elements.dtype.kind not in "fc":
        return np.array_equal(actual.elements, wanted.elements)
    scale = np.abs(wanted.elements[np.isfinite(wanted.elements)]).max(initial=_LEAST_SCALE)
    tolerance = _TOLERANCES.get(wanted.dtype.removeprefix("numpy "), _SINGLE_TOLERANCE)
    return np.allclose(actual.elements, wanted.elements, 0, tolerance * float(scale), True)


def _show(value):
    if value is None:
        return "absent"
    with np.printoptions(threshold=8, linewidth=200):
        return f"{value.dtype}{list(value.shape)} {value.elements}"
