"""Adding to, reading and clearing the gradient that a `Leaf` holds."""

from __future__ import annotations

import numpy as np

from oarlock.backends import devices
from oarlock.core.mode import current_mode
from oarlock.core.mutation import begin_write
from oarlock.core.node import Leaf
from oarlock.core.ownership import claim, exclusive
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid


def accumulate(leaf: Leaf, holder: list[Tensor]) -> None:
    """Add the gradient in `holder`. It comes in a list so that its memory can be taken over."""
    with leaf.lock:
        total = leaf.grad
        if total is None:
            leaf.grad = exclusive(holder)
            leaf.is_zero = False
            return
        grad = holder.pop()
        if (total._data.shape, total._data.dtype) != (leaf.shape, leaf.dtype):
            got = f"one changed in place to {total._data.dtype}{list(total._data.shape)}"
            raise invalid("backward", f"a .grad of {leaf.dtype}{list(leaf.shape)} to add to", got)
        is_plain = devices.is_array(total._data) and devices.is_array(grad._data)
        if is_plain and total._edge is None and not current_mode().recording:
            # In place, because a `.grad` that the program holds aliases the accumulator.
            begin_write(total)
            OPS["add_to"].launch(total._data, grad._data)
        else:
            leaf.grad = OPS["add"].forward(total, grad)


def read_gradient(leaf: Leaf) -> Tensor | None:
    """The accumulated gradient itself, not a copy."""
    with leaf.lock:
        if leaf.is_zero:
            with devices.using(leaf.device):
                leaf.grad = wrap(OPS["full"].launch(leaf.shape, 0, leaf.dtype))
            leaf.is_zero = False
        return leaf.grad


def replace_gradient(leaf: Leaf, grad: Tensor | None) -> None:
    """Make `grad` the accumulated gradient."""
    with leaf.lock:
        leaf.grad = grad
        leaf.is_zero = False


def rewrite_gradient(leaf: Leaf, values: Array) -> None:
    """Give the gradient these values. It takes their memory, unless the program holds its own."""
    with leaf.lock:
        held = _held_gradient(leaf)
        if held is None or held._edge is not None:
            replace_gradient(leaf, wrap(values))
        else:
            begin_write(held)
            OPS["write_view"].launch(held._data, values, ())
            leaf.grad = held


def _held_gradient(leaf: Leaf) -> Tensor | None:
    """Take the gradient off the leaf, and return it only if something else holds its memory."""
    if leaf.grad is None:
        return None
    holder, leaf.grad = [leaf.grad], None
    has_relatives = holder[0]._alias is not None and len(holder[0]._alias.family) > 1
    grad, unshared = (holder[0], False) if has_relatives else claim(holder)
    return None if unshared else grad


def zero_gradient(leaf: Leaf) -> None:
    """Set an existing gradient to zero. The zeros are written only if the program can see them."""
    with leaf.lock:
        if leaf.grad is None:
            return
        leaf.device = devices.device_of(leaf.grad._data)
        grad = _held_gradient(leaf)
        if grad is None or grad._edge is not None:
            leaf.is_zero = True
        else:
            begin_write(grad)
            OPS["write_view"].launch(grad._data, np.zeros((), grad._data.dtype), ())
            leaf.grad = grad
