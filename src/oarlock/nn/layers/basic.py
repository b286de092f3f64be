"""Linear maps, and the layers that only pass data on."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.nn.functional.affine import bilinear, linear
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import AttrLike
from oarlock.tensor.shaping import flatten

__all__ = ["Bilinear", "Flatten", "Identity", "Linear"]


class Linear(Layer):
    """`input @ weight + bias`, with a weight shaped [in_features, out_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtypes.get_default_dtype())
        self._weight_attr = weight_attr
        self._bias_attr = bias_attr
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self.name = name

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        settings = f"in_features={rows}, out_features={columns}, dtype={self._dtype}"
        return f"{settings}, name={self.name}" if self.name else settings


class Bilinear(Layer):
    """`x1 @ weight[k] @ x2 + bias[0, k]` for each output `k`, row by row."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtypes.get_default_dtype())
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return bilinear(x1, x2, self.weight, self.bias)

    def extra_repr(self) -> str:
        outputs, left, right = self.weight.shape
        sizes = f"in1_features={left}, in2_features={right}, out_features={outputs}"
        return f"{sizes}, dtype={self._dtype}"


class Identity(Layer):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Flatten(Layer):
    """Merges the axes from `start_axis` to `stop_axis`, both included."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis = start_axis
        self.stop_axis = stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return flatten(input, self.start_axis, self.stop_axis)
