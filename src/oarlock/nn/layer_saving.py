"""The methods of `Layer` that give and take its state."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any, TypeAlias

from oarlock.core.tensor import Tensor
from oarlock.core.views import detach
from oarlock.foundation.errors import unsupported
from oarlock.nn import hooks
from oarlock.nn.hooks import Hook, HookRemoveHelper, Hooks
from oarlock.nn.layer_module_methods import accepts_module_arguments
from oarlock.nn.members import Members
from oarlock.nn.state import Loading, Mismatches

StateDict: TypeAlias = MutableMapping[str, Tensor]


class Saving:
    """A part of `Layer`."""

    _parameters: Members[Any]
    _sub_layers: Members[Any]
    _buffers: Members[Any]
    _non_persistable_buffer_names_set: set[str]
    _state_dict_hooks: Hooks

    @accepts_module_arguments
    def state_dict(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> StateDict:
        """The parameters and persistable buffers themselves, not copies, by dotted name."""
        return self._state_dict_impl(
            destination, include_sublayers, structured_name_prefix, False, use_hook, keep_vars
        )

    def to_static_state_dict(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> StateDict:
        """`state_dict`, with the buffers that are not persistable too."""
        return self._state_dict_impl(
            destination, include_sublayers, structured_name_prefix, True, use_hook, keep_vars
        )

    def _state_dict_impl(
        self,
        destination: StateDict | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        include_non_persistable_buffer: bool = False,
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> StateDict:
        state: StateDict = OrderedDict() if destination is None else destination
        everything = include_non_persistable_buffer
        transient = () if everything else self._non_persistable_buffer_names_set
        buffers = [entry for entry in self._buffers.items() if entry[0] not in transient]
        for name, tensor in (*self._parameters.items(), *buffers):
            if tensor is not None:
                state[structured_name_prefix + name] = tensor if keep_vars else detach(tensor)
        for name, layer in self._sub_layers.items() if include_sublayers else ():
            if layer is not None:
                # As in Paddle, a sublayer's own override of `state_dict` plays no part.
                prefix = f"{structured_name_prefix}{name}."
                layer._state_dict_impl(state, True, prefix, everything, use_hook, keep_vars)
        for hook in list(self._state_dict_hooks.values()) if use_hook else ():
            if (replacement := hook.function(state)) is not None:
                state = replacement
        return state

    def register_state_dict_hook(self, hook: Callable[..., Any]) -> HookRemoveHelper:
        """Call `hook(state)` at the end of `state_dict`. A result replaces the dict."""
        return hooks.register("register_state_dict_hook", self._state_dict_hooks, Hook(hook))

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy in tensors or arrays, and return the missing keys and the unexpected ones.

        An entry that is absent or has another shape is skipped with a warning. Without
        `use_structured_name`, the keys are the parameters' own names.
        """
        targets = self._state_dict_impl(use_hook=False)
        if not use_structured_name:
            targets = {tensor.name: tensor for tensor in targets.values()}
        loading = Loading("set_state_dict", targets, state_dict)
        loading.commit()
        return loading.mismatches.missing_keys, loading.mismatches.unexpected_keys

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Mismatches:
        """Like `set_state_dict`, but if `strict`, any mismatch raises and nothing is loaded."""
        if assign:
            raise unsupported("load_state_dict", "assign=True")
        loading = Loading("load_state_dict", self._state_dict_impl(use_hook=False), state_dict)
        if strict and any(loading.mismatches):
            raise RuntimeError(
                f"load_state_dict: needs the layer's keys and shapes, got {loading.mismatches}"
            )
        loading.commit()
        return loading.mismatches

    set_dict = load_dict = set_state_dict
