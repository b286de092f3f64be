"""Sends each call of an op's kernel to the device that holds its inputs.

`linking` binds these in place of the plain kernels when a GPU starts, so a program that never
asks for one pays nothing.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.backends.devices import Device
from oarlock.core.op import Function, Fusion, Kind, Op
from oarlock.core.registry import CUSTOM_PREFIX
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid


def dispatching(op: Op) -> Function:
    """`op.kernel` for arrays of either device. A 0-d array on the host goes with both."""
    gpu, on_cpu = devices.gpu(), op.kernel
    array_type = gpu.array_type
    on_gpu = functools.cache(lambda: _gpu_kernel(op))

    def kernel(*arguments: Any) -> Any:
        arrays = op.tensors_among(arguments)
        on_host = [x for x in arrays if type(x) is not array_type]
        if len(on_host) == len(arrays) and (arrays or devices.current() is Device.CPU):
            return on_cpu(*arguments)
        run, takes_host_scalars = on_gpu()
        gpu.enter()
        try:
            if on_host:
                _require_scalars(op, arrays, on_host)
                if not takes_host_scalars:
                    arguments = tuple(op.map_inputs(_on_gpu, arguments))
            return run(*arguments)
        except gpu.OutOfMemory as error:
            raise gpu.out_of_memory(op.name, error) from None

    return kernel


def _gpu_kernel(op: Op) -> tuple[Function, bool]:
    """The kernel, and whether it takes 0-d arrays that are on the host."""
    if entry := devices.gpu().entry_for(op.name):
        return entry
    # CuPy mirrors NumPy, so our array code serves. A user's may need NumPy itself.
    in_arrays = _by_way_of_host(op) if op.name.startswith(CUSTOM_PREFIX) else op.kernel
    check, rule = op.checked_scalar or (None, op.scalar)
    if op.fusion is not Fusion.ELEMENTWISE or rule is None:
        return in_arrays, False

    def otherwise(*arguments: Any) -> Any:
        return in_arrays(*op.map_inputs(_on_gpu, arguments))

    loops = devices.gpu().elementwise
    if op.overwrites:
        return loops.update_kernel(rule, op.overwrites, otherwise), True
    if Kind.ATTRIBUTE in op.parameters.values():
        return in_arrays, False
    loop = loops.map_kernel(rule, lambda *arrays: op.infer(*arrays).dtype, otherwise)
    if check is None:
        return loop, True

    def checked(*arrays: Array) -> Any:
        check(*arrays)
        return loop(*arrays)

    return checked, True


def _by_way_of_host(op: Op) -> Function:
    return lambda *arguments: _on_gpu(op.kernel(*op.map_inputs(devices.on_host, arguments)))


def _on_gpu(array: Array) -> Array:
    return devices.moved(np.asarray(array) if isinstance(array, np.generic) else array, Device.GPU)


def _require_scalars(op: Op, arrays: list[Array], on_host: list[Array]) -> None:
    is_written = any(x is target for x in on_host for target in arrays[: op.overwrites])
    if is_written or any(x.ndim for x in on_host):
        raise mixed_devices(op.name, arrays)


def mixed_devices(op: str, arrays: list[Array]) -> ValueError:
    got = ", ".join(f"{x.dtype}{list(x.shape)} on {devices.device_of(x)}" for x in arrays[:8])
    return invalid(op, "its tensors on one device (move them with .cuda() or .cpu())", got)


def as_array(result: Any) -> Any:
    """`np.asarray` for a kernel's result: NumPy gives a scalar for a 0-d one, and CuPy does not."""
    return result if devices.is_array(result) else np.asarray(result)
