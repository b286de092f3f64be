"""Normalisation layers that keep no statistics of the batch."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn import geometry, spectral
from oarlock.nn.functional import normalization
from oarlock.nn.initializer import Constant, Normal
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import AttrLike, ParamAttr
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import accepts_aliases, axis_of, integers, shape_of
from oarlock.tensor.devices import Device

__all__ = [
    "GroupNorm",
    "InstanceNorm1D",
    "InstanceNorm2D",
    "InstanceNorm3D",
    "LocalResponseNorm",
    "SpectralNorm",
]


class GroupNorm(Layer):
    """Normalises each sample's groups of channels, then applies a learnt scale and shift."""

    @accepts_aliases(eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: Device = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or dtypes.get_default_dtype())
        channels_last = normalization.has_channels_last("GroupNorm", data_format)
        self._data_format = "NHWC" if channels_last else "NCHW"
        self._num_groups = num_groups
        self._num_channels = num_channels
        self._epsilon = epsilon
        self._weight_attr = weight_attr = weight_attr if affine else False
        self._bias_attr = bias_attr = bias_attr if affine else False
        shape = [num_channels]
        self.weight = self.create_parameter(shape, weight_attr, dtype, False, Constant(1), device)
        self.bias = self.create_parameter(shape, bias_attr, dtype, True, Constant(0), device)
        for parameter in self.parameters():
            # Models freeze this layer by giving it a learning rate of zero.
            if parameter.optimize_attr["learning_rate"] == 0:
                parameter.stop_gradient = True

    def forward(self, input: Tensor) -> Tensor:
        return normalization.group_norm(
            input,
            self._num_groups,
            epsilon=self._epsilon,
            weight=self.weight,
            bias=self.bias,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        sizes = f"num_groups={self._num_groups}, num_channels={self._num_channels}"
        return f"{sizes}, epsilon={self._epsilon}"


class _InstanceNormBase(Layer):
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if (weight_attr is False) != (bias_attr is False):
            needs = "False for both weight_attr and bias_attr or for neither"
            raise failed_assertion(type(self).__name__, needs, "it for one")
        self._num_features = num_features
        self._epsilon = epsilon
        self._momentum = momentum
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self._data_format = data_format
        self.scale = self.create_parameter([num_features], weight_attr, None, False, Constant(1))
        self.bias = self.create_parameter([num_features], bias_attr, None, True, Constant(0))

    def forward(self, input: Tensor) -> Tensor:
        op = type(self).__name__
        if len(shape := shape_of(op, input)) not in self._ranks:
            needs = f"an input with {' or '.join(map(str, self._ranks))} axes"
            raise invalid(op, needs, list(shape))
        return normalization.instance_norm(
            input,
            None,
            None,
            self.scale,
            self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNormBase):
    """Normalises each channel of each signal, then applies a learnt `scale` and `bias`."""

    _ranks = (2, 3)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


class InstanceNorm2D(_InstanceNormBase):
    """Normalises each channel of each image, then applies a learnt `scale` and `bias`."""

    _ranks = (4,)


class InstanceNorm3D(_InstanceNormBase):
    """Normalises each channel of each volume, then applies a learnt `scale` and `bias`."""

    _ranks = (5,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, epsilon, momentum, weight_attr, bias_attr, data_format)


class LocalResponseNorm(Layer):
    """Damps each element by the squares of its neighbours along the channels."""

    def __init__(
        self,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size = size
        self.alpha = alpha
        self.beta = beta
        self.k = k
        self.data_format = data_format
        self.name = name

    def forward(self, input: Tensor) -> Tensor:
        settings = self.size, self.alpha, self.beta, self.k
        return normalization.local_response_norm(input, *settings, self.data_format)

    def extra_repr(self) -> str:
        text = f"size={self.size}, alpha={self.alpha}, beta={self.beta}, k={self.k}"
        if self.data_format != "NCHW":
            text += f", data_format={self.data_format}"
        return text if self.name is None else f"{text}, name={self.name}"


class SpectralNorm(Layer):
    """Divides the weight that it is called on by an estimate of its largest singular value.

    As in Paddle, every call starts from the same vectors. `utils.spectral_norm` refines its own.
    """

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        op = "SpectralNorm"
        self._weight_shape = shape = list(integers(op, "'weight_shape'", weight_shape))
        if len(shape) < 2 or min(shape) < 1:
            raise invalid(op, "a weight_shape of two or more positive sizes", shape)
        self._dim = axis_of(op, dim, len(shape))
        self._power_iters = geometry.integer(op, "power_iters", power_iters, 0)
        self._eps = eps
        rows, frozen = shape[self._dim], ParamAttr(trainable=False)
        columns = math.prod(shape) // rows
        self.weight_u = self.create_parameter([rows], frozen, dtype, False, Normal())
        self.weight_v = self.create_parameter([columns], frozen, dtype, False, Normal())

    def forward(self, x: Tensor) -> Tensor:
        if differ("SpectralNorm", shape := shape_of("SpectralNorm", x), tuple(self._weight_shape)):
            raise invalid("SpectralNorm", f"a weight of shape {self._weight_shape}", list(shape))
        matrix, vectors = spectral.as_matrix(x, self._dim), (self.weight_u, self.weight_v)
        u, v = spectral.iterated(matrix, *vectors, self._power_iters, self._unit)
        return x / (u @ matrix @ v)

    def _unit(self, vector: Tensor) -> Tensor:
        return vector / (vector.norm() + self._eps)
