"""Writing to tensors in place.

A write has two independent halves. The data half changes memory, or, while tracing, replaces the
family's graph values by pure ones. The gradient half treats it as `base = write_view(base, value)`
and derives each of the base's views anew.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.backends import devices
from oarlock.backends.cpu.copies import repeats
from oarlock.backends.devices import device_of, is_array
from oarlock.core import views
from oarlock.core.autocast import autocasting, current_policy
from oarlock.core.dispatch import mixed_devices
from oarlock.core.mode import Mode, announce_change, current_mode, recording_as
from oarlock.core.node import Leaf, Node
from oarlock.core.possible_views import require_no_lost_write
from oarlock.core.rebinding import release_earlier_views, stand_in, take_place_of
from oarlock.core.registry import OPS
from oarlock.core.saved import Saved
from oarlock.core.storage import give_copies
from oarlock.core.tensor import Tensor, storage_of, wrap
from oarlock.core.transfer import array_on
from oarlock.core.weak import WeakBag
from oarlock.foundation.assumptions import assuming_valid
from oarlock.foundation.dims import Shape, same
from oarlock.foundation.errors import invalid, unsupported, wrong_type

if TYPE_CHECKING:
    from oarlock.core.op import Op


def begin_write(
    target: Tensor, *, spare_graphs: bool = False, source: Tensor | None = None
) -> None:
    """Call before changing `target`'s memory. Graphs that saved it fail, or are given a copy."""
    if (interceptor := current_mode().interceptor) is not None:
        require_no_lost_write(target)
        interceptor.before_write(target, source)
    data = target._data
    if not data.flags.writeable if type(data) is np.ndarray else _is_broadcast(target):
        views.alias_of(target).family.lay_out_again()
    storage = target._storage
    if storage is not None:
        if spare_graphs:
            storage.release_savers()
        storage.version += 1
    else:
        target._unshared_writes += 1


def _is_broadcast(target: Tensor) -> bool:
    """CuPy's arrays have no read-only flag for views to inherit, so this looks at the root."""
    root = target._data if target._alias is None else target._alias.family.root
    return is_array(root) and repeats(root)


def count_writes(tensor: Tensor) -> int:
    """How often the tensor's memory has been written in place."""
    storage = tensor._storage
    return views.base_of(tensor)._unshared_writes + (0 if storage is None else storage.version)


def overwrite(name: str, target: Tensor, value: Tensor, *, spare_graphs: bool = False) -> None:
    """Change `target`'s data and leave its place in the graph alone, as `set_value` does."""
    _check_fits(name, target, value)
    if _is_elsewhere(value._data, target._data):
        value = wrap(array_on(name, value._data, device_of(target._data)))
    _store(name, target, value, spare_graphs)


def _is_elsewhere(data: Any, target: Any) -> bool:
    """Whether two arrays are on different devices, unless the first is a number on the host."""
    is_mixed = type(data) is not type(target) and is_array(data) and is_array(target)
    is_mixed = is_mixed and device_of(data) is not device_of(target)
    return is_mixed and (data.ndim > 0 or not isinstance(data, np.ndarray))


def overwrite_each(name: str, targets: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """`overwrite` for pairs of one shape that share no memory. On a GPU it is one launch."""
    on_gpu: list[tuple[Tensor, Tensor]] = []
    has_gpu = devices.gpu_is_started()
    for target, value in zip(targets, values, strict=True):
        if has_gpu and type(target._data) is type(value._data) is devices.gpu().array_type:
            _check_fits(name, target, value)
            announce_change(target)
            begin_write(target, source=value)
            on_gpu.append((target, value))
        else:
            overwrite(name, target, value)
    if on_gpu:
        devices.gpu().enter()
        devices.gpu().bundles.copy_each(*([pair[side]._data for pair in on_gpu] for side in (0, 1)))


def write(name: str, target: Tensor, value: Tensor) -> None:
    """`target[...] = value`, with gradients. `value` is broadcast, and has `target`'s dtype."""
    announce_change(target)
    mode = current_mode()
    _check_fits(name, target, value)
    check_not_leaf(name, mode, target, value._edge is not None)
    _store(name, target, value, spare_graphs=False)
    record_write(mode, target, value, value_is_private=False)


def deliver(name: str, result: Tensor, out: Tensor) -> Tensor:
    """Serve an `out=` argument."""
    if not isinstance(out, Tensor):
        raise wrong_type(name, "a Tensor for 'out'", type(out).__name__)
    if out._data.shape != result._data.shape:
        raise invalid(name, f"an 'out' of shape {list(result.shape)}", list(out.shape))
    write(name, out, result)
    return out


def apply_in_place(
    name: str, function: Callable[..., Tensor], x: Tensor, /, *args: Any, **kwargs: Any
) -> Tensor:
    """Every in-place twin: `x` becomes `function(x, ...)`, which returns a fresh tensor."""
    if not isinstance(x, Tensor):
        raise wrong_type(name, "a Tensor", type(x).__name__)
    if current_policy() is not None:
        with autocasting(None):  # The result must have the target's dtype.
            return apply_in_place(name, function, x, *args, **kwargs)
    announce_change(x)
    mode = current_mode()
    is_private = x._storage is None
    # The op's own node may save the value that is about to be overwritten.
    storage = storage_of(x)
    own_savers: WeakBag[Saved] = WeakBag()
    earlier_savers, storage.savers = storage.savers, own_savers
    try:
        result = function(x, *args, **kwargs)
    finally:
        storage.savers = earlier_savers
    if mode.interceptor is None:
        _check_result(name, x, result)
    else:
        assuming_valid(_check_result, name, x, result)
        # A write checks the sizes again when the graph runs. Taking over the result would not.
        is_private = is_private and same(x._data.shape, result._data.shape)
    check_not_leaf(name, mode, x, result._edge is not None)
    if result is x:
        return x
    is_private = is_private and result._alias is None and x._alias is None
    if is_private and is_array(x._data) == is_array(result._data):
        x._data, x._storage = result._data, result._storage
        x._unshared_writes += 1
    else:
        give_copies(own_savers)
        _store(name, x, result, spare_graphs=False)
    record_write(mode, x, result, value_is_private=True)
    return x


def become_view(
    name: str, function: Callable[..., Tensor], x: Tensor, /, *args: Any, **kwargs: Any
) -> Tensor:
    """The twin of a view function, such as `reshape_`: `x` changes shape and no data moves."""
    if not isinstance(x, Tensor):
        raise wrong_type(name, "a Tensor", type(x).__name__)
    announce_change(x, is_write=False)
    is_leaf = isinstance(x._edge, Leaf)
    if is_leaf and current_mode().recording:
        raise leaf_error(name)
    former = stand_in(x)
    # Even under `no_grad` a computed tensor keeps its gradient, as it does through any write.
    with recording_as(not is_leaf):
        result = function(former, *args, **kwargs)
    if result is not former:
        take_place_of(x, result, former)
    return x


def update_in_place(
    name: str, op: Op, arguments: Sequence[Any], *, spare_graphs: bool = False
) -> None:
    """Run an op that declares `overwrites` on those tensors themselves, not on copies."""
    mode = current_mode()
    targets = arguments[: op.overwrites]
    inputs = op.tensors_among(arguments)
    recorded = mode.recording and bool(op.rules)
    if recorded:
        check_not_leaf(name, mode, targets[0], any(x._edge is not None for x in inputs))
    memories = [target._storage or target for target in targets]
    shares_memory = not {*memories}.isdisjoint([x._storage or x for x in inputs[op.overwrites :]])
    if mode.interceptor is not None or shares_memory:
        if recorded:
            apply_in_place(name, op.forward, *arguments)
            return
        results = op.forward(*arguments)
        for target, result in zip(targets, op.as_tuple(results), strict=True):
            _store(name, target, result, spare_graphs)
        return
    arrays = op.unwrap(arguments)
    op.infer(*arrays)
    for position, target in enumerate(targets):
        begin_write(target, spare_graphs=spare_graphs)
        arrays[position] = target._data  # It has moved if it was a broadcast.
    data = op.launch(*arrays)
    if recorded:
        record_write(mode, targets[0], op.finish(mode, data, *arguments), value_is_private=True)


def _check_result(name: str, x: Tensor, result: Tensor) -> None:
    if result._data.shape != x._data.shape:
        raise invalid(name, f"a result of the target's shape, {list(x.shape)}", list(result.shape))
    if result._data.dtype != x._data.dtype:
        raise wrong_type(name, f"a value of dtype {x._data.dtype}", result._data.dtype)


def _check_broadcasts(name: str, shape: Shape, given: Shape) -> None:
    if len(given) > len(shape) or any(
        g != s and g != 1 for g, s in zip(reversed(given), reversed(shape), strict=False)
    ):
        raise invalid(name, f"a value that broadcasts to {list(shape)}", list(given))


def _check_fits(name: str, target: Tensor, value: Tensor) -> None:
    shape, given = target._data.shape, value._data.shape
    if not type(shape) is type(given) is tuple:
        assuming_valid(_check_broadcasts, name, shape, given)
    elif given != shape:
        _check_broadcasts(name, shape, given)
    if value._data.dtype != target._data.dtype:
        raise wrong_type(name, f"a value of dtype {target._data.dtype}", value._data.dtype)


def check_not_leaf(name: str, mode: Mode, target: Tensor, value_needs_gradient: bool) -> None:
    """Raise if a recorded write to `target` would change a leaf."""
    if mode.recording and (target._edge is not None or value_needs_gradient):
        base = views.base_of(target)
        is_earlier_view = target._edge is not None and base._edge is None
        if isinstance(base._cut_edge if is_earlier_view else base._edge, Leaf):
            raise leaf_error(name)


def leaf_error(name: str) -> ValueError:
    return ValueError(
        f"{name}: cannot write in place to a leaf tensor that needs a gradient, or to a view of "
        "one. Write under no_grad(), or to a clone()."
    )


def _store(name: str, target: Tensor, value: Tensor, spare_graphs: bool) -> None:
    announce_change(target)
    data = value._data
    if is_array(data) and is_array(target._data):
        if _is_elsewhere(data, target._data):  # Before the write is counted.
            raise mixed_devices(name, [target._data, data])
        begin_write(target, spare_graphs=spare_graphs, source=value)
        OPS["write_view"].launch(target._data, data, ())
        return
    family = views.alias_of(target).family
    if is_array(family.root):
        raise unsupported(name, "writing a traced value to a tensor from outside the trace")
    begin_write(target, spare_graphs=spare_graphs)
    with recording_as(False):
        root = OPS["write_view"].forward(wrap(family.root), value, views.path_to(target))
    family.root = root._data
    for member in family.living():
        path = views.path_to(member)
        member._data = OPS["read_view"].forward(root, path)._data if path else root._data


def record_write(mode: Mode, target: Tensor, value: Tensor, *, value_is_private: bool) -> None:
    """The gradient half of a write. A private value gives up its node to the target."""
    if not mode.recording:
        return
    base = views.base_of(target)
    if base._cut_edge is not None:
        release_earlier_views(base)
        base = views.base_of(target)
    if isinstance(base._edge, Leaf) or (base._edge is None and value._edge is None):
        return
    if base is target and value_is_private:
        base._edge = value._edge
    else:
        path = () if base is target else views.path_to(target, base)
        base._edge = _node_for("write_view", mode, base._data, base, value, path)
    if base._alias is None:
        return
    # A view that was cut off has a history of its own from here on.
    base._alias.base = None
    for member in base._alias.family.living():
        alias = views.alias_of(member)
        if alias.base is None or views.base_of(alias.base) is not base:
            continue
        if alias.follows_base or member._cut_edge is not None:
            node = _node_for("read_view", mode, member._data, base, views.path_to(member, base))
            if alias.follows_base:
                member._edge = node
            else:
                member._cut_edge = node


def _node_for(op: str, mode: Mode, data: Any, *arguments: Any) -> Node | None:
    """The grad node of an op whose result, `data`, exists already. A trace must see the op too."""
    if is_array(data):
        result: Tensor = OPS[op].finish(mode, data, *arguments)
    else:
        with recording_as(True):
            result = OPS[op].forward(*arguments)
    return result._edge
