"""Paddle's way of writing tensors as plain data, in both directions.

A state dict holds bare arrays, and a table of the tensors' names under a reserved key. Anywhere
else a tensor is the pair `(name, array)`. bfloat16 travels as uint16.
"""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.core.tensor import ElementCount, Size, Tensor, wrap
from oarlock.core.transfer import array_on
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.serialization.safe_pickle import is_plain
from oarlock.serialization.source import CHUNK_BYTES, Unreadable
from oarlock.serialization.tree import Route, TooDeep, contains, map_leaves

_NAME_TABLE = "StructuredToParameterName@@"
# Under protocols 2 and 3, Paddle cuts arrays over 1 GiB into slices and lists them here.
_SLICE_TABLE = "UnpackBigParamInfor@@"

_TENSOR_DTYPES = dtypes.ANY | {np.dtype(np.uint16)}


def to_plain(obj: Any) -> Any:
    """What to pickle for `obj`. Raises if `obj` holds anything that could not be read back."""
    if isinstance(obj, dict) and _SLICE_TABLE in obj:
        raise invalid("save", "keys that the file layout does not reserve", repr(_SLICE_TABLE))
    try:
        if not _is_state_dict(obj):
            return map_leaves(obj, _plain_leaf)
        names = {key: value.name for key, value in obj.items() if isinstance(value, Tensor)}
        arrays = {key: array_of(value) if key in names else value for key, value in obj.items()}
        return map_leaves({**arrays, _NAME_TABLE: names}, _plain_leaf)
    except TooDeep as error:
        raise ValueError(f"save: {error}") from None


def _is_state_dict(obj: Any) -> bool:
    """Whether every value is a tensor or, like a scheduler's state, a dict with none inside."""
    return isinstance(obj, dict) and all(
        isinstance(value, Tensor)
        or (isinstance(value, dict) and not contains(value, lambda x: isinstance(x, Tensor)))
        for value in obj.values()
    )


def array_of(tensor: Tensor) -> Array:
    if not devices.is_array(tensor._data):
        raise unsupported("save", "a tensor that is being traced")
    # A new array object each time, so that tied weights load as separate tensors.
    return devices.on_host(tensor._data).view()


def _plain_leaf(item: Any, route: Route) -> Any:
    if isinstance(item, Tensor):
        return item.name, _plain_leaf(array_of(item), route)
    if isinstance(item, Size):
        return list(item)
    if isinstance(item, ElementCount):
        return int(item)
    found = type(item).__qualname__
    if type(item) in (np.ndarray, np.memmap):
        if item.dtype == dtypes.BFLOAT16:
            item = item.view(np.uint16)
        if is_plain(item.dtype):
            return np.asarray(item, order="C")
        found = f"an array of dtype {item.dtype}"
    elif isinstance(item, np.generic) and is_plain(item.dtype):
        return item
    elif hasattr(item, "state_dict"):
        found += " (save its state_dict() instead)"
    where = "".join(f"[{key!r}]" for key in route)
    raise wrong_type(
        "save",
        "tensors, arrays, numbers and strings, in plain dicts, lists, tuples and sets",
        f"{found} at obj{where}",
    )


def from_plain(tree: Any, *, return_numpy: bool, keep_name_table: bool) -> Any:
    """The object that was saved as `tree`, whose arrays it takes over."""
    tensors: dict[int, Tensor] = {}

    def restore(array: Any, name: Any = None) -> Any:
        if return_numpy or not isinstance(array, np.ndarray) or array.dtype not in _TENSOR_DTYPES:
            return array
        # A file may refer to one array twice, and only one Tensor can own it.
        if id(array) not in tensors:
            tensors[id(array)] = _tensor_of(array)
        if isinstance(name, str):
            tensors[id(array)].name = name
        return tensors[id(array)]

    def restore_pair(item: Any, route: Route) -> Any:
        return restore(item[1], item[0]) if _is_named_array(item) else item

    if isinstance(tree, dict) and _SLICE_TABLE in tree:
        _join_slices(tree)
    if isinstance(tree, dict) and isinstance(tree.get(_NAME_TABLE), dict):
        names = tree[_NAME_TABLE] if keep_name_table else tree.pop(_NAME_TABLE)
        return {key: restore(x, names[key]) if key in names else x for key, x in tree.items()}
    # Bare arrays become tensors only in a file that marks none of its arrays as tensors.
    try:
        if contains(tree, _is_named_array):
            return map_leaves(tree, restore_pair, _is_named_array)
        return map_leaves(tree, lambda item, route: restore(item))
    except TooDeep as error:
        raise Unreadable(f"its {error}") from None


def from_exact(array: Array, *, return_numpy: bool) -> Tensor | Array:
    """An array of a format that has bfloat16 of its own, so that its uint16 means integers."""
    if return_numpy:
        return array.view(np.uint16) if array.dtype == dtypes.BFLOAT16 else array
    return _tensor_of(array) if array.dtype in dtypes.ANY else array


def _tensor_of(array: Array) -> Tensor:
    """A file names no device, so its tensors go to the current one."""
    return wrap(array_on("load", array.view(dtypes.numpy_dtype(array.dtype))))


def _is_named_array(item: Any) -> bool:
    return (
        type(item) is tuple
        and len(item) == 2
        and isinstance(item[0], str)
        and isinstance(item[1], np.ndarray)
        and item[1].dtype in _TENSOR_DTYPES
    )


def _join_slices(state: dict[Any, Any]) -> None:
    try:
        for key, entry in state.pop(_SLICE_TABLE).items():
            slices = [state.pop(part) for part in entry["slices"]]
            # Otherwise a small file could list one array as a great many slices.
            if len(set(map(id, slices))) != len(slices) or len({x.dtype for x in slices}) != 1:
                raise ValueError("slices repeat, or differ in dtype")
            state[key] = _joined(slices).reshape(entry["OriginShape"])
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise Unreadable(f"its table of sliced arrays is damaged ({error!s:.200})") from None


def _joined(slices: list[Array]) -> Array:
    """Empties `slices`. Each shrinks as it is copied, so that no gigabyte is held twice."""
    dtype = slices[0].dtype
    joined = np.empty(sum(x.nbytes for x in slices), np.uint8)
    stop = len(joined)
    while slices:
        memory = _bytes_of(slices.pop())
        start = stop - len(memory)
        while stop > start:
            kept = max(stop - start - CHUNK_BYTES, 0)
            joined[start + kept : stop] = memory[kept : stop - start]
            stop = start + kept
            # NumPy refuses if anything else refers to the memory.
            with contextlib.suppress(ValueError):
                memory.resize(kept)
    return joined.view(dtype)


def _bytes_of(array: Array) -> Array:
    """The memory that a pickle's array was read into, unless it has been converted since."""
    owner = array.base
    if isinstance(owner, np.ndarray) and owner.dtype == dtypes.UINT8 and owner.ndim == 1:
        return owner
    return array.ravel().view(np.uint8)
