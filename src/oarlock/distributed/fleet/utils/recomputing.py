"""Saving memory in training."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.autograd.recomputation import run_forgetfully
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.nn.layer import Layer


def recompute(
    function: Callable[..., Any],
    *args: Any,
    preserve_rng_state: bool = True,
    use_reentrant: bool = True,
    offload_indices: Sequence[int] = (),
    **kwargs: Any,
) -> Any:
    """Call `function`, keep none of its intermediate results, and call it again in backward.

    The second call sees tensors as the first found them and, under `preserve_rng_state`, draws
    the same random numbers. One mechanism does all that either value of `use_reentrant` promises,
    and the arguments that `offload_indices` names are in host memory already.
    """
    if not callable(function):
        raise wrong_type("recompute", "a function or a Layer", type(function).__name__)
    return run_forgetfully(function, args, kwargs, replay_random=preserve_rng_state)


def recompute_sequential(
    ctx: Mapping[str, Any], functions: Layer | Sequence[Callable[..., Any]], *args: Any
) -> Any:
    """Run `functions` one after another, in `ctx["segments"]` runs. All but the last recompute."""
    steps = list(functions._sub_layers.values() if isinstance(functions, Layer) else functions)
    segments = ctx.get("segments", 1)
    if not 1 <= segments <= len(steps):
        raise invalid("recompute_sequential", f"from 1 to {len(steps)} segments", segments)
    length = len(steps) // segments
    for start in range(0, length * (segments - 1), length):
        run = functools.partial(_in_turn, steps[start : start + length])
        args = (recompute(run, *args, preserve_rng_state=ctx.get("preserve_rng_state", True)),)
    return _in_turn(steps[length * (segments - 1) :], *args)


def _in_turn(steps: Sequence[Callable[..., Any]], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value
