"""Copying a tensor to another device, and making new tensors on the device of given ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from oarlock.backends import devices
from oarlock.backends.devices import Device
from oarlock.core.mode import announce_change, announce_refusal, current_mode
from oarlock.core.node import Edges, Gradients, Node
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import unsupported

F = TypeVar("F", bound=Callable[..., Any])


class _Transfer(Node):
    __slots__ = ()
    name = "transfer"

    def backward(self, grad: Tensor, edges: Edges) -> Gradients:
        return (transferred("backward", grad, self.saved),)


def array_on(op: str, array: Array, device: Device | None = None) -> Array:
    """`array` if it is on `device`, by default the current one, or else a copy there."""
    if not devices.gpu_is_started():
        return array
    try:
        return devices.moved(array, device or devices.current())
    except devices.gpu().OutOfMemory as error:
        raise devices.gpu().out_of_memory(op, error) from None


def beside(op: str, x: Tensor, other: Tensor) -> Tensor:
    """`x` on the device of `other`. A trace has one device, so its tensors never move."""
    if type(x._data) is type(other._data) or not devices.is_array(x._data):
        return x
    return transferred(op, x, devices.device_of(other._data))


def transferred(op: str, x: Tensor, device: Device) -> Tensor:
    """`x` if it is on `device`, or else a copy there whose gradient comes back."""
    if (source := devices.device_of(x._data)) is device:
        return x
    announce_change(x, is_write=False)
    if not devices.is_array(x._data):
        announce_refusal(
            f"{op} moves a traced tensor from {source} to {device}",
            "A converted function runs on one device. Move the tensor outside it",
        )
        raise unsupported(op, "moving a traced tensor to another device")
    return copy_holding(x, array_on(op, x._data, device))


def copy_holding(x: Tensor, array: Array) -> Tensor:
    """A tensor around `array`, a copy of the data of `x` in any memory. Its gradient goes back."""
    copy = wrap(array)
    if x._edge is not None and current_mode().recording:
        copy._edge = _way_back(x._edge, x)
    return copy


def _way_back(edge: Node, x: Tensor) -> Node:
    node = _Transfer((edge,), x._data.shape, x._data.dtype)
    node.saved = devices.device_of(x._data)
    return node


def return_host_gradients(node: Node, result: Tensor, inputs: Sequence[Tensor | None]) -> None:
    """A 0-d tensor on the host may join an op on the GPU. Its gradient belongs on the host."""
    if type(result._data) is not devices.gpu().array_type:
        return
    for position, (edge, x) in enumerate(zip(node.edges, inputs, strict=True)):
        if edge is not None and x is not None and type(x._data) is np.ndarray:
            node.edges = (*node.edges[:position], _way_back(edge, x), *node.edges[position + 1 :])


class Holder:
    """An object that is on the device of the tensors among its attributes."""


def device_among(values: Iterable[Any]) -> Device | None:
    """The device that an op would choose for these values, or None if none is a tensor."""
    found = None
    for value in values:
        if isinstance(value, Tensor):
            device: Device | None = devices.device_of(value._data)
        elif isinstance(value, list | tuple):
            device = device_among(value)
        else:
            device = device_among(vars(value).values()) if isinstance(value, Holder) else None
        if device is Device.GPU:
            return device
        found = found or device
    return found


def beside_inputs(function: F) -> F:
    """For a function that makes tensors of its own: they go to the device of its arguments."""

    @functools.wraps(function)
    def placed(*args: Any, **kwargs: Any) -> Any:
        if not devices.gpu_is_started():
            return function(*args, **kwargs)
        with devices.using(device_among((*args, *kwargs.values())) or devices.current()):
            return function(*args, **kwargs)

    return cast(F, placed)
