"""What an optimizer remembers about each parameter, and how a `.pdopt` file lays that out.

A key is the parameter's name, the slot's name and a counter: `linear_0.w_0_moment1_0`.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends import devices
from oarlock.core.convert import array_of
from oarlock.core.mutation import overwrite
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import array_on
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, HALF, INT64, Array, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.optimizer import matching

_MASTER_NAME = re.compile(r"_fp32_master_\d+$")
_MASTERS_KEY = "master_weights"
_MOST_LISTED = 20


class Elements(NamedTuple):
    """A slot for a tensor of the parameter's shape, or for a stack of `depth` of them."""

    name: str
    depth: int | None = None


class Number(NamedTuple):
    """A slot for one number. A file holds it in shape [1], or spread over the parameter's shape."""

    name: str
    is_spread: bool = False
    is_count: bool = False


class State(NamedTuple):
    """One parameter's state."""

    # In the parameter's own memory order, so that an update is one linear pass over all of them.
    tensors: list[Tensor]
    # NumPy scalars of the tensors' dtype, so that a checkpoint holds them exactly.
    numbers: list[Any]


def working_dtype(parameter: Tensor) -> NumpyDType:
    """The dtype of a parameter's state and updates. Half precision would round most away."""
    dtype: NumpyDType = parameter._data.dtype
    return FLOAT32 if dtype in HALF else dtype


def zeros_beside(parameter: Tensor, dtype: NumpyDType) -> Array:
    """Zeros on the parameter's device, with its shape and its order in memory."""
    data = parameter._data
    order = sorted(range(data.ndim), key=lambda axis: -abs(data.strides[axis]))
    with devices.using(devices.device_of(data)):
        dense: Array = OPS["full"].launch(tuple(data.shape[axis] for axis in order), 0, dtype)
    return dense.transpose([order.index(axis) for axis in range(data.ndim)])


class Layout:
    """The slots of one optimizer's state."""

    def __init__(self, title: str, name: str | None, slots: Sequence[Elements | Number]) -> None:
        prefix = "" if name is None else f"{name}_"
        self.title = title
        self.slots = {prefix + slot.name: slot for slot in slots}

    def initial(self, parameter: Tensor, numbers: Iterable[float]) -> State:
        """Zeros, and `numbers`."""
        dtype, state, numbers = working_dtype(parameter), State([], []), iter(numbers)
        for slot in self.slots.values():
            if isinstance(slot, Number):
                state.numbers.append((INT64 if slot.is_count else dtype).type(next(numbers)))
            else:
                for _ in range(slot.depth or 1):
                    state.tensors.append(wrap(zeros_beside(parameter, dtype)))
        return state

    def write(
        self,
        parameters: Sequence[Tensor],
        states: Mapping[Tensor, State],
        masters: Mapping[Tensor, Tensor],
    ) -> dict[str, Any]:
        """Copies of `states`, by key, and of the float32 `masters` of half-precision parameters."""
        entries: dict[str, Any] = {}
        by_name = self._by_name(p for p in parameters if p in states or p in masters)
        distinct = list(dict.fromkeys(parameters))
        marks = dict(zip(distinct, matching.marks(distinct), strict=True))
        for name, parameter in by_name.items():
            owner = name
            if parameter in masters:
                owner = f"{name}_fp32_master_0"
                master = _named(owner, _copy_of(masters[parameter]), parameter)
                entries.setdefault(_MASTERS_KEY, {})[name] = master
            if parameter in states:
                arrays = self._arrays(states[parameter], parameter._data.shape)
                for slot, array in zip(self.slots, arrays, strict=True):
                    key = f"{owner}_{slot}_0"
                    entries[key] = _named(key + marks[parameter], array, parameter)
        return entries

    def _arrays(self, state: State, shape: Shape) -> Iterator[Array]:
        tensors, numbers = iter(state.tensors), iter(state.numbers)
        for slot in self.slots.values():
            if isinstance(slot, Number):
                yield np.full(shape if slot.is_spread else 1, next(numbers))
            elif slot.depth is None:
                yield _copy_of(next(tensors))
            else:
                yield np.array([_copy_of(next(tensors)) for _ in range(slot.depth)], order="C")

    def read(
        self, parameters: Sequence[Tensor], entries: Mapping[str, Any]
    ) -> tuple[dict[Tensor, State], dict[Tensor, Tensor]]:
        """The states and masters in `entries`, each of which must belong to one of `parameters`."""
        saved, marks = self._by_owner({key: entries[key] for key in entries if key != _MASTERS_KEY})
        if not isinstance(saved_masters := entries.get(_MASTERS_KEY, {}), Mapping):
            raise wrong_type(
                self.title, f"a dict for {_MASTERS_KEY!r}", type(saved_masters).__name__
            )
        marks |= {str(name): None for name in saved_masters if name not in marks}
        states, masters, misfits = {}, {}, []
        for name, parameter in self._owners(marks, parameters).items():
            try:
                if name in saved:
                    states[parameter] = self._state(parameter, name, saved[name])
                if name in saved_masters and parameter._data.dtype in HALF:
                    masters[parameter] = self._master(parameter, name, saved_masters[name])
            except (TypeError, ValueError) as error:
                misfits.append(error)
        if misfits:
            raise type(misfits[0])(_listed(map(str, misfits), "\n"))
        return states, masters

    def _owners(
        self, marks: Mapping[str, str | None], parameters: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        by_name = self._by_name(parameters) if marks else {}
        owners = matching.owners(marks, by_name)
        if strangers := [name for name in marks if name not in owners]:
            owned = set(owners.values())
            stateless = [name for name, parameter in by_name.items() if parameter not in owned]
            got = f"state for {_listed(map(repr, strangers))}"
            got += f", and none for {_listed(map(repr, stateless))}" if stateless else ""
            error = invalid(self.title, "state for its own parameters", got)
            error.add_note("A model built inside utils.unique_name.guard() gets the names again.")
            raise error
        return owners

    def _master(self, parameter: Tensor, owner: str, value: object) -> Tensor:
        master, what = wrap(zeros_beside(parameter, FLOAT32)), f"the master weights of {owner!r}"
        _fill(master, self._checked(value, what, parameter._data.shape, [FLOAT32]))
        return master

    def _by_name(self, parameters: Iterable[Tensor]) -> dict[str, Tensor]:
        by_name: dict[str, Tensor] = {}
        for parameter in parameters:
            if by_name.setdefault(parameter.name, parameter) is not parameter:
                needs = "a distinct name for each parameter, to tell their states apart"
                raise invalid(self.title, needs, f"{parameter.name!r} twice")
        return by_name

    def _by_owner(
        self, entries: Mapping[str, Any]
    ) -> tuple[dict[str, dict[str, Any]], dict[str, str | None]]:
        """For each saved parameter's name, its values by slot, and the mark that they all bear."""
        saved: dict[str, dict[str, Any]] = defaultdict(dict)
        marks: dict[str, str | None] = {}
        extra = []
        # Paddle counts up for each further optimizer of one parameter, so any counter will do.
        pattern = re.compile(rf"(.+)_({'|'.join(map(re.escape, self.slots))})_\d+")
        for key, value in entries.items():
            match = pattern.fullmatch(str(key))
            if match is None or match[2] in saved[owner := _MASTER_NAME.sub("", match[1])]:
                extra.append(repr(key))
                continue
            saved[owner][match[2]] = value
            mark = matching.mark_of(key, value)
            marks[owner] = mark if marks.get(owner, mark) == mark else None
        if extra:
            raise invalid(
                self.title, f"one entry per parameter for {list(self.slots)}", _listed(extra)
            )
        return saved, marks

    def _state(self, parameter: Tensor, owner: str, values: Mapping[str, Any]) -> State:
        if missing := [slot for slot in self.slots if slot not in values]:
            raise invalid(self.title, f"{missing} for {owner!r}", f"only {list(values)}")
        shape, floats = parameter._data.shape, [working_dtype(parameter), parameter._data.dtype]
        arrays: list[Any] = []
        numbers = []
        for name, slot in self.slots.items():
            checked = functools.partial(self._checked, values[name], f"the {name} of {owner!r}")
            if isinstance(slot, Number):
                data = checked(
                    shape if slot.is_spread else (1,), [INT64] if slot.is_count else floats
                )
                numbers.append(data.flat[0] if data.size else 1)
            elif slot.depth is None:
                arrays.append(checked(shape, floats))
            else:
                arrays.extend(checked((slot.depth, *shape), floats))
        state = self.initial(parameter, numbers)
        for tensor, array in zip(state.tensors, arrays, strict=True):
            _fill(tensor, array)
        return state

    def _checked(self, value: object, what: str, shape: Shape, dtypes: list[NumpyDType]) -> Array:
        data = array_of(self.title, value) if isinstance(value, Tensor) else value
        if not isinstance(data, np.ndarray):
            raise wrong_type(self.title, f"a Tensor for {what}", type(value).__name__)
        if data.shape != shape:
            raise invalid(self.title, f"shape {list(shape)} for {what}", list(data.shape))
        if data.dtype not in dtypes:
            raise wrong_type(self.title, f"{dtypes[0]} for {what}", data.dtype)
        return data


def _copy_of(tensor: Tensor) -> Array:
    return array_of("state_dict", tensor).copy()


def _fill(tensor: Tensor, array: Array) -> None:
    overwrite("set_state_dict", tensor, wrap(np.asarray(array, tensor._data.dtype)))


def _named(name: str, array: Array, parameter: Tensor) -> Tensor:
    tensor = wrap(array_on("state_dict", array, devices.device_of(parameter._data)))
    tensor.name = name
    return tensor


def _listed(items: Iterable[str], separator: str = ", ") -> str:
    shown = list(items)
    if len(shown) > _MOST_LISTED:
        shown[_MOST_LISTED:] = [f"and {len(shown) - _MOST_LISTED} more"]
    return separator.join(shown)
