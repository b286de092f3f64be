"""Tracing one call of a function: its graph, and how that connects to the world outside."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

from oarlock.backends import devices
from oarlock.backends.devices import Device
from oarlock.core import views
from oarlock.core.autocast import autocasting, current_policy
from oarlock.core.graph import Graph, Value, map_sizes
from oarlock.core.mode import Mode, current_mode, recording_as, set_mode
from oarlock.core.node import Leaf
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation import random, settings
from oarlock.foundation.dims import Symbolic
from oarlock.foundation.dtypes import INT64
from oarlock.foundation.probes import Activity, probed
from oarlock.jit.calling import callee
from oarlock.jit.diagnosing import explained, has_leaked
from oarlock.jit.errors import ConversionError, cannot_convert
from oarlock.jit.locking import TRACE_LOCK
from oarlock.jit.merging import Run
from oarlock.jit.outsiders import Outsider
from oarlock.jit.overhearing import overhearing
from oarlock.jit.patterns import Found, Pattern, TensorLike, inputs_in
from oarlock.jit.places import End, Place
from oarlock.jit.session import Session
from oarlock.jit.snapshots import CHANGEABLE
from oarlock.jit.templates import Slot, map_leaves
from oarlock.jit.traced_numbers import Number, dtype_of, is_number
from oarlock.nn.layer import Layer
from oarlock.ops import memory


class Kept(NamedTuple):
    """In a template: a container from outside, which is not to be rebuilt."""

    pattern: Pattern


class Fresh(NamedTuple):
    """In a template: a changeable value that the function made, and each call needs a copy of."""

    value: Any


class Leaving(NamedTuple):
    """A tensor that the function returns or stores."""

    # An input of the graph, or the position of an output.
    source: Value | int
    path: views.Path = ()
    is_detached: bool = False
    is_number: bool = False
    # The position of the output that lists the symbolic sizes in `path`, if it has any.
    path_sizes: int | None = None


class Write(NamedTuple):
    target: Value
    output: int
    changes_history: bool
    # The trace chose between a view and a copy of the target, as for a row-major tensor.
    assumes_row_major: bool


@dataclass
class Recording:
    graph: Graph = field(default_factory=Graph)
    # What the arguments, and each place that the function read, must be like.
    arguments: Pattern = field(default_factory=Pattern)
    reads: dict[Place, Pattern] = field(default_factory=dict)
    # The tensors that the inputs stood for in the traced call; `fixed` are those with no pattern.
    examples: Found = field(default_factory=Found)
    fixed: dict[Value, Pattern] = field(default_factory=dict)
    # The slots of the templates in `result` and `stores` count in `leaving`.
    leaving: list[Leaving] = field(default_factory=list)
    result: Any = None
    stores: list[tuple[Place, Any]] = field(default_factory=list)
    # Plain values that go into a log are stored by the traced call alone.
    first_stores: list[tuple[Place, Any]] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    stop_gradients: dict[Value, bool] = field(default_factory=dict)
    has_gradients: bool = False
    # The one that was current in the trace.
    device: Device = field(default_factory=devices.current)


def record(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    dynamic_axes: Mapping[int, Sequence[int]],
    *,
    for_saving: bool = False,
    branches_on_sizes: bool = False,
) -> Recording:
    """Trace a call. Whether or not that works, tensors and random state are left as they were."""
    with TRACE_LOCK.alone():
        session = Session(for_saving, branches_on_sizes)
        recorder = _Recorder(session, function, keeps_aliases=not for_saving)
        try:
            with _borrowing(session, recorder.place, for_saving):
                recorder.run(args, kwargs, dynamic_axes)
        except BaseException as error:
            session.watch.undo_unseen_changes()
            if not isinstance(error, Exception):
                raise
            cause = None if isinstance(error, ConversionError) else error
            raise explained(error, session, recorder.place) from cause
        try:
            return recorder.finish()
        except BaseException:
            session.watch.undo_unseen_changes()
            raise


@contextmanager
def _borrowing(session: Session, place: str, records_gradients: bool) -> Iterator[None]:
    """Send ops to `session`, and afterwards put back all that it saw being changed."""
    mode, random_state = current_mode(), random.get_state()
    set_mode(Mode(mode.recording or records_gradients, session))
    try:
        with autocasting(current_policy()):
            yield
        if random.get_state() != random_state:
            raise cannot_convert("it sets the random state", "Do that outside it", place)
    finally:
        set_mode(mode)
        random.set_state(random_state)
        for outsider in session.outsiders:
            outsider.restore()
        session.watch.undo()


def place_of(function: Any) -> str:
    """Where a function is defined."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return repr(function) if code is None else f"{code.co_filename}:{code.co_firstlineno}"


class _Recorder:
    def __init__(self, session: Session, function: Callable[..., Any], keeps_aliases: bool) -> None:
        self.session = session
        self.function = function
        self.place = place_of(function)
        self.keeps_aliases = keeps_aliases
        self.recording = Recording(session.root)

    def refusal(self, problem: str, remedy: str) -> ConversionError:
        return cannot_convert(problem, remedy, self.place)

    @probed(Activity.COMPILING, "trace a function")
    def run(
        self,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        dynamic_axes: Mapping[int, Sequence[int]],
    ) -> None:
        session, recording = self.session, self.recording
        recording.arguments = session.watch.describe((tuple(args), dict(kwargs)), dynamic_axes)
        session.watch.describe(getattr(self.function, "__self__", self.function))
        with overhearing(session.watch):
            result = callee(self.function)(*args, **kwargs)
        session.check_ending()
        with recording_as(True):
            self._record_leaving(result)
            for outsider in list(session.outsiders):
                self._record_changes(outsider)

    def _record_leaving(self, result: Any) -> None:
        watch, recording = self.session.watch, self.recording
        leaving: dict[int, tuple[int, Any]] = {}

        def take_out(value: Any) -> Any:
            if isinstance(value, Run):
                raise self.refusal(
                    "a list that a loop on tensors built leaves it", "Stack the list first"
                )
            if isinstance(value, Tensor) or (isinstance(value, Symbolic) and self.keeps_aliases):
                return Slot(leaving.setdefault(id(value), (len(leaving), value))[0])
            if is_kept(value):
                recording.examples.containers[pattern := watch.hand_on(value)] = value
                return Kept(pattern)
            if not self.keeps_aliases or watch.is_outside(value) or isinstance(value, Layer):
                return value
            if watch.is_made_inside(value) or isinstance(value, SimpleNamespace):
                raise self.refusal(
                    f"a {type(value).__name__} that it makes outlives the call",
                    "Use a dataclass, a dict or a tuple",
                )
            return Fresh(value) if isinstance(value, CHANGEABLE) else value

        def is_kept(value: Any) -> bool:
            return self.keeps_aliases and watch.is_covered(value) and not isinstance(value, tuple)

        recording.result = map_leaves(take_out, result, is_kept)
        recording.first_stores = [
            (place, map_leaves(take_out, value, is_kept)) for place, _, value in watch.stores
        ]
        values = [value for _, value in leaving.values()]
        for value in values:
            if isinstance(value, Tensor):
                self.session.adopt(value)
        anchors = self._anchors(
            [value for value in values if isinstance(value, Tensor) and not is_number(value)]
        )
        recording.leaving = [self._leaving(value, anchors) for value in values]

    def _anchors(self, tensors: list[Tensor]) -> dict[int, tuple[Tensor, Value | int]]:
        """For each family that several tensors leave in, the one that the others are views of."""
        if not self.keeps_aliases:
            return {}
        living = ((each.tensor(), each) for each in self.session.outsiders)
        anchors: dict[int, tuple[Tensor, Value | int]] = {
            id(outsider.family): (tensor, outsider.value)
            for tensor, outsider in living
            if tensor is not None
        }
        groups: dict[int, list[Tensor]] = {}
        for tensor in tensors:
            groups.setdefault(id(views.alias_of(tensor).family), []).append(tensor)
        for key, group in groups.items():
            if key not in anchors and len(group) > 1:
                bases = (views.base_of(tensor) for tensor in group if tensor._edge is not None)
                whole = wrap(views.alias_of(group[0]).family.root)
                anchor = next((base for base in bases if not views.path_to(base)), whole)
                anchors[key] = anchor, self._output(anchor)
        return anchors

    def _leaving(
        self, value: Tensor | Symbolic, anchors: dict[int, tuple[Tensor, Value | int]]
    ) -> Leaving:
        if isinstance(value, Symbolic):
            number = memory.full((), cast(float, value), dtype_of(value))
            return Leaving(self._output(number), is_number=True)
        if isinstance(value, Number):
            return Leaving(self._output(value), is_number=self.keeps_aliases)
        if isinstance(value._edge, Leaf) and Outsider.of(value) is None:
            raise self.refusal(
                "a leaf tensor that it makes needs a gradient outside it",
                "Make the tensor outside it",
            )
        if Outsider.of(value) is None and (names := [n for n in vars(value) if n[0] != "_"]):
            raise self.refusal(
                f"it sets .{names[0]} on a tensor that leaves it", "Do that outside it"
            )
        anchor, source = anchors.get(id(views.alias_of(value).family), (None, 0))
        if anchor is None or (value._edge is not None and views.base_of(value) is not anchor):
            return Leaving(self._output(value))
        self.recording.has_gradients |= value._edge is not None
        path, sizes = views.path_to(value), list[Any]()
        map_sizes(sizes.append, path)
        listing = self._output(memory.listed((*sizes,), (len(sizes),), INT64)) if sizes else None
        is_detached = value is not anchor and value._edge is None
        return Leaving(source, path, is_detached, path_sizes=listing)

    def _output(self, tensor: Tensor) -> int:
        self.session.root.outputs.append(self.session.value_of(tensor))
        self.recording.has_gradients |= tensor._edge is not None
        return len(self.session.root.outputs) - 1

    def _record_changes(self, outsider: Outsider) -> None:
        tensor = outsider.tensor()
        if tensor is None:
            return
        alias = views.alias_of(tensor)
        if alias.family is not outsider.family or alias.route is not None or tensor._leaf is None:
            raise self.refusal(
                "it changes the shape or the memory of a tensor from outside",
                "Assign a new tensor instead",
            )
        edge = tensor._edge or tensor._cut_edge
        changes_history = edge is not outsider.first_edge and edge is not outsider.node
        if tensor._data is not outsider.value or changes_history:
            self.recording.writes.append(
                Write(
                    outsider.value,
                    self._output(tensor),
                    changes_history,
                    outsider.family.strides_mattered,
                )
            )
        if tensor._cut_edge is not None or (
            outsider.first_edge is None and edge is outsider.node is not None
        ):
            self.recording.stop_gradients[outsider.value] = tensor.stop_gradient

    def finish(self) -> Recording:
        """Sort outsiders into inputs and constants, now that the trace's own tensors are gone."""
        session, recording, graph = self.session, self.recording, self.session.root
        recording.reads = session.watch.reads
        outsiders = session.close()
        if has_leaked(session):
            raise self.refusal(
                "it leaves a tensor in an object that outlives the call",
                "Return the tensor, or assign it to an attribute, a list or a dict",
            )
        matched = inputs_in([recording.arguments, *recording.reads.values()])
        used = {
            *graph.outputs,
            *(value for step in graph.instructions for value in step.operands),
            *(leaving.source for leaving in recording.leaving),
            *(write.target for write in recording.writes),
            *recording.stop_gradients,
        }
        for outsider in outsiders:
            if (tensor := outsider.tensor()) is None:
                graph.constants[outsider.value] = devices.on_host(outsider.data).copy()
            elif outsider.value in matched or outsider.value in used or outsider.pattern is None:
                graph.inputs.append(outsider.value)
                recording.examples[outsider.value] = tensor
                if outsider.value not in matched:
                    recording.fixed[outsider.value] = outsider.pattern or TensorLike(
                        outsider.value, tensor.stop_gradient
                    )
        self._keep_constants_fresh(outsiders)
        graph.verify()
        settings.debug("graph", graph)
        recording.stores = [
            (place, template)
            for place, template in recording.first_stores
            if not (isinstance(place, End) and session.watch.is_log(place.holder))
            or _has_slot(template)
        ]
        return recording

    def _keep_constants_fresh(self, outsiders: list[Outsider]) -> None:
        """A tensor that the function made from data is no input, though it looked like one."""
        recording, graph = self.recording, self.recording.graph
        written = {write.target: write.output for write in recording.writes}
        storages = Counter(id(each.storage) for each in outsiders if each.storage is not None)
        for outsider in outsiders:
            if (
                outsider.value in graph.constants
                and outsider.was_written
                and storages[id(outsider.storage)] > 1
            ):
                raise self.refusal(
                    "it writes to one of two tensors that share memory", "Write to a clone() of it"
                )
        recording.writes = [
            write for write in recording.writes if write.target not in graph.constants
        ]
        positions: dict[Value, int] = {}
        for index, leaving in enumerate(recording.leaving):
            if isinstance(source := leaving.source, Value) and source in graph.constants:
                if source not in positions:
                    positions[source] = written.get(source, len(graph.outputs))
                    graph.outputs += [] if source in written else [source]
                recording.leaving[index] = leaving._replace(source=positions[source])
        for value in graph.constants.keys() & recording.stop_gradients.keys():
            del recording.stop_gradients[value]


def _has_slot(template: Any) -> bool:
    leaves: list[Any] = []
    map_leaves(leaves.append, template)
    return any(isinstance(leaf, Slot) for leaf in leaves)
