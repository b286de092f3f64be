"""Layers that weigh or choose among the features along an axis."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion
from oarlock.nn.functional import activation as F
from oarlock.nn.functional import gating
from oarlock.nn.layers.activation import Activation
from oarlock.nn.properties import alias_of
from oarlock.tensor.arguments import accepts_aliases, shape_of

__all__ = ["GLU", "LogSoftmax", "Maxout", "Softmax", "Softmax2D"]


class Softmax(Activation):
    """The exponentials of `x`, scaled to add up to one along `axis`."""

    _options = ("axis",)

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)


class LogSoftmax(Activation):
    """The logarithm of `Softmax`."""

    _options = ("axis",)

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, self._axis)


class Softmax2D(Activation):
    """`Softmax` over the channels of an image [C, H, W], or of a batch of them."""

    def forward(self, x: Tensor) -> Tensor:
        if len(shape := shape_of("Softmax2D", x)) not in (3, 4):
            raise failed_assertion(
                "Softmax2D", "a tensor with 3 or 4 dimensions", f"shape {list(shape)}"
            )
        return F.softmax(x, -3)


class GLU(Activation):
    """The first half of `x` along `axis`, times the sigmoid of the second half."""

    _options = ("axis",)
    dim = alias_of("_axis")

    @accepts_aliases(dim="axis")
    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(name)
        self._axis = axis

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return gating.glu(x, self._axis)


class Maxout(Activation):
    """The largest of every `groups` neighbouring channels."""

    _options = ("groups", "axis")

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(name)
        self._groups = groups
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return gating.maxout(x, self._groups, self._axis)
