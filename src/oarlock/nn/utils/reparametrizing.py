"""Replacing a layer's parameter by a function of other ones, computed before each call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeVar

from oarlock.core.mutation import overwrite
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn import geometry, spectral
from oarlock.nn.functional.normalization import normalize
from oarlock.nn.initializer import Assign
from oarlock.nn.layer import Layer
from oarlock.nn.layers.basic import Linear
from oarlock.nn.layers.convolution import Conv1DTranspose, Conv2DTranspose, Conv3DTranspose
from oarlock.nn.parameter import ParamAttr, Parameter
from oarlock.ops import reduction
from oarlock.ops.views import reshaped
from oarlock.tensor.arguments import axis_of
from oarlock.tensor.random import randn

__all__ = ["remove_weight_norm", "spectral_norm", "weight_norm"]

L = TypeVar("L", bound=Layer)

# Keeps the direction of a vector of zeros finite.
_LEAST_SQUARE = 1e-24


def weight_norm(layer: L, name: str = "weight", dim: int | None = 0) -> L:
    """Train the length and the direction of `name` apart, as `name_g` and `name_v`.

    Each slice along `dim` has its own length. With None or -1, the whole tensor has one.
    """
    weight = _parameter("weight_norm", layer, name)
    if dim is not None and not -weight.ndim <= dim < weight.ndim:
        raise failed_assertion("weight_norm", f"a dim among {weight.ndim} axes", dim)
    axes = tuple(
        a for a in range(weight.ndim) if dim in (None, -1) or a != (dim or 0) % weight.ndim
    )
    hook = _WeightNorm(name, axes)
    length = (reduction.sum(weight.detach().square(), axes, False) + 1e-12).sqrt()
    layer.add_parameter(f"{name}_v", _new_parameter(layer, weight, weight.trainable))
    layer.add_parameter(f"{name}_g", _new_parameter(layer, length, weight.trainable))
    delattr(layer, name)
    setattr(layer, name, hook.weight(layer))
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: L, name: str = "weight") -> L:
    """Make `name` a parameter again, with the value that `weight_norm` now gives it."""
    for key, entry in layer._forward_pre_hooks.items():
        if isinstance(hook := entry.function, _WeightNorm) and hook.name == name:
            weight = _new_parameter(
                layer, hook.weight(layer), getattr(layer, f"{name}_v").trainable
            )
            for member in (name, f"{name}_g", f"{name}_v"):
                delattr(layer, member)
            layer.add_parameter(name, weight)
            del layer._forward_pre_hooks[key]
            return layer
    raise invalid("remove_weight_norm", "a name that weight_norm was applied to", repr(name))


def spectral_norm(
    layer: L,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> L:
    """Divide `name`, kept as `name_orig`, by an estimate of its largest singular value.

    Each call in training improves the estimate. `dim` is the axis of the weight's outputs.
    """
    op = "spectral_norm"
    weight = _parameter(op, layer, name)
    if dim is None:
        dim = int(isinstance(layer, Linear | Conv1DTranspose | Conv2DTranspose | Conv3DTranspose))
    steps = geometry.integer(op, "n_power_iterations", n_power_iterations, 1)
    hook = _SpectralNorm(name, axis_of(op, dim, weight.ndim), steps, eps)
    layer.add_parameter(f"{name}_orig", weight)
    delattr(layer, name)
    setattr(layer, name, weight.clone())
    rows = weight.shape[hook.axis]
    for suffix, size in (("u", rows), ("v", weight.size // rows)):
        start = randn([size], weight.dtype, device=weight.place)
        layer.register_buffer(f"{name}_{suffix}", hook.unit(start))
    layer.register_forward_pre_hook(hook)
    return layer


@dataclass(frozen=True)
class _WeightNorm:
    name: str
    # What each length is taken over.
    axes: tuple[int, ...]

    def weight(self, layer: Layer) -> Tensor:
        direction: Tensor = getattr(layer, f"{self.name}_v")
        length = reduction.sum(direction.square(), self.axes, True).clip(_LEAST_SQUARE).sqrt()
        return direction * (reshaped(getattr(layer, f"{self.name}_g"), length._data.shape) / length)

    def __call__(self, layer: Layer, inputs: Any) -> None:
        setattr(layer, self.name, self.weight(layer))


@dataclass(frozen=True)
class _SpectralNorm:
    name: str
    axis: int
    steps: int
    eps: float

    def unit(self, vector: Tensor) -> Tensor:
        return normalize(vector, axis=0, epsilon=self.eps)

    def __call__(self, layer: Layer, inputs: Any) -> None:
        weight, kept_u, kept_v = (getattr(layer, f"{self.name}_{s}") for s in ("orig", "u", "v"))
        matrix = spectral.as_matrix(weight, self.axis)
        if layer.training:
            u, v = spectral.iterated(matrix, kept_u, kept_v, self.steps, self.unit)
            overwrite("spectral_norm", kept_u, u, spare_graphs=True)
            overwrite("spectral_norm", kept_v, v, spare_graphs=True)
        else:
            # Copies, since a call in training may move the buffers before this one's backward.
            u, v = kept_u.clone(), kept_v.clone()
        setattr(layer, self.name, weight / (u @ matrix @ v))


def _parameter(op: str, layer: Layer, name: str) -> Parameter:
    for entry in layer._forward_pre_hooks.values():
        if isinstance(hook := entry.function, _WeightNorm | _SpectralNorm) and hook.name == name:
            raise RuntimeError(f"{op}: needs a parameter that is not normalised yet, got {name!r}")
    parameter: Parameter | None = layer._parameters.get(name)
    if parameter is None:
        raise KeyError(f"{op}: needs the name of one of the layer's parameters, got {name!r}")
    return parameter


def _new_parameter(layer: Layer, value: Tensor, trainable: bool) -> Parameter:
    attr = ParamAttr(initializer=Assign(value.detach()), trainable=trainable)
    parameter: Parameter = layer.create_parameter(value.shape, attr, value.dtype)
    return parameter
