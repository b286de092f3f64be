"""Standing in for a call of the function, with a recording of an earlier one."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.backends import devices
from oarlock.compiler import Program
from oarlock.compiler.placing import device_of_call, inputs_read
from oarlock.core import mutation, views
from oarlock.core.autocast import current_policy
from oarlock.core.graph import map_sizes
from oarlock.core.interpreter import bind_inputs
from oarlock.core.mode import current_mode, recording_as
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, storage_of
from oarlock.core.transfer import transferred
from oarlock.foundation.dtypes import default_float
from oarlock.jit.errors import cannot_convert
from oarlock.jit.patterns import Found
from oarlock.jit.reads import Reads
from oarlock.jit.recording import Fresh, Kept, Leaving, Recording, Write
from oarlock.jit.templates import Slot, map_leaves
from oarlock.ops.views import reshaped


def _settings() -> tuple[Any, ...]:
    return current_mode().recording, default_float(), current_policy()


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.program = Program(recording.graph)
        self._settings = _settings()
        self._read = inputs_read(recording.graph)
        self._fixed = {value: recording.examples[value] for value in recording.fixed}
        self._reads = Reads(recording.reads)
        recording.examples = Found()

    def inputs_for(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Found | None:
        """The tensors to run on, or None if the recording does not hold for this call."""
        recording, found = self.recording, Found(self._fixed)
        if self._settings != _settings() or not recording.arguments.matches((args, kwargs), found):
            return None
        if not self._reads.hold(found):
            return None
        if not all(
            pattern.matches(found[value], found) for value, pattern in recording.fixed.items()
        ):
            return None
        if recording.writes and len({*found.values()}) < len(found):
            return None  # One tensor now has two of the graph's names.
        if devices.gpu_is_started() and self._has_moved(found):
            return None
        return None if recording.graph.guards and self._broken_guard(found) else found

    def _has_moved(self, found: Found) -> bool:
        try:
            return (
                device_of_call([found[value] for value in self._read]) is not self.recording.device
            )
        except ValueError:
            return True

    def _broken_guard(self, found: Found) -> str | None:
        graph = self.recording.graph
        try:
            bind_inputs(graph, [found[value] for value in graph.inputs], {})
        except ValueError as error:
            return f"the sizes changed ({error})"
        return None

    def difference(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[str, bool]:
        """Why the recording does not hold, and whether only the arguments are to blame."""
        recording, found = self.recording, Found(self._fixed)
        is_same_call = recording.arguments.matches((args, kwargs), found)
        for place, pattern in recording.reads.items():
            if not pattern.matches(place.get(), found):
                return f"{place} {pattern.difference(place.get())}", False
        if not is_same_call:
            text = recording.arguments.difference((args, kwargs))
            # The text starts with the half of `(args, kwargs)` that differs, if just one does.
            if text.startswith("["):
                return "argument " + text.partition(" ")[2], True
            return "two arguments are no longer one tensor", True
        if self._settings != _settings():
            return "auto_cast, the grad mode or the default dtype changed", True
        if all(value in found for value in self._read) and self._has_moved(found):
            return "a tensor is on another device", True
        return self._broken_guard(found) or "a captured tensor changed its type", True

    def _check_memory(self, found: Found) -> None:
        """The graph takes each tensor that it writes for one with no other name."""
        if not self.recording.writes:
            return
        memories = Counter(id(tensor._storage or tensor) for tensor in found.values())
        for write in self.recording.writes:
            target = found[write.target]
            if memories[id(target._storage or target)] > 1:
                problem = "it writes to a tensor that shares memory with another input"
            elif write.assumes_row_major and target._alias and not target.is_contiguous():
                problem = "it both reshapes and writes to an input that is a strided view"
            else:
                continue
            raise cannot_convert(problem, "Pass it a clone() of that tensor")

    def run(self, found: Found) -> Any:
        self._check_memory(found)
        recording = self.recording
        for value, stop in recording.stop_gradients.items():
            if not stop:
                found[value].stop_gradient = False
        for write in recording.writes:
            target = found[write.target]
            if write.changes_history:
                mutation.check_not_leaf("to_static", current_mode(), target, True)
            storage_of(target).track_savers()
        # The function may have enabled gradients for itself.
        with recording_as(current_mode().recording or recording.has_gradients):
            outputs = self.program([found[value] for value in recording.graph.inputs])
            _write_back(recording.writes, outputs, found)
            for input_, stop in recording.stop_gradients.items():
                found[input_].stop_gradient = stop
            tensors = [_make(leaving, outputs, found) for leaving in recording.leaving]
        stores, recording.first_stores = recording.first_stores or recording.stores, []
        for place, template in stores:
            place.set(_fill(template, tensors, found))
        return _fill(recording.result, tensors, found)


def _write_back(writes: Sequence[Write], outputs: Sequence[Tensor], found: Found) -> None:
    targets, values = [], []
    for write in writes:
        target, written = found[write.target], outputs[write.output]
        if not target._data.ndim:  # It may be on the host, whatever the graph's device.
            written = transferred("to_static", written, devices.device_of(target._data))
        storage_of(target).release_savers()
        if write.changes_history:
            mutation.write("to_static", target, written)
        else:
            targets.append(target)
            values.append(written)
    mutation.overwrite_each("to_static", targets, values)


def _make(leaving: Leaving, outputs: Sequence[Tensor], found: Found) -> Any:
    tensor = outputs[leaving.source] if isinstance(leaving.source, int) else found[leaving.source]
    if leaving.is_detached:
        tensor = views.detach(tensor)
    path = leaving.path
    if leaving.path_sizes is not None:
        sizes = iter(outputs[leaving.path_sizes].tolist())
        path = map_sizes(lambda _: next(sizes), path)
    for step in path:
        view = reshaped if step.op == "reshape" else OPS[step.op].forward
        tensor = view(tensor, *step.attributes)
    return tensor.item() if leaving.is_number else tensor


def _fill(template: Any, tensors: Sequence[Any], found: Found) -> Any:
    def put_in(leaf: Any) -> Any:
        if isinstance(leaf, Slot):
            return tensors[leaf.index]
        if isinstance(leaf, Kept):
            return found.containers[leaf.pattern]
        return copy.copy(leaf.value) if isinstance(leaf, Fresh) else leaf

    return map_leaves(put_in, template, lambda value: isinstance(value, Kept | Fresh))
