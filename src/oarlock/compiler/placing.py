"""The one device that a graph runs on. A graph names none: its inputs decide."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock.backends import devices
from oarlock.backends.devices import Device
from oarlock.core.dispatch import mixed_devices
from oarlock.core.graph import Graph, Value
from oarlock.core.tensor import Tensor


def inputs_read(graph: Graph) -> list[Value]:
    """The inputs that decide. A layer may well hold an unused tensor on another device."""
    read = {*graph.outputs, *(value for step in graph.instructions for value in step.operands)}
    return [value for value in graph.inputs if value in read]


def device_of_call(tensors: Sequence[Tensor]) -> Device:
    """The device of these arrays, or the current one if there are none. Raises if they are mixed.

    As for an op, a 0-d tensor on the host goes with either.
    """
    on_host = [x._data for x in tensors if type(x._data) is np.ndarray]
    if len(on_host) == len(tensors):
        return Device.CPU if tensors else devices.current()
    if strays := [x for x in on_host if x.ndim]:
        on_gpu = next(x._data for x in tensors if type(x._data) is not np.ndarray)
        raise mixed_devices("to_static", [strays[0], on_gpu])
    return Device.GPU
