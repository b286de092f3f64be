"""Check Oarlock against what `record.py` wrote: `python -m conformance.exports.replay FOLDER`."""

import sys
import warnings
from pathlib import Path

import numpy as np

import oarlock

TOLERANCE = 1e-4
SHARE = 1e-3


def recorded(prefix):
    """For each call, its inputs, its outputs and its gradients, each as a dict."""
    calls = {}
    with np.load(f"{prefix}.npz") as arrays:
        for key, array in arrays.items():
            call, kind, name = key.split("/")
            calls.setdefault(call, {"input": {}, "output": {}, "gradient": {}})[kind][name] = array
    return list(calls.values())


def assert_matches(actual, expected, label):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, label)
        return
    # Rounding errors grow with the largest terms of a sum, not with its result.
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, TOLERANCE, TOLERANCE * scale / 10, err_msg=label)


def outputs_of(function, call):
    with oarlock.no_grad():
        outputs = function(*map(oarlock.to_tensor, call["input"].values()))
    return [output.numpy() for output in (outputs if isinstance(outputs, list) else [outputs])]


def assert_replays(function, prefix):
    for call in recorded(prefix):
        outputs = outputs_of(function, call)
        for output, (name, expected) in zip(outputs, call["output"].items(), strict=True):
            assert_matches(output, expected, f"output {name} of {Path(prefix).name}")


def main():
    warnings.simplefilter("error", oarlock.jit.ConversionWarning)
    recordings = sorted(Path(sys.argv[1]).glob("*.npz"))
    assert recordings, f"{sys.argv[1]} has no recordings"
    for path in recordings:
        prefix = path.with_suffix("")
        loaded, errors = oarlock.jit.load(prefix), []
        for call in recorded(prefix):
            outputs = outputs_of(loaded, call)
            assert [x.shape for x in outputs] == [x.shape for x in call["output"].values()]
            pairs = zip(outputs, call["output"].values(), strict=True)
            errors += [np.abs(ours - paddles).max() for ours, paddles in pairs]
        # The last call has several inputs. Their results' difference is what the input decides.
        first, second = call["output"]["0"][:2]
        share = np.max(errors) / np.abs(first - second).max()
        print(f"{path.stem}: the largest error is {share:.0e} of what two inputs differ by")
        assert share < SHARE, f"{path.stem} does not match Paddle"


if __name__ == "__main__":
    main()
