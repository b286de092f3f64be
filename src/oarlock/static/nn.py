"""Control flow as functions. They run eagerly, and become regions under `to_static`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.foundation.left_out import STATIC_GRAPHS
from oarlock.jit import flow
from oarlock.jit.calling import callee

__all__ = ["case", "cond", "switch_case", "while_loop"]

__getattr__ = STATIC_GRAPHS.lookup(
    "static.nn",
    """
    batch_norm bilinear_tensor_product conv2d conv2d_transpose conv3d conv3d_transpose deform_conv2d
    embedding fc group_norm instance_norm layer_norm nce prelu py_func row_conv sequence_conv
    sequence_expand sequence_first_step sequence_last_step sequence_pool sequence_softmax
    sparse_embedding spectral_norm static_pylayer
    """,
)


def cond(
    pred: Tensor,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
    return_names: Sequence[str] | None = None,
) -> Any:
    """What `true_fn` returns if `pred` is true, and otherwise what `false_fn` does."""
    functions = [
        (lambda: None) if each is None else _function("cond", each) for each in (true_fn, false_fn)
    ]
    return flow.choose(flow.truth(pred), *functions)


def case(
    pred_fn_pairs: Sequence[tuple[Tensor, Callable[[], Any]]],
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """Call the first function whose predicate is true, or else `default` or the last function."""
    pairs = _pairs("case", pred_fn_pairs)
    if default is None:
        *pairs, (_, default) = pairs
    for pred, function in reversed(pairs):
        default = functools.partial(cond, pred, function, default)
    return _function("case", default)()


def switch_case(
    branch_index: Tensor,
    branch_fns: Any,
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """Call the function numbered `branch_index`, or else `default` or the highest-numbered one.

    `branch_fns` is a list of functions, a list of (number, function), or a dict.
    """
    if isinstance(branch_fns, dict):
        branch_fns = list(branch_fns.items())
    elif isinstance(branch_fns, list | tuple) and all(map(callable, branch_fns)):
        branch_fns = list(enumerate(branch_fns))
    pairs = sorted(_pairs("switch_case", branch_fns), key=lambda pair: pair[0])
    numbers = [number for number, _ in pairs]
    if len(set(numbers)) != len(numbers):
        raise invalid("switch_case", "one function for each number", numbers)
    return case([(branch_index == number, function) for number, function in pairs], default)


def while_loop(
    cond: Callable[..., Tensor],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """Replace `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)` is true."""
    test, step = _function("while_loop", cond), _function("while_loop", body)
    if not isinstance(loop_vars, list | tuple):
        raise wrong_type(
            "while_loop", "a list or tuple of loop variables", type(loop_vars).__name__
        )
    if not loop_vars:
        raise invalid("while_loop", "at least one loop variable", loop_vars)
    state = tuple(loop_vars)

    def advance() -> None:
        nonlocal state
        results = step(*state)
        results = tuple(results) if isinstance(results, list | tuple) else (results,)
        if len(results) != len(state):
            raise invalid("while_loop", f"a body that returns {len(state)} values", len(results))
        state = results

    flow.while_loop(lambda: flow.truth(test(*state)), advance, None)
    return list(state)


def _pairs(op: str, pairs: Any) -> list[tuple[Any, Callable[[], Any]]]:
    is_listed = isinstance(pairs, list | tuple) and len(pairs) > 0
    if not is_listed or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise wrong_type(op, "a list of pairs, each ending in a function", repr(pairs))
    return list(pairs)


def _function(op: str, function: Any) -> Any:
    if not callable(function):
        raise wrong_type(op, "a function", type(function).__name__)
    return callee(function)
