"""`Linear`, with a choice of how its weight is stored."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.incubate.nn.functional import fused_linear
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import AttrLike


class FusedLinear(Layer):
    """`input @ weight + bias`. With `transpose_weight` the weight is shaped [out, in]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        transpose_weight: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtypes.get_default_dtype())
        shape = [out_features, in_features] if transpose_weight else [in_features, out_features]
        self.weight = self.create_parameter(shape, weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self.transpose_weight = transpose_weight
        self.name = name

    def forward(self, input: Tensor) -> Tensor:
        return fused_linear(input, self.weight, self.bias, self.transpose_weight)
