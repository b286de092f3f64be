"""Gradients of random draws that are no simple function of their parameters."""

from __future__ import annotations

from oarlock.backends import copies
from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import FLOAT64, FLOATING
from oarlock.ops.graph_marks import without_derivative
from oarlock.ops.memory import cast
from oarlock.ops.shape_rules import require_shape, shared_dtype
from oarlock.ops.special import gammainc_slope, lgamma


def _infer_gamma_quantile(draw: Typed, concentration: Typed) -> TensorType:
    require_shape("Gamma", "a concentration", concentration, draw.shape)
    return TensorType(draw.shape, shared_dtype("Gamma", FLOATING, draw, concentration))


def _concentration_grad(grad: Tensor, draw: Tensor, concentration: Tensor) -> Tensor:
    x, shape = cast(draw, FLOAT64), cast(concentration, FLOAT64)
    density = ((shape - 1) * x.log() - x - lgamma(shape)).exp()
    slope = cast(-gammainc_slope(shape, x) / density, grad._data.dtype)
    reason = "Gamma.rsample: a second derivative in the concentration is not supported"
    return grad * without_derivative(slope, [concentration], reason)


@primitive(
    infer=_infer_gamma_quantile,
    kernel=lambda draw, concentration: copies.clone(draw),
    grads={"draw": None, "concentration": _concentration_grad},
)
def at_gamma_quantile(draw: Tensor, concentration: Tensor) -> Tensor:
    """A standard gamma draw, which moves with the concentration so as to keep its quantile."""
