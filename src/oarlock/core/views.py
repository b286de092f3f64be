"""Tensors that share memory.

Whether an op's result aliases its input follows *logical* strides: every fresh tensor counts as
row-major, as in Paddle. The memory itself may be in any order, such as channels-last, or be a
broadcast. When it cannot express a view, it is laid out again and all its tensors move with it.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from oarlock.backends.devices import is_array
from oarlock.core.node import Node
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.weak import WeakBag
from oarlock.foundation.dims import Shape

if TYPE_CHECKING:
    from oarlock.core.op import Op

# Taking a view only reads, as far as the program knows, so threads may do it at once.
_layout_lock = threading.RLock()


class Step(NamedTuple):
    """One view op and its attributes."""

    op: str
    attributes: tuple[Any, ...]


Path: TypeAlias = tuple[Step, ...]


class _Route:
    """A path as a linked list, so that a long chain of views costs no more than its length."""

    __slots__ = ("parent", "op", "attributes", "input_shape", "strides")

    def __init__(
        self, parent: _Route | None, op: Op, attributes: tuple[Any, ...], input_shape: Shape
    ) -> None:
        self.parent = parent
        self.op = op
        self.attributes = attributes
        self.input_shape = input_shape
        self.strides: Shape | None = None


class Family(WeakBag[Tensor]):
    """The living tensors over one block of memory, `root`."""

    __slots__ = ("root", "was_laid_out", "strides_mattered")
    root: Any
    was_laid_out: bool
    # Whether anything has gone by logical strides, which a trace only assumes for its inputs.
    strides_mattered: bool

    def lay_out_again(self) -> None:
        """Move to writable, row-major memory, in which every logical view exists."""
        with _layout_lock:
            if not self.was_laid_out:
                self.was_laid_out = True
                try:
                    self.move_to(OPS["contiguous"].launch(self.root))
                except BaseException:
                    self.was_laid_out = False
                    raise

    def move_to(self, root: Any) -> None:
        """Point every member into `root`, which has the shape of the present one."""
        self.root = root
        try:
            for member in self.living():
                member._data = follow(path_to(member), root)
        except ValueError:
            if root.flags.c_contiguous:
                raise
            self.move_to(OPS["contiguous"].launch(root))


def new_family(root: Any) -> Family:
    family = Family()
    family.root = root
    family.was_laid_out = family.strides_mattered = False
    return family


class Alias:
    """A tensor's place in its family."""

    __slots__ = ("family", "route", "base", "follows_base")

    def __init__(
        self, family: Family, route: _Route | None, base: Tensor | None, follows_base: bool
    ) -> None:
        self.family = family
        self.route = route
        # The tensor whose gradient a write to this one concerns; None if it is its own base.
        self.base = base
        # False for a view that `no_grad` or `stop_gradient` cut off. It then acts like a `detach`.
        self.follows_base = follows_base


def alias_of(tensor: Tensor) -> Alias:
    """The tensor's alias record; a tensor without one founds a family."""
    if tensor._alias is None:
        alias = Alias(new_family(tensor._data), None, None, True)
        alias.family.include(tensor)
        storage_of(tensor)
        if tensor._alias is None:  # Another thread may have run during the calls.
            tensor._alias = alias
    return tensor._alias


def base_of(tensor: Tensor) -> Tensor:
    """The tensor whose gradient a write to `tensor` changes, which may be `tensor` itself."""
    while (alias := tensor._alias) is not None and alias.base is not None and alias.follows_base:
        tensor = alias.base
    return tensor


def join(tensor: Tensor, alias: Alias, relative: Tensor) -> None:
    """Put `tensor` in the family of `relative`."""
    tensor._alias = alias
    tensor._storage = storage_of(relative)
    alias.family.include(tensor)


def view_data(op: Op, x: Tensor, attributes: tuple[Any, ...]) -> Any:
    """The array of a view op's result."""
    try:
        return op.launch(x._data, *attributes)
    except ValueError:
        alias_of(x).family.lay_out_again()
        return op.launch(x._data, *attributes)


def link_view(
    view: Tensor, x: Tensor, op: Op, attributes: tuple[Any, ...], recording: bool
) -> None:
    """Note that `view` is `op` applied to `x`."""
    source = x._alias or alias_of(x)
    route = _Route(source.route, op, attributes, x._data.shape)
    base = source.base if source.base is not None and source.follows_base else x
    # This repeats `join`, since calls are most of the cost of a view.
    view._alias = Alias(source.family, route, base, recording or x._edge is None)
    view._storage = x._storage or storage_of(x)
    source.family.include(view)
    if source.family.was_laid_out and is_array(view._data):
        with _layout_lock:  # Another thread may have moved the family since the kernel ran.
            view._data = op.launch(x._data, *attributes)


def detach(x: Tensor) -> Tensor:
    """A tensor over the same memory, outside the graph."""
    source = alias_of(x)
    detached = wrap(x._data)
    join(detached, Alias(source.family, source.route, None, True), x)
    if source.family.was_laid_out:
        with _layout_lock:
            detached._data = x._data
    return detached


def with_edge(x: Tensor, edge: Node | None) -> Tensor:
    """A tensor over the same memory, at another place in the graph."""
    twin = detach(x)
    twin._edge = edge
    return twin


def path_to(tensor: Tensor, start: Tensor | None = None) -> Path:
    """The view ops that lead to `tensor` from its ancestor `start`, or from the family's root."""
    route = alias_of(tensor).route
    end = None if start is None else alias_of(start).route
    steps = []
    while route is not None and route is not end:
        steps.append(Step(route.op.name, route.attributes))
        route = route.parent
    return tuple(reversed(steps))


def follow(path: Path, array: Any) -> Any:
    """Apply a path to a row-major array."""
    for step in path:
        array = OPS[step.op].launch(array, *step.attributes)
    return array


def counts_as_row_major(tensor: Tensor) -> bool:
    """Whether the tensor is no view, which is far quicker to find than its `logical_strides`."""
    if (alias := tensor._alias) is None:
        return True
    alias.family.strides_mattered = True
    return alias.route is None


def logical_strides(tensor: Tensor) -> Shape:
    """The strides, in elements, that the tensor would have if its root were row-major."""
    route = None
    if tensor._alias is not None:
        route, tensor._alias.family.strides_mattered = tensor._alias.route, True
    unknown = []
    while route is not None and route.strides is None:
        unknown.append(route)
        route = route.parent
    if route is not None and route.strides is not None:
        strides = route.strides
    else:
        strides = row_major_strides(unknown[-1].input_shape if unknown else tensor._data.shape)
    for route in reversed(unknown):
        assert route.op.view_strides is not None
        strides = route.op.view_strides(route.input_shape, strides, *route.attributes)
        route.strides = strides
    return strides


def row_major_strides(shape: Shape) -> Shape:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)
