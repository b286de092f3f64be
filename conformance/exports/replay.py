"""Check Oarlock against what `record.py` wrote: `python -m conformance.exports.replay FOLDER`."""

import sys
import warnings
from pathlib import Path

import numpy as np

import oarlock

TOLERANCE = 1e-4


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


def assert_replays(function, prefix):
    for call in recorded(prefix):
        with oarlock.no_grad():
            outputs = function(*map(oarlock.to_tensor, call["input"].values()))
        outputs = outputs if isinstance(outputs, list) else [outputs]
        for output, (name, expected) in zip(outputs, call["output"].items(), strict=True):
            assert_matches(output.numpy(), expected, f"output {name} of {Path(prefix).name}")


def main():
    warnings.simplefilter("error", oarlock.jit.ConversionWarning)
    recordings = sorted(Path(sys.argv[1]).glob("*.npz"))
    assert recordings, f"{sys.argv[1]} has no recordings"
    for path in recordings:
        assert_replays(oarlock.jit.load(path.with_suffix("")), path.with_suffix(""))
        print(f"{path.stem}: compiled, and matches Paddle")


if __name__ == "__main__":
    main()
