"""What a PyLayer's forward leaves for its backward.

Forward runs unrecorded, so the graph knows only its inputs and outputs. Any other tensor that
backward uses is right for a first derivative, but would pass for a constant in a second one.
Those are given a node that raises if a gradient ever reaches it.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeAlias
from weakref import ref

from oarlock.autograd.nesting import map_nested, tensors_in
from oarlock.core.junction import Junction
from oarlock.core.mode import Mode
from oarlock.core.node import Edges, Gradients, Leaf, Node
from oarlock.core.saved import save
from oarlock.core.tensor import Tensor
from oarlock.core.views import with_edge
from oarlock.foundation.dtypes import INEXACT
from oarlock.foundation.errors import unsupported, wrong_type

__all__ = ["PyLayerContext"]

# An output's position; "known" for an input or a constant; or else "intermediate".
Origin: TypeAlias = int | Literal["known", "intermediate"]


class PyLayerContext:
    """The `ctx` of one PyLayer call. Forward may also set attributes of its own on it."""

    _saved: tuple[Any, ...] = ()
    _not_inplace: tuple[Tensor, ...] = ()
    _non_differentiable: tuple[Tensor, ...] = ()
    _materializes_grads = True
    # None until a recorded forward has ended.
    _provenance: Provenance | None = None

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep tensors for backward, which fails if one is overwritten after forward returns."""
        self._saved = tensors

    def saved_tensor(self) -> tuple[Any, ...]:
        """The arguments of `save_for_backward`."""
        if self._provenance is None:
            return self._saved
        name = self._provenance.name
        restored: tuple[Any, ...] = map_nested(lambda kept: kept.restore(name), self._saved, _Kept)
        return restored

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Declare that returning these inputs does not replace them: the caller gets copies."""
        self._not_inplace = _tensors("mark_not_inplace", args)

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Declare that these outputs, or saved intermediate results, need no gradient."""
        self._non_differentiable = _tensors("mark_non_differentiable", args)

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether backward gets zeros, the default, or None for an unused output."""
        self._materializes_grads = bool(value)

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """Gradients always arrive in the dtype of their output, so `flag` must be true."""
        if not flag:
            raise unsupported("set_grad_in_dtype_consistent", "a gradient in another dtype")


def _tensors(op: str, values: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    for value in values:
        if not isinstance(value, Tensor):
            raise wrong_type(op, "Tensors", type(value).__name__)
    return values


class Unrecorded(Node):
    """Stands for a dependence on `edges` that nothing recorded."""

    __slots__ = ("reason",)
    name = "unrecorded"

    def __init__(self, edges: Edges, like: Tensor, reason: str) -> None:
        super().__init__(edges, like._data.shape, like._data.dtype)
        self.reason = reason

    def backward(self, grad: Tensor, edges: Edges) -> Gradients:
        raise RuntimeError(self.reason)


class _Kept:
    """One tensor from `save_for_backward`."""

    __slots__ = ("saved", "origin", "leaf")

    def __init__(self, tensor: Tensor, origin: Origin, mode: Mode) -> None:
        self.saved = save(tensor, mode)
        self.origin = origin
        self.leaf = tensor if isinstance(tensor._edge, Leaf) else None

    def restore(self, saver: str) -> Tensor:
        tensor, leaf = self.saved.restore(saver), self.leaf
        # Programs read attributes of saved parameters, so they get the very object if they can.
        if leaf is not None and leaf._data is tensor._data and leaf._edge is tensor._edge:
            return leaf
        return tensor


class Provenance:
    """Tells a call's inputs, outputs and intermediate results apart. It holds none of them."""

    def __init__(self, name: str, origins: Iterable[tuple[Tensor, Origin]]) -> None:
        self.name = name
        self._origins = [(ref(tensor), origin) for tensor, origin in origins]

    def origin_of(self, tensor: Tensor) -> Origin:
        for reference, origin in self._origins:
            if reference() is tensor:
                return origin
        return "intermediate" if tensor._data.dtype in INEXACT else "known"


def seal(ctx: PyLayerContext, provenance: Provenance, mode: Mode) -> None:
    """End the forward: from here on, the saved tensors must not change."""
    ctx._saved = map_nested(lambda x: _Kept(x, provenance.origin_of(x), mode), ctx._saved)
    ctx._not_inplace = ctx._non_differentiable = ()
    ctx._provenance = provenance


def replace_tensors(ctx: PyLayerContext, replace: Callable[[Tensor], Tensor]) -> None:
    """Apply `replace` to the tensors in the attributes of `ctx`."""
    for name, value in list(vars(ctx).items()):
        if tensors_in(value):
            setattr(ctx, name, map_nested(replace, value))


def connect(ctx: PyLayerContext, node: Junction) -> tuple[PyLayerContext, bool]:
    """A context for a backward that is itself recorded, with each tensor in its true place.

    Also tells whether that was possible: not for a tensor from some other graph.
    """
    provenance = ctx._provenance
    assert provenance is not None
    reason = (
        f"{node.name}: a second derivative needs to know how forward computed a tensor that it "
        "left in ctx. Save inputs or outputs and compute it from those in backward, or pass it to "
        "ctx.mark_non_differentiable if it is a constant."
    )
    is_complete = True

    def place(tensor: Tensor, origin: Origin) -> Tensor:
        nonlocal is_complete
        if origin == "known":
            return tensor
        if tensor._edge is not None:
            is_complete = False
            return tensor
        if origin == "intermediate":
            return with_edge(tensor, Unrecorded(node.edges, tensor, reason))
        return with_edge(tensor, node.port(origin, tensor._data.shape, tensor._data.dtype))

    connected = copy.copy(ctx)
    replace_tensors(connected, lambda tensor: place(tensor, provenance.origin_of(tensor)))
    connected._saved = map_nested(
        lambda k: place(k.restore(node.name), k.origin), ctx._saved, _Kept
    )
    connected._provenance = None
    return connected, is_complete
