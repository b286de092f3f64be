"""Whether two outcomes agree: element by element, or by the digests that are committed."""

import json
import zlib
from pathlib import Path

import numpy as np

from conformance.running import Array

RECORDINGS = Path(__file__).with_name("recordings")

_TOLERANCES = {"bfloat16": 3e-2, "float16": 4e-3, "float64": 1e-6, "complex128": 1e-6}
_SINGLE_TOLERANCE = 2e-5
# What should be zero is rounding noise from numbers near 1, so no array counts as smaller.
_LEAST_SCALE = 0.1

# Paddle does not raise these on purpose, so any exception agrees with them.
_ACCIDENTS = {
    "AttributeError",
    "KeyError",
    "MemoryError",
    "OSError",
    "SystemError",
    "UnboundLocalError",
    "ZeroDivisionError",
}


def disagreement(case, ours, theirs):
    """The first difference from Paddle's full outcome, in words, or None."""
    if theirs.raised or ours.raised:
        return _compare_exceptions(ours, theirs.raised[0] if theirs.raised else None)
    if theirs.gradients is not None and ours.gradients is None:
        return ours.message
    actual = ours.results | (ours.gradients if theirs.gradients else {})
    expected = theirs.results | (theirs.gradients or {})
    if list(actual) != list(expected):
        return f"has {list(actual)}, Paddle {list(expected)}"
    for label, wanted in expected.items():
        if not _same(case, actual[label], wanted):
            with np.printoptions(threshold=40, precision=6):
                return f"{label}:\n  ours   {_show(actual[label])}\n  Paddle {_show(wanted)}"
    return None


def digest(outcome):
    """An exception's name, or a checksum and numbers for the results and for the gradients."""
    if outcome.raised:
        return outcome.raised[0]
    parts = [outcome.results] + ([] if outcome.gradients is None else [outcome.gradients])
    return [[_checksum(part), *map(_moments, _inexact(part))] for part in parts]


def disagreement_with_digest(case, ours, recorded):
    if isinstance(recorded, str) or ours.raised:
        return _compare_exceptions(ours, recorded if isinstance(recorded, str) else None)
    parts = {"results": ours.results, "gradients": ours.gradients}
    for (title, part), (checksum, *moments) in zip(parts.items(), recorded, strict=False):
        if part is None:
            return ours.message
        if _checksum(part) != checksum:
            return f"the {title} differ in structure, dtypes, shapes or exact values"
        for array, wanted in zip(_inexact(part), moments, strict=True):
            scale = max(wanted[0], _LEAST_SCALE * array.values.size**0.5)
            # A projection's error is normally distributed around the norm of the errors.
            if not np.allclose(_moments(array), wanted, 0, 8 * _tolerance(case, array) * scale):
                return f"the {title} differ in value"
    return None


def key_of(case):
    return f"{zlib.crc32(case.name.encode()):08x}"


def write_recording(topic, digests):
    lines = [
        f"{key} {json.dumps(value, separators=(',', ':'))}\n" for key, value in digests.items()
    ]
    (RECORDINGS / f"{topic}.txt").write_text("".join(lines))


def read_recording(topic):
    """Digests by key. None stands for a case that Paddle's CPU build cannot run."""
    lines = (RECORDINGS / f"{topic}.txt").read_text().splitlines()
    return {key: json.loads(value) for key, value in (line.split(" ", 1) for line in lines)}


def _compare_exceptions(ours, theirs):
    if theirs in ours.raised or (ours.raised and theirs in _ACCIDENTS):
        return None
    did = f"raises {ours.raised[0]}: {ours.message[:300]}" if ours.raised else "returns"
    return f"{did}\n  Paddle {f'raises {theirs}' if theirs else 'returns'}"


def _same(case, actual, wanted):
    if not (isinstance(actual, Array) and isinstance(wanted, Array)):
        return type(actual) is type(wanted) and actual == wanted
    if (actual.dtype, actual.values.shape) != (wanted.dtype, wanted.values.shape):
        return False
    if not _is_inexact(wanted):
        return np.array_equal(actual.values, wanted.values)
    scale = np.abs(wanted.values[np.isfinite(wanted.values)]).max(initial=_LEAST_SCALE)
    margin = _tolerance(case, wanted) * float(scale)
    return np.allclose(actual.values, wanted.values, rtol=0, atol=margin, equal_nan=True)


def _tolerance(case, array):
    return case.options.tolerance or _TOLERANCES.get(array.dtype, _SINGLE_TOLERANCE)


def _is_inexact(value):
    return isinstance(value, Array) and value.values.dtype.kind in "fc"


def _inexact(part):
    return [value for value in part.values() if _is_inexact(value)]


def _reals(array):
    flat = array.values.ravel()
    return np.concatenate([flat.real, flat.imag] if np.iscomplexobj(flat) else [flat], dtype="f8")


def _checksum(part):
    """Of all that must match exactly, which includes the places of infinities and NaNs."""
    facts = []
    for label, value in part.items():
        if isinstance(value, Array):
            exact = value.values
            if _is_inexact(value):
                exact = np.where(np.isfinite(_reals(value)), 0, _reals(value))
            value = (value.dtype, value.values.shape, exact.tolist())
        facts.append((label, value))
    return f"{zlib.crc32(repr(facts).encode()):x}"


def _moments(array):
    """The norm and a random projection, which any change of an element moves."""
    values = np.nan_to_num(_reals(array), posinf=0, neginf=0).clip(-1e150, 1e150)
    direction = np.random.default_rng(0).standard_normal(values.size)
    return [float(f"{number:.7g}") for number in (np.linalg.norm(values), values @ direction)]


def _show(value):
    if isinstance(value, Array):
        return f"{value.dtype}{list(value.values.shape)} {value.values.ravel()}"
    return repr(value)
