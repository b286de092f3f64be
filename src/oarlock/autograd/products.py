"""Products of a function's Jacobian with a vector, on either side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock.autograd.arguments import OptionalTensors, Tensors, gradient_list, tensor_list
from oarlock.autograd.grad_mode import enable_grad
from oarlock.autograd.passes import grad
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dtypes import FLOATING
from oarlock.foundation.errors import wrong_type
from oarlock.ops.memory import clone, full


@enable_grad()
def vjp(func: Callable[..., Any], xs: Tensors, v: OptionalTensors = None) -> tuple[Any, Any]:
    """`func(xs)`, and `v` times its Jacobian: one product per input. `v` defaults to ones."""
    result, inputs, outputs = _evaluate("vjp", func, xs)
    products = gradients_or_zeros(outputs, inputs, gradient_list("vjp", "v", v, outputs))
    return result, _shaped_like(xs, products)


@enable_grad()
def jvp(func: Callable[..., Any], xs: Tensors, v: OptionalTensors = None) -> tuple[Any, Any]:
    """`func(xs)`, and its Jacobian times `v`: one product per output. `v` defaults to ones."""
    result, inputs, outputs = _evaluate("jvp", func, xs)
    tangents = gradient_list("jvp", "v", v, inputs)
    # The backward pass is linear in its seeds, and its own gradient is the product wanted.
    seeds = [new_variable("jvp", zeros_like(y)) for y in outputs]
    products = gradients_or_zeros(gradients_or_zeros(outputs, inputs, seeds), seeds, tangents)
    return result, _shaped_like(result, products)


def gradients_or_zeros(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], weights: Sequence[Tensor | None]
) -> list[Tensor]:
    """Gradients that can be differentiated again, with zeros for an unused input."""
    found = grad(outputs, inputs, weights, create_graph=True, allow_unused=True)
    return [zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)]


@beside_inputs
def zeros_like(x: Tensor) -> Tensor:
    return full(x._data.shape, 0, x._data.dtype)


def _evaluate(
    op: str, func: Callable[..., Any], xs: Tensors
) -> tuple[Any, list[Tensor], list[Tensor]]:
    if not callable(func):
        raise wrong_type(op, "a function", type(func).__name__)
    # Copies, so that equal or related arguments still get a partial derivative each.
    inputs = [new_variable(op, clone(x)) for x in tensor_list(op, "xs", xs)]
    result = func(*map(clone, inputs))
    return result, inputs, tensor_list(op, "the function's result", result)


def new_variable(op: str, x: Tensor) -> Tensor:
    if x._data.dtype not in FLOATING:
        raise wrong_type(op, "floating inputs and outputs", x._data.dtype)
    x.stop_gradient = False
    return x


def _shaped_like(model: Tensors, tensors: list[Tensor]) -> Tensor | tuple[Tensor, ...]:
    return tensors[0] if isinstance(model, Tensor) else tuple(tensors)
