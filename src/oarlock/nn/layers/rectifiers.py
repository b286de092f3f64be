"""ReLU and its relatives, as layers."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.nn.functional import activation as F
from oarlock.nn.initializer import Constant
from oarlock.nn.layers.activation import Activation
from oarlock.nn.parameter import AttrLike

__all__ = ["LeakyReLU", "PReLU", "RReLU", "ReLU", "ReLU6", "ThresholdedReLU"]


class ReLU(Activation):
    """`max(x, 0)`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(Activation):
    """`x` limited to `[0, 6]`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class LeakyReLU(Activation):
    """`x`, times `negative_slope` where it is negative."""

    _options = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(name)
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, self._negative_slope)


class PReLU(Activation):
    """`LeakyReLU` with a learnt slope, or with one for each of `num_parameters` channels."""

    _options = ("num_parameters", "data_format", "init", "dtype")

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        self._num_parameters = num_parameters
        self._init = init
        self._data_format = data_format
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, dtypes.default_float(), False, Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self._data_format)


class RReLU(Activation):
    """`LeakyReLU` with random slopes from `[lower, upper)` in training, and else their mean."""

    _options = ("lower", "upper")

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(name)
        self._lower = lower
        self._upper = upper

    def forward(self, x: Tensor) -> Tensor:
        return F.rrelu(x, self._lower, self._upper, self.training)


class ThresholdedReLU(Activation):
    """`x` where it exceeds `threshold`, and `value` elsewhere."""

    _options = ("threshold", "value")

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold = threshold
        self._value = value

    def forward(self, x: Tensor) -> Tensor:
        return F.thresholded_relu(x, self._threshold, self._value)
