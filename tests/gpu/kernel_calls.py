"""Calls of one op's kernel on both devices, for shapes beyond the op table's."""

import numpy as np

from oarlock.backends import devices
from oarlock.core.registry import OPS
from oarlock.foundation.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FLOATING, UINT8
from tests.gpu.arrays import uploaded

TOLERANCE = {FLOAT16: 2e-3, BFLOAT16: 2e-2, FLOAT32: 2e-5, FLOAT64: 1e-12}


def on_gpu(name, *arguments):
    op = OPS[name]
    results = devices.gpu().entry_for(name).kernel(*op.map_inputs(uploaded, arguments))
    return [x if x is None else devices.on_host(x) for x in op.as_tuple(results)]


def in_float64(name, *arguments):
    op = OPS[name]
    wide = op.map_inputs(lambda x: x.astype(FLOAT64) if x.dtype in FLOATING else x, arguments)
    return op.as_tuple(op.kernel(*wide))


def assert_near(actual, expected, tolerance):
    """Each error is small beside the largest element. A mask may differ where rounding decides."""
    assert len(actual) == len(expected)
    for position, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if wanted is None:
            assert got is None
        elif wanted.dtype == UINT8:
            assert got.shape == wanted.shape
            assert np.unpackbits(got ^ wanted).sum() <= tolerance * 8 * got.size
        elif wanted.dtype not in FLOATING:
            np.testing.assert_array_equal(got, wanted, strict=True)
        else:
            assert got.shape == wanted.shape
            margin = tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            label = f"output {position}"
            np.testing.assert_allclose(got.astype(FLOAT64), wanted, 0, margin, err_msg=label)


def checked(name, *arguments, slack=1):
    """The GPU's results, which agree with the CPU's in float64."""
    actual = on_gpu(name, *arguments)
    assert actual[0].dtype == arguments[0].dtype
    assert_near(actual, in_float64(name, *arguments), slack * TOLERANCE[arguments[0].dtype])
    return actual


def assert_identical(name, *arguments):
    """For a call whose results leave no room for rounding."""
    op = OPS[name]
    with np.errstate(all="ignore"):
        expected = op.as_tuple(op.kernel(*op.map_inputs(np.copy, arguments)))
    for got, wanted in zip(on_gpu(name, *arguments), expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        if got.dtype in FLOATING:
            got, wanted = got.astype(FLOAT64), wanted.astype(FLOAT64)
        np.testing.assert_array_equal(got, wanted)
