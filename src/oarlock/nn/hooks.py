"""Functions that run around a layer's `forward`."""

from __future__ import annotations

import itertools
import warnings
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from oarlock.foundation.errors import wrong_type

_keys = itertools.count()


class Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False

    def __call__(self, *arguments: Any) -> Any:
        # Paddle's tables hold the functions themselves, and programs call what they find there.
        return self.function(*arguments)


Hooks: TypeAlias = OrderedDict[int, Hook]


class HookRemoveHelper:
    """The handle of a registered hook."""

    def __init__(self, hooks: Hooks, key: int) -> None:
        self._hooks = hooks
        self._key = key

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._key, None)


def register(op: str, hooks: Hooks, hook: Hook, *, prepend: bool = False) -> HookRemoveHelper:
    if not callable(hook.function):
        raise wrong_type(op, "a function", type(hook.function).__name__)
    # An unpickled layer brings keys from another process's counter.
    key = next(key for key in _keys if key not in hooks)
    hooks[key] = hook
    hooks.move_to_end(key, last=not prepend)
    return HookRemoveHelper(hooks, key)


def build_once(layer: Any, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """The pre-hook of a layer that makes its parameters when it sees its first inputs."""
    if not layer._built:
        layer._build_once(*inputs, **kwargs)
        layer._built = True


def call_with_hooks(layer: Any, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`layer.forward` between the layer's hooks, which may remove themselves as they run."""
    outputs = None
    called: set[int] = set()

    def run_post_hook(key: int, hook: Hook) -> Any:
        called.add(key)
        arguments = (inputs, kwargs) if hook.with_kwargs else (inputs,)
        result = hook.function(layer, *arguments, outputs)
        return outputs if result is None else result

    try:
        for hook in list(layer._forward_pre_hooks.values()):
            inputs, kwargs = _run_pre_hook(hook, layer, inputs, kwargs)
        outputs = layer.forward(*inputs, **kwargs)
        for key, hook in list(layer._forward_post_hooks.items()):
            outputs = run_post_hook(key, hook)
    except Exception:
        for key, hook in list(layer._forward_post_hooks.items()):
            if hook.always_call and key not in called:
                try:
                    outputs = run_post_hook(key, hook)
                except Exception as error:
                    warnings.warn(f"a forward hook failed as well: {error!r}", stacklevel=3)
        raise
    return outputs


def _run_pre_hook(
    hook: Hook, layer: Any, inputs: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    result = hook.function(layer, inputs, *([kwargs] if hook.with_kwargs else []))
    if result is None:
        return inputs, kwargs
    if not hook.with_kwargs:
        return result if isinstance(result, tuple) else (result,), kwargs
    if not (isinstance(result, tuple) and len(result) == 2):
        raise wrong_type("forward pre-hook", "to return None or (args, kwargs)", repr(result))
    return result
