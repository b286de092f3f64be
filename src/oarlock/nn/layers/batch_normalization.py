"""Batch normalisation layers."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid
from oarlock.nn import functional
from oarlock.nn.functional.batch_normalization import batch_norm
from oarlock.nn.initializer import Constant
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import AttrLike
from oarlock.nn.running_statistics import create_statistics, statistics_dtype
from oarlock.tensor.arguments import shape_of

__all__ = ["BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D"]

# The legacy layer names its activation by Paddle's old op names.
_SAME_NAMES = "elu gelu mish relu relu6 selu sigmoid silu softmax softsign swish tanh"
_ACTIVATIONS = {
    **{name: getattr(functional, name) for name in _SAME_NAMES.split()},
    "hard_sigmoid": lambda x: functional.hardsigmoid(x, slope=0.2),
    "hard_swish": functional.hardswish,
}


class _Normalization(Layer):
    _stays_in_float32 = True

    def __init__(
        self,
        channels: int,
        momentum: float,
        epsilon: float,
        attrs: tuple[AttrLike, AttrLike],
        dtype: DTypeLike,
        statistic_names: tuple[str | None, str | None],
        do_model_average: bool = True,
    ) -> None:
        dtype = statistics_dtype(dtype)
        super().__init__(dtype=dtype.name)
        self._momentum = momentum
        self._epsilon = epsilon
        self.weight = self.create_parameter([channels], attrs[0], dtype, False, Constant(1.0))
        self.bias = self.create_parameter([channels], attrs[1], dtype, is_bias=True)
        self._mean, self._variance = create_statistics(
            self, [channels], dtype, statistic_names, do_model_average
        )

    def _normalize(self, x: Tensor, data_format: str, use_global_stats: bool | None) -> Tensor:
        return batch_norm(
            x,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            self.training,
            self._momentum,
            self._epsilon,
            data_format,
            use_global_stats,
        )


class _BatchNormBase(_Normalization):
    _ranks: tuple[int, ...]
    _formats: tuple[str, ...]

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        if data_format not in self._formats:
            needs = f"a data_format among {', '.join(self._formats)}"
            raise invalid(type(self).__name__, needs, repr(data_format))
        names = (None, None) if name is None else (f"{name}_mean", f"{name}_variance")
        attrs = (weight_attr, bias_attr)
        super().__init__(num_features, momentum, epsilon, attrs, dtypes.default_float(), names)
        self._num_features = num_features
        self._weight_attr, self._bias_attr = attrs
        self._data_format = data_format
        self._use_global_stats = use_global_stats
        self._name = name

    def forward(self, input: Tensor) -> Tensor:
        op = type(self).__name__
        if len(shape := shape_of(op, input)) not in self._ranks:
            needs = f"an input with {' or '.join(map(str, self._ranks))} axes"
            raise invalid(op, needs, list(shape))
        return self._normalize(input, self._data_format, self._use_global_stats)

    def extra_repr(self) -> str:
        text = f"num_features={self._num_features}, momentum={self._momentum}"
        text += f", epsilon={self._epsilon}"
        if self._data_format != "NCHW":
            text += f", data_format={self._data_format}"
        return text if self._name is None else f"{text}, name={self._name}"


class BatchNorm1D(_BatchNormBase):
    """Batch normalisation of [N, C] vectors, or of sequences in NCL or NLC format."""

    _ranks = (2, 3)
    _formats = ("NCL", "NLC", "NC", "NCHW", "NHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        attrs = (weight_attr, bias_attr)
        super().__init__(
            num_features, momentum, epsilon, *attrs, data_format, use_global_stats, name
        )


class BatchNorm2D(_BatchNormBase):
    """Batch normalisation of images in NCHW or NHWC format."""

    _ranks = (4,)
    _formats = ("NCHW", "NHWC")


class BatchNorm3D(_BatchNormBase):
    """Batch normalisation of volumes in NCDHW or NDHWC format."""

    _ranks = (5,)
    _formats = ("NCDHW", "NDHWC", "NCHW", "NHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        attrs = (weight_attr, bias_attr)
        super().__init__(
            num_features, momentum, epsilon, *attrs, data_format, use_global_stats, name
        )


class BatchNorm(_Normalization):
    """Paddle's older batch normalisation, for any number of axes, with an optional activation.

    `in_place` is a hint about memory that, as in Paddle's dynamic mode, changes nothing.
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        if act is not None and act not in _ACTIVATIONS:
            raise invalid("BatchNorm", f"an act among {', '.join(_ACTIVATIONS)}", repr(act))
        super().__init__(
            num_channels,
            momentum,
            epsilon,
            (param_attr, bias_attr),
            dtype,
            (moving_mean_name, moving_variance_name),
            do_model_average_for_mean_and_var,
        )
        self._act = act
        self._data_layout = data_layout
        self._use_global_stats = use_global_stats
        self._trainable_statistics = trainable_statistics
        self.training = not is_test

    def forward(self, input: Tensor) -> Tensor:
        from_batch = (self.training or self._trainable_statistics) and not self._use_global_stats
        out = self._normalize(input, self._data_layout, not from_batch)
        if self._act is not None:
            out = _ACTIVATIONS[self._act](out)
        return out
