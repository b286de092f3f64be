"""Batch normalisation by the statistics of all ranks' batches together."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes, job
from oarlock.foundation.dims import largest
from oarlock.foundation.errors import wrong_type
from oarlock.nn.layer import Layer
from oarlock.nn.layers.batch_normalization import _BatchNormBase
from oarlock.nn.parameter import AttrLike
from oarlock.nn.running_statistics import check_statistics, read_settings, update_statistic
from oarlock.ops.collectives import sum_across_ranks
from oarlock.ops.graph_marks import stop_gradient
from oarlock.ops.memory import cast, full
from oarlock.ops.shape_rules import require_dtype
from oarlock.tensor import stack

__all__ = ["SyncBatchNorm"]


class SyncBatchNorm(_BatchNormBase):
    """Batch normalisation as if the ranks' batches were one. They may differ in size."""

    _ranks = (2, 3, 4, 5)
    _formats = ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC")

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name
        )

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)

    def _normalize(self, x: Tensor, data_format: str, use_global_stats: bool | None) -> Tensor:
        if job.size() == 1 or use_global_stats or not self.training:
            return super()._normalize(x, data_format, use_global_stats)
        op, axis = "SyncBatchNorm", 1 if data_format[1] == "C" else x.ndim - 1
        momentum, epsilon = read_settings(op, self._momentum, self._epsilon)
        require_dtype(op, "an input", x._data, dtypes.FLOATING)
        check_statistics(op, x.shape[axis], self._mean, self._variance)
        out, mean, variance = _normalize_together(x, self.weight, self.bias, axis, epsilon)
        update_statistic(op, self._mean, stop_gradient(mean), momentum)
        update_statistic(op, self._variance, stop_gradient(variance), momentum)
        return out

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """`layer`, with each `BatchNorm1D`, `2D` and `3D` replaced. The parameters are kept."""
        if not isinstance(layer, Layer):
            raise wrong_type("convert_sync_batchnorm", "a Layer", type(layer).__name__)
        converted = layer
        if isinstance(layer, _BatchNormBase) and not isinstance(layer, SyncBatchNorm):
            converted = cls.__new__(cls)
            converted.__setstate__(layer.__getstate__())
        for name, child in list(converted._sub_layers.items()):
            if child is not None:
                converted.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return converted


@beside_inputs
def _normalize_together(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, axis: int, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The result, the mean and the variance, for one message each way."""
    dtype, others = x._data.dtype, [other for other in range(x.ndim) if other != axis]
    wide = dtypes.FLOAT32 if dtype in dtypes.HALF else dtype
    along = [-1 if other == axis else 1 for other in range(x.ndim)]
    values = math.prod(x.shape[other] for other in others)
    x = cast(x, wide)

    # Sums of deviations from a rank's own mean do not cancel, and are merged in float64.
    pivot = stop_gradient(x).sum(others) / full((), largest(values, 1), wide)
    deviation = x - pivot.reshape(along)
    first, second, pivot = (
        cast(part, dtypes.FLOAT64)
        for part in (deviation.sum(others), (deviation * deviation).sum(others), pivot)
    )
    count = full(pivot._data.shape, values, dtypes.FLOAT64)
    own = [count, first + count * pivot, second + (2 * first + count * pivot) * pivot]
    count, total, squares = sum_across_ranks(stack(own), None)[0].unbind()
    count = count.clip(min=1)
    mean = total / count
    variance = (squares / count - mean * mean).clip(min=0)

    scale = (variance + epsilon).rsqrt()
    if weight is not None:
        scale = scale * cast(weight, dtypes.FLOAT64)
    shift = (pivot - mean) * scale
    if bias is not None:
        shift = shift + cast(bias, dtypes.FLOAT64)
    out = deviation * cast(scale, wide).reshape(along) + cast(shift, wide).reshape(along)
    return cast(out, dtype), mean, variance
