"""What programs written for older Paddle releases ask of a layer's `_helper`."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.nn.initializer import Initializer
from oarlock.nn.parameter import AttrLike, Parameter, new_parameter
from oarlock.tensor.arguments import Ints


class LayerHelper(NamedTuple):
    name: str

    def get_default_dtype(self) -> str:
        return dtypes.get_default_dtype()

    def create_parameter(
        self,
        attr: AttrLike,
        shape: Ints,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Parameter | None:
        if attr is False:
            return None
        return new_parameter(self.name, shape, attr, dtype, is_bias, default_initializer)
