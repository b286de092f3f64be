"""The members of Tensor that concern gradients."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from weakref import ref

from oarlock.autograd import passes
from oarlock.autograd.arguments import check_gradient
from oarlock.core import accumulation, mutation, rebinding, views
from oarlock.core.known_values import require_eager
from oarlock.core.node import Leaf, Node
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside
from oarlock.foundation.dtypes import INEXACT
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops.memory import cast
from oarlock.tensor.binding import attach, method

__all__: list[str] = []

_hook_numbers = itertools.count()
# The number of the hook that `retain_grads` adds.
_RETAINER = -1


@dataclass(frozen=True, repr=False)
class GradNode:
    """A read-only look at one node of the autograd graph."""

    _node: Node

    def name(self) -> str:
        """The op that the node differentiates."""
        return self._node.name

    @property
    def next_functions(self) -> list[GradNode]:
        """The nodes that this one passes gradients to."""
        return [GradNode(edge) for edge in self._node.edges if edge is not None]

    def __repr__(self) -> str:
        return repr(self._node)


class HookHandle:
    """What `register_hook` returns."""

    def __init__(self, node: Node, number: int) -> None:
        self._node = ref(node)
        self._number = number

    def remove(self) -> bool:
        """Remove the hook, and tell whether it was still there."""
        node = self._node()
        return node is not None and node.watch().hooks.pop(self._number, None) is not None


@method
def backward(
    self: Tensor,
    grad_tensor: Tensor | None = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | os.PathLike[str] | None = None,
) -> None:
    """Add this tensor's gradient, weighted by `grad_tensor` or by ones, to each leaf's `.grad`."""
    passes.backward(
        self, [grad_tensor], retain_graph, dump_backward_graph_path=dump_backward_graph_path
    )


def _get_grad(self: Tensor) -> Tensor | None:
    """The accumulated gradient itself, not a copy. A non-leaf has one after `retain_grads`."""
    return None if self._leaf is None else accumulation.read_gradient(self._leaf)


def _set_grad(self: Tensor, grad: Tensor | None) -> None:
    if grad is not None:
        check_gradient("grad", "the gradient", grad, self._data.shape)
        if self._leaf is None:
            dtype = self._data.dtype
            if not self.is_leaf or dtype not in INEXACT:
                got = f"a {'leaf' if self.is_leaf else 'computed'} tensor of {dtype}"
                raise invalid("grad", "a floating leaf tensor to hold a gradient", got)
            self._leaf = Leaf(self._data.shape, dtype)
        _keep_copy(self._leaf, beside("grad", grad, self))
    elif self._leaf is not None:
        accumulation.replace_gradient(self._leaf, None)


def _keep_copy(leaf: Leaf, grad: Tensor) -> None:
    accumulation.replace_gradient(leaf, cast(views.detach(grad), leaf.dtype))


@method
def gradient(self: Tensor) -> Any:
    """A NumPy copy of `.grad`, or None."""
    grad: Any = _get_grad(self)
    return None if grad is None else grad.numpy()


@method
def clear_gradient(self: Tensor, set_to_zero: bool = True) -> None:
    """Fill an existing `.grad` with zeros, or make it None."""
    if not set_to_zero:
        _set_grad(self, None)
    elif self._leaf is not None:
        accumulation.zero_gradient(self._leaf)


@method
def retain_grads(self: Tensor) -> None:
    """Make `.grad` the gradient from the latest pass, although this tensor is not a leaf."""
    require_eager("retain_grads", "Take that gradient with paddle.grad")
    edge = self._edge
    if edge is not None and not isinstance(edge, Leaf) and _RETAINER not in edge.watch().hooks:
        self._leaf = Leaf(edge.shape, edge.dtype)
        edge.watch().hooks[_RETAINER] = functools.partial(_keep_copy, self._leaf)


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Call `hook` with this tensor's gradient in each pass. A returned Tensor replaces it."""
    require_eager("register_hook", "Use a PyLayer, or register the hook outside it")
    if self._edge is None:
        raise RuntimeError("register_hook: needs a floating tensor with stop_gradient=False")
    if not callable(hook):
        raise wrong_type("register_hook", "a function", type(hook).__name__)
    number = next(_hook_numbers)
    self._edge.watch().hooks[number] = hook
    return HookHandle(self._edge, number)


@method
def detach(self: Tensor) -> Tensor:
    """A tensor over the same memory, outside the graph."""
    return views.detach(self)


@method
def detach_(self: Tensor) -> Tensor:
    """Take this tensor out of the graph for good, and drop its `.grad`."""
    rebinding.leave_graph(self)
    return self


@method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `stop_gradient` to the opposite of `requires_grad`."""
    _set_requires_grad(self, requires_grad)
    return self


def _get_requires_grad(self: Tensor) -> bool:
    """The opposite of `stop_gradient`."""
    return not self.stop_gradient


def _set_requires_grad(self: Tensor, requires_grad: bool) -> None:
    if requires_grad not in (True, False):
        raise wrong_type("requires_grad", "True or False", repr(requires_grad))
    self.stop_gradient = not requires_grad


def _get_grad_fn(self: Tensor) -> GradNode | None:
    """The node that receives this tensor's gradient, or None if it needs none."""
    return None if self._edge is None else GradNode(self._edge)


def _get_inplace_version(self: Tensor) -> int:
    """How many times this tensor's memory has been written in place."""
    return mutation.count_writes(self)


def _get_data(self: Tensor) -> Tensor:
    """This tensor, detached. Assigning to it makes this tensor share the new value's memory."""
    return views.detach(self)


def _set_data(self: Tensor, value: Tensor) -> None:
    if not isinstance(value, Tensor):
        raise wrong_type("data", "a Tensor", type(value).__name__)
    rebinding.adopt_memory("data", self, value)


attach("clear_grad", clear_gradient)
attach("data", property(_get_data, _set_data))
attach("grad", property(_get_grad, _set_grad))
attach("grad_fn", property(_get_grad_fn))
attach("inplace_version", property(_get_inplace_version))
attach("requires_grad", property(_get_requires_grad, _set_requires_grad))
