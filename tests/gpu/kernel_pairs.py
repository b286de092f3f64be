"""Compares an op's GPU kernel with its CPU kernel in double precision."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import oarlock
from oarlock.backends import devices
from oarlock.core.dispatch import dispatching
from oarlock.core.registry import OPS
from oarlock.foundation import dtypes
from tests.gpu.kernel_calls import assert_near

FLOATING = [dtypes.FLOAT32, dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.FLOAT64]
# Relative to a result's largest element.
TOLERANCES = {
    dtypes.FLOAT16: 3e-3,
    dtypes.BFLOAT16: 2e-2,
    dtypes.FLOAT32: 3e-5,
    dtypes.COMPLEX64: 3e-5,
    dtypes.FLOAT64: 1e-12,
    dtypes.COMPLEX128: 1e-12,
}


class Viewed(NamedTuple):
    """An argument that is `view(array)`, taken on the device that it is used on."""

    array: np.ndarray
    view: Callable


def normal(shape, dtype=dtypes.FLOAT32, seed=0):
    generator = np.random.default_rng([seed, *shape])
    values = generator.standard_normal(shape)
    if dtype in dtypes.COMPLEX:
        values = values + 1j * generator.standard_normal(shape)
    if dtype in dtypes.INTEGER:
        values = np.int64(values * 40)
    return np.asarray(values).astype(dtype)


def misaligned(x):
    return Viewed(np.concatenate([x.ravel()[:1], x.ravel()]), lambda y: y[1:].reshape(x.shape))


def reversed_along_all(x):
    return Viewed(x, np.flip)


def _given(argument, convert):
    if isinstance(argument, Viewed):
        return argument.view(convert(argument.array))
    return convert(argument) if isinstance(argument, np.ndarray) else argument


def _widened(x):
    if x.dtype in dtypes.INEXACT:
        return x.astype(np.complex128 if x.dtype in dtypes.COMPLEX else np.float64)
    return x


def _tuple(results):
    return results if isinstance(results, tuple) else (results,)


def uploaded(*arguments):
    return [_given(each, devices.gpu().upload) for each in arguments]


def gpu_kernel(op):
    return dispatching(OPS[op])


def compare(op, *arguments):
    """Returns the GPU's results."""
    on_gpu = uploaded(*arguments)
    results = _tuple(gpu_kernel(op)(*on_gpu))
    on_cpu = [_given(each, np.asarray) for each in arguments]
    types = OPS[op].infer(*on_cpu)
    types = [types] if hasattr(types, "shape") else types
    with np.errstate(all="ignore"):
        expected = _tuple(OPS[op].kernel(*(_given(each, _widened) for each in arguments)))
    tolerance = TOLERANCES.get(results[0].dtype)
    for result, wanted, promised in zip(results, expected, types, strict=True):
        if promised is None:
            assert result is None
            continue
        assert (result.shape, result.dtype) == tuple(promised)
        got = devices.on_host(result)
        if tolerance is None:
            np.testing.assert_array_equal(got, wanted)
        else:
            largest = np.abs(wanted).max(initial=1e-3, where=np.isfinite(wanted))
            np.testing.assert_allclose(_widened(got), wanted, 0, tolerance * largest)
    for before, after in zip(on_cpu, on_gpu, strict=True):
        if isinstance(before, np.ndarray):
            assert devices.on_host(after).tobytes() == before.tobytes()
    return results


@contextlib.contextmanager
def flags(**values):
    changes = {f"FLAGS_{name}": value for name, value in values.items()}
    before = oarlock.get_flags(list(changes))
    oarlock.set_flags(changes)
    try:
        yield
    finally:
        oarlock.set_flags(before)


def assert_replays(op, arguments, new_first):
    """Record the kernel, replay it on another first argument, and compare with a plain call."""
    import cupy

    from oarlock.backends.cuda.runtime import replay, session

    kernel, on_gpu = gpu_kernel(op), uploaded(*arguments)
    kernel(*on_gpu)
    pool, stream = cupy.cuda.MemoryPool(), cupy.cuda.Stream(non_blocking=True)
    with cupy.cuda.using_allocator(pool.malloc), stream:
        stream.begin_capture()
        replay.thread.stream = stream
        try:
            recorded = _tuple(kernel(*on_gpu))
        finally:
            replay.thread.stream = None
            graph = stream.end_capture()
    on_gpu[0].set(new_first)
    graph.launch(session.stream())
    replayed, plain = (
        [x if x is None else _widened(devices.on_host(x)) for x in results]
        for results in (recorded, _tuple(kernel(*on_gpu)))
    )
    # cuDNN may sum in another order, so float64 statistics are no more exact than the result.
    assert_near(replayed, plain, TOLERANCES.get(recorded[0].dtype, 0))
