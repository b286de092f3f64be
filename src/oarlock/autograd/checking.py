"""Checking a function's gradients against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.autograd.grad_mode import enable_grad
from oarlock.autograd.nesting import map_nested, tensors_in
from oarlock.autograd.passes import grad
from oarlock.autograd.products import gradients_or_zeros
from oarlock.backends.devices import on_host
from oarlock.core.mutation import overwrite
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import beside
from oarlock.foundation import random
from oarlock.foundation.dtypes import COMPLEX, FLOAT64, INEXACT, Array
from oarlock.foundation.errors import invalid, unsupported, wrong_type

__all__ = ["gradcheck"]

# Computes the floating outputs from the present values of the variables.
_Evaluate = Callable[[], list[Tensor]]


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    order: int = 1,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Compare each derivative of `func(*inputs)`, up to `order`, with central differences.

    It varies the tensors in `inputs` that need a gradient, which must be float64, and then puts
    their values back. A mismatch is an `AssertionError`, or gives False without `raise_exception`.
    """
    if type(order) is not int or order < 1:
        raise invalid("gradcheck", "an order of 1 or more", repr(order))
    if not eps > 0:
        raise invalid("gradcheck", "a positive eps", eps)
    arguments = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    arguments = map_nested(_as_leaf, arguments)
    variables = _variables_in(arguments)
    random_state = random.get_state()

    def evaluate() -> list[Tensor]:
        random.set_state(random_state)  # So that dropout is the same function each time.
        outputs = [y for y in tensors_in(func(*arguments)) if y._data.dtype in INEXACT]
        if any(y._data.dtype in COMPLEX for y in outputs):
            raise unsupported("gradcheck", "a complex result, as opposed to its `as_real`,")
        if not outputs:
            raise invalid("gradcheck", "a function that returns a floating tensor", "none")
        return outputs

    checked: _Evaluate = evaluate
    for current in range(1, order + 1):
        if current > 1:
            checked, variables = _differentiated(checked, variables)
        if (mismatch := _first_mismatch(checked, variables, eps, atol, rtol)) is not None:
            if raise_exception:
                raise AssertionError(f"gradcheck: at order {current}, {mismatch}")
            return False
    return True


def _variable(array: Array, like: Tensor) -> Tensor:
    tensor = beside("gradcheck", wrap(array), like)
    tensor.stop_gradient = False
    return tensor


def _as_leaf(x: Tensor) -> Tensor:
    return x if x.stop_gradient or x.is_leaf else _variable(on_host(x._data).copy(), x)


def _variables_in(arguments: list[Any]) -> list[Tensor]:
    variables = list({id(x): x for x in tensors_in(arguments) if x._edge is not None}.values())
    if not variables:
        raise invalid("gradcheck", "an input with stop_gradient=False", "none")
    for x in variables:
        if x._data.dtype != FLOAT64:
            raise wrong_type("gradcheck", "float64 inputs, to tell errors from rounding", x.dtype)
    return variables


def _differentiated(evaluate: _Evaluate, variables: list[Tensor]) -> tuple[_Evaluate, list[Tensor]]:
    """The backward pass as a function of the variables and of its own, random, seeds."""
    generator = np.random.default_rng(0)
    seeds = [_variable(generator.uniform(0.5, 1.5, y._data.shape), y) for y in evaluate()]
    return lambda: gradients_or_zeros(evaluate(), variables, seeds), [*variables, *seeds]


def _first_mismatch(
    evaluate: _Evaluate, variables: list[Tensor], eps: float, atol: float, rtol: float
) -> str | None:
    outputs = evaluate()
    analytic = [_analytic_jacobians(y, variables) for y in outputs]
    for i, x in enumerate(variables):
        for j, numeric in enumerate(_numeric_jacobians(evaluate, outputs, x, eps)):
            wrong = np.argwhere(~np.isclose(analytic[j][i], numeric, rtol, atol))
            if len(wrong):
                at, split = tuple(wrong[0].tolist()), outputs[j].ndim
                return (
                    f"the derivative of output {j} at {list(at[:split])} by input {i} at "
                    f"{list(at[split:])} is {analytic[j][i][at]:.8g} by backward and "
                    f"{numeric[at]:.8g} by finite differences"
                )
    return None


def _analytic_jacobians(y: Tensor, variables: list[Tensor]) -> list[Array]:
    shape = y._data.shape
    jacobians = [np.zeros(shape + x._data.shape) for x in variables]
    for position in np.ndindex(shape):
        seed = np.zeros(shape, y._data.dtype)
        seed[position] = 1
        # Not `create_graph`, which would skip the fused gradients that training uses.
        rows = grad(y, variables, wrap(seed), retain_graph=True, allow_unused=True)
        for jacobian, row in zip(jacobians, rows, strict=True):
            if row is not None:
                jacobian[position] = on_host(row._data)
    return jacobians


def _numeric_jacobians(
    evaluate: _Evaluate, outputs: list[Tensor], x: Tensor, eps: float
) -> list[Array]:
    original = on_host(x._data).copy()
    jacobians = [np.zeros(y._data.shape + original.shape) for y in outputs]
    try:
        for position in np.ndindex(original.shape):
            for step in (eps, -eps):
                moved = original.copy()
                moved[position] += step
                # In place, since the function may reach `x` other than through its arguments.
                overwrite("gradcheck", x, wrap(moved), spare_graphs=True)
                for jacobian, y in zip(jacobians, evaluate(), strict=True):
                    jacobian[(..., *position)] += on_host(y._data).astype(FLOAT64) / (2 * step)
    finally:
        overwrite("gradcheck", x, wrap(original), spare_graphs=True)
    return jacobians
