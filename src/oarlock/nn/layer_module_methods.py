"""The methods of `Layer` that Paddle offers under PyTorch's names."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

from oarlock.nn.members import Members
from oarlock.nn.parameter import Parameter
from oarlock.nn.signatures import accepts_other_order

F = TypeVar("F", bound=Callable[..., Any])


def accepts_module_arguments(state_dict: F) -> F:
    """Let `state_dict` take `(destination, prefix, keep_vars=False)` too."""

    @accepts_other_order(2, str, "prefix", "keep_vars")
    @functools.wraps(state_dict)
    def renaming(*args: Any, **kwargs: Any) -> Any:
        if "prefix" not in kwargs:
            return state_dict(*args, **kwargs)
        prefix = kwargs.pop("prefix")
        return state_dict(*args, structured_name_prefix=prefix, **{"keep_vars": False, **kwargs})

    return cast(F, renaming)


class ModuleMethods:
    """A part of `Layer`."""

    _sub_layers: Members[Any]
    _non_persistable_buffer_names_set: set[str]
    add_parameter: Callable[..., Any]
    add_sublayer: Callable[..., Any]
    named_sublayers: Callable[..., Iterator[tuple[str, Any]]]

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """This layer and all below it that are not in `memo`, by dotted name."""
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Any]:
        """This layer and all below it, each once."""
        return (layer for _, layer in self.named_modules())

    def add_module(self, name: str, module: Any) -> None:
        """Register the layer `module` as `name`."""
        self.add_sublayer(name, module)

    register_module = add_module

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Register `param` as `name`."""
        self.add_parameter(name, param)

    def get_extra_state(self) -> Any:
        """Raise, unless a subclass overrides it. As in Paddle, `state_dict` never calls it."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    @property
    def _modules(self) -> Members[Any]:
        return self._sub_layers

    @_modules.setter
    def _modules(self, layers: Mapping[str, Any]) -> None:
        self._sub_layers = cast(Members[Any], layers)  # A layer makes a table of any mapping.

    @property
    def _non_persistent_buffers_set(self) -> set[str]:
        return self._non_persistable_buffer_names_set

    @_non_persistent_buffers_set.setter
    def _non_persistent_buffers_set(self, names: set[str]) -> None:
        self._non_persistable_buffer_names_set = set(names)

    def _get_name(self) -> str:
        return type(self).__name__
