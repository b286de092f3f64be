"""Tracing a call with the device of its tensors as the current one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.backends import devices
from oarlock.backends.devices import Device
from oarlock.compiler.placing import device_of_call, inputs_read
from oarlock.core.transfer import device_among
from oarlock.jit.errors import cannot_convert
from oarlock.jit.locking import TRACE_LOCK
from oarlock.jit.recording import Recording, place_of, record
from oarlock.jit.templates import map_leaves


def record_on_its_device(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    dynamic_axes: Mapping[int, Sequence[int]],
    *,
    for_saving: bool = False,
    branches_on_sizes: bool = False,
) -> Recording:
    """`record`, which is repeated if the arguments suggested the wrong device."""
    options = {"for_saving": for_saving, "branches_on_sizes": branches_on_sizes}

    def record_on(device: Device) -> Recording:
        with devices.using(device):
            return record(function, args, kwargs, dynamic_axes, **options)

    if not devices.gpu_is_started():
        return record_on(Device.CPU)
    leaves: list[Any] = []
    map_leaves(leaves.append, () if for_saving else (args, kwargs))
    with TRACE_LOCK.alone():
        recording = record_on(device_among(leaves) or devices.current())
        # Only the trace can find the tensors that the function captures.
        device = _device_of_inputs(recording, function, for_saving)
        return recording if device is recording.device else record_on(device)


def _device_of_inputs(recording: Recording, function: Any, for_saving: bool) -> Device:
    tensors = [recording.examples[value] for value in inputs_read(recording.graph)]
    if for_saving:  # The arguments are mere examples, on the host.
        return Device.GPU if device_among(tensors) is Device.GPU else recording.device
    try:
        return device_of_call(tensors)
    except ValueError as error:
        remedy = "A converted function runs on one device. Move its tensors outside it"
        refusal = cannot_convert("it uses tensors on two devices", remedy, place_of(function))
        refusal.own_error = error
        raise refusal from None
