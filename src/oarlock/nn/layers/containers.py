"""Layers that hold other layers or parameters."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self, TypeAlias

from oarlock.core.mutation import overwrite
from oarlock.core.rebinding import adopt_memory
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion, out_of_range, wrong_type
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import Parameter

__all__ = [
    "LayerDict",
    "LayerList",
    "ModuleDict",
    "ModuleList",
    "ParameterDict",
    "ParameterList",
    "Sequential",
]

NamedParameters: TypeAlias = (
    "Mapping[str, Parameter] | Iterable[tuple[str, Parameter]] | ParameterDict"
)


def _key_at(container: Layer, keys: Iterable[str], index: int) -> str:
    keys = list(keys)
    try:
        return keys[operator.index(index)]
    except TypeError:
        raise wrong_type(type(container).__name__, "an integer index", repr(index)) from None
    except IndexError:
        needs = f"an index within {len(keys)} items"
        raise out_of_range(type(container).__name__, needs, index) from None


class _LayerSequence(Layer):
    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sub_layers.values())

    def _key(self, index: int | str) -> str:
        return index if isinstance(index, str) else _key_at(self, self._sub_layers, index)

    def __setitem__(self, index: int | str, layer: Layer) -> None:
        self.add_sublayer(self._key(index), layer)

    def _append(self, layers: Iterable[Layer]) -> Self:
        for layer in list(layers):
            number = len(self)
            # A deletion from a Sequential leaves a gap, so its length may name a layer.
            while str(number) in self._sub_layers:
                number += 1
            self.add_sublayer(str(number), layer)
        return self

    def _insert(self, index: int, layer: Layer) -> None:
        op = f"{type(self).__name__}.insert"
        if not isinstance(layer, Layer | None):
            raise wrong_type(op, "a Layer", type(layer).__name__)
        if not -len(self) <= index <= len(self):
            raise out_of_range(op, f"an index from {-len(self)} to {len(self)}", index)
        entries = list(self._sub_layers.items())
        entries.insert(index, (str(index), layer))
        self._renumber(entries)

    def _renumber(self, entries: Iterable[tuple[str, Layer]]) -> None:
        """Hold just `entries`. A layer that has a number for a name gets its new position."""
        renumbered = {
            str(position) if name.lstrip("-").isdigit() else name: layer
            for position, (name, layer) in enumerate(entries)
        }
        self._replace_table("_sub_layers", renumbered)


class Sequential(_LayerSequence):
    """Calls its layers in turn. Give it layers, (name, layer) pairs, or one OrderedDict."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], OrderedDict):
            layers = tuple(layers[0].items())
        if not (layers and isinstance(layers[0], list | tuple)):
            self._append(layers)
            return
        for pair in layers:
            if not (isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)):
                raise wrong_type("Sequential", "layers, or (name, layer) pairs", repr(pair))
            self.add_sublayer(*pair)

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input

    def __getitem__(self, index: int | str | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(*list(self)[index])
        return self._sub_layers[self._key(index)]

    def __setitem__(self, index: int | str, layer: Layer) -> None:
        self.add_sublayer(str(index) if index == len(self) else self._name(index), layer)

    def __delitem__(self, index: int | str) -> None:
        del self._sub_layers[self._name(index)]

    def _name(self, index: int | str) -> str:
        # Paddle reads by position, but writes and deletes by name.
        return str(index) if str(index) in self._sub_layers else self._key(index)

    def append(self, module: Layer) -> Self:
        """Add a layer at the end."""
        return self._append([module])

    def extend(self, sequential: Iterable[Layer]) -> Self:
        """Add layers at the end."""
        return self._append(sequential)

    def insert(self, index: int, module: Layer) -> Self:
        """Add a layer before position `index`."""
        self._insert(index, module)
        return self


class LayerList(_LayerSequence):
    """A list whose layers count as sublayers."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        if sublayers is not None:
            self._append(sublayers)

    def __getitem__(self, index: int | str | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        # Indexing in a loop over the list would be quadratic without this.
        key = str(index)
        return self._sub_layers[key if key in self._sub_layers else self._key(index)]

    def __delitem__(self, index: int | slice) -> None:
        keys = list(self._sub_layers)[index] if isinstance(index, slice) else [self._key(index)]
        self._renumber(entry for entry in self._sub_layers.items() if entry[0] not in keys)

    def __add__(self, other: Iterable[Layer]) -> LayerList:
        return LayerList([*self, *other])

    def __iadd__(self, other: Iterable[Layer]) -> Self:
        return self._append(other)

    def append(self, sublayer: Layer) -> Self:
        """Add a layer at the end."""
        return self._append([sublayer])

    def extend(self, sublayers: Iterable[Layer]) -> Self:
        """Add layers at the end."""
        return self._append(sublayers)

    def insert(self, index: int, sublayer: Layer) -> None:
        """Add a layer before position `index`."""
        self._insert(index, sublayer)

    def pop(self, key: int | slice) -> Any:
        """Remove and return what is at `key`."""
        popped = self[key]
        del self[key]
        return popped


class LayerDict(Layer):
    """An ordered dict whose layers count as sublayers."""

    def __init__(
        self, sublayers: Mapping[str, Layer] | Iterable[tuple[str, Layer]] | None = None
    ) -> None:
        super().__init__()
        if sublayers is not None:
            self.update(sublayers)

    def __getitem__(self, key: str) -> Any:
        return self._sub_layers[key]

    def __setitem__(self, key: str, sublayer: Layer) -> None:
        self.add_sublayer(key, sublayer)

    def __delitem__(self, key: str) -> None:
        del self._sub_layers[key]

    def __len__(self) -> int:
        return len(self._sub_layers)

    def __iter__(self) -> Iterator[str]:
        return iter(self._sub_layers)

    def __contains__(self, key: object) -> bool:
        return key in self._sub_layers

    def keys(self) -> KeysView[str]:
        """The layers' names."""
        return self._sub_layers.keys()

    def values(self) -> ValuesView[Layer]:
        """The layers."""
        return self._sub_layers.values()

    def items(self) -> ItemsView[str, Layer]:
        """The (name, layer) pairs."""
        return self._sub_layers.items()

    def pop(self, key: str) -> Any:
        """Remove and return the layer named `key`."""
        return self._sub_layers.pop(key)

    def clear(self) -> None:
        """Remove every layer."""
        self._sub_layers.clear()

    def update(self, sublayers: Mapping[str, Layer] | Iterable[tuple[str, Layer]]) -> None:
        """Add or replace layers, from a mapping or from (name, layer) pairs."""
        for key, layer in dict(sublayers).items():
            self.add_sublayer(key, layer)


class ParameterList(Layer):
    """A list whose items count as parameters."""

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        for parameter in () if parameters is None else parameters:
            self.append(parameter)

    def __getitem__(self, index: int | str) -> Any:
        key = index if isinstance(index, str) else _key_at(self, self._parameters, index)
        return self._parameters[key]

    def __setitem__(self, index: int | str, value: Tensor) -> None:
        """Copy `value` into the parameter at `index`, as Paddle does. It takes that shape."""
        target = self[index]
        if not isinstance(value, Tensor):
            raise wrong_type("ParameterList", "a Tensor", type(value).__name__)
        if value.shape == target.shape:
            overwrite("ParameterList", target, value, spare_graphs=True)
        else:
            adopt_memory("ParameterList", target, value.detach().clone())

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._parameters.values())

    def append(self, parameter: Parameter) -> Self:
        """Add a parameter at the end."""
        self.add_parameter(str(len(self)), parameter)
        return self


class ParameterDict(Layer):
    """An ordered dict whose values count as parameters."""

    def __init__(self, parameters: NamedParameters | None = None) -> None:
        super().__init__()
        if parameters is not None:
            self.update(parameters)

    def __getitem__(self, key: str) -> Any:
        return self._parameters[key]

    def __setitem__(self, key: str, param: Parameter) -> None:
        if not isinstance(param, Parameter):
            raise failed_assertion("ParameterDict", "a Parameter", type(param).__name__)
        self.add_parameter(key, param)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters)

    def update(self, parameters: NamedParameters) -> None:
        """Add or replace parameters, from a mapping or from (name, parameter) pairs."""
        given = parameters._parameters if isinstance(parameters, ParameterDict) else parameters
        for key, parameter in dict(given).items():
            self.add_parameter(key, parameter)


ModuleDict, ModuleList = LayerDict, LayerList
