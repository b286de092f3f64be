"""Running a function a second time on the tensors as its first run found them.

A function reads more than its arguments: weights, buffers, whatever it closes over. An
interceptor notices each block of memory from outside when the function first touches it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from weakref import WeakSet, ref

from oarlock.backends.devices import is_array
from oarlock.core import views
from oarlock.core.mode import Interceptor, Mode
from oarlock.core.op import Op
from oarlock.core.saved import Saved
from oarlock.core.storage import Storage
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.ops.memory import clone

# Everything about a tensor that a write can change.
_FIELDS = ("_data", "_edge", "_storage", "_alias", "_cut_edge", "_leaf", "_unshared_writes")


class _Member(NamedTuple):
    tensor: ref[Tensor]
    data: Any
    edge: Any
    route: Any
    base: Tensor | None
    follows_base: bool


class _Snapshot:
    """One block of memory and the tensors over it, at one moment. It copies only when it must."""

    def __init__(self, name: str, tensor: Tensor) -> None:
        family = views.alias_of(tensor).family
        root = wrap(family.root)
        root._storage = self.storage = storage_of(tensor)
        self.name = name
        self.memory = Saved(root)
        self.is_written = False
        self.members = []
        for member in family.living():
            alias = views.alias_of(member)
            place = alias.route, alias.base, alias.follows_base
            self.members.append(_Member(ref(member), member._data, member._edge, *place))

    def living(self) -> list[tuple[Tensor, _Member]]:
        return [(x, member) for member in self.members if (x := member.tensor()) is not None]

    @contextmanager
    def reinstated(self) -> Iterator[None]:
        """In the block the tensors are as they were. Writes to them do not outlast it."""
        living = self.living()
        root = self.memory.restore(self.name) if living else None
        if root is None or (
            self.memory.storage is self.storage
            and all(x._data is was.data and x._edge is was.edge for x, was in living)
        ):
            yield
            return
        if self.is_written:
            root = clone(root)
        family = views.alias_of(root).family
        present = [(x, [getattr(x, field) for field in _FIELDS]) for x, _ in living]
        try:
            for x, was in living:
                views.join(x, views.Alias(family, was.route, was.base, was.follows_base), root)
                x._edge, x._cut_edge = was.edge, None
            if is_array(root._data):
                family.move_to(root._data)
            else:
                for x, was in living:
                    x._data = was.data
            yield
        finally:
            for x, values in present:
                family.exclude(x)
                for field, value in zip(_FIELDS, values, strict=True):
                    setattr(x, field, value)


class Surroundings(Interceptor):
    """The tensors from outside that the intercepted ops read or write."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._made_inside: WeakSet[Storage] = WeakSet()
        self._snapshots: dict[Storage, _Snapshot] = {}
        self._is_open = True

    def __call__(self, op: Op, mode: Mode, arguments: tuple[Any, ...]) -> Any:
        if not self._is_open:
            return self.proceed(op, mode, arguments)
        op.map_inputs(self.notice, arguments)
        result = self.proceed(op, mode, arguments)
        if op.view_strides is None:
            self._made_inside.update(storage_of(x) for x in op.as_tuple(result) if x is not None)
        return result

    def before_write(self, target: Tensor, source: Tensor | None) -> None:
        if self._is_open:
            if source is not None:
                self.notice(source)
            snapshot = self.notice(target)
            if snapshot is not None and not snapshot.is_written:
                snapshot.is_written = True
                snapshot.memory.take_copy({})
        super().before_write(target, source)

    def notice(self, tensor: Tensor) -> _Snapshot | None:
        """The snapshot of `tensor`, taken now if this is the first sight of it."""
        storage = storage_of(tensor)
        if storage in self._made_inside:
            return None
        if storage not in self._snapshots:
            self._snapshots[storage] = _Snapshot(self._name, tensor)
        return self._snapshots[storage]

    def close(self) -> None:
        """End the first run, and let go of memory that the second cannot reach."""
        self._is_open = False
        self._made_inside.clear()
        self._snapshots = {key: kept for key, kept in self._snapshots.items() if kept.living()}

    @contextmanager
    def reinstated(self) -> Iterator[None]:
        """In the block, every outside tensor is as the first run found it."""
        with ExitStack() as stack:
            for snapshot in self._snapshots.values():
                stack.enter_context(snapshot.reinstated())
            yield
