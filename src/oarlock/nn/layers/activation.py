"""Activation functions as layers."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.nn.functional import activation as F
from oarlock.nn.layer import Layer
from oarlock.nn.properties import alias_of
from oarlock.tensor.arguments import accepts_aliases

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LogSigmoid",
    "Mish",
    "SiLU",
    "Sigmoid",
    "Silu",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Swish",
    "Tanh",
    "Tanhshrink",
]


class Activation(Layer):
    """What the activation layers share."""

    # The options that the layer prints. Each is kept under its name with an underscore before it.
    _options: tuple[str, ...] = ()

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self._name = name

    def extra_repr(self) -> str:
        options = (*self._options, "name") if self._name else self._options
        return ", ".join(f"{option}={getattr(self, f'_{option}')}" for option in options)


class ELU(Activation):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    _options = ("alpha",)

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, self._alpha)


class CELU(Activation):
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""

    _options = ("alpha",)

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.celu(x, self._alpha)


class SELU(Activation):
    """`scale * elu(x, alpha)`."""

    _options = ("scale", "alpha")

    def __init__(
        self, scale: float = F.SELU_SCALE, alpha: float = F.SELU_ALPHA, name: str | None = None
    ) -> None:
        super().__init__(name)
        self._scale = scale
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return F.selu(x, self._scale, self._alpha)


class Sigmoid(Activation):
    """`1 / (1 + exp(-x))`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Tanh(Activation):
    """The hyperbolic tangent."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class GELU(Activation):
    """`x` times the normal distribution function at `x`. True or "tanh" approximates that."""

    _options = ("approximate",)

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(name)
        self._approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, self._approximate)


class Silu(Activation):
    """`x * sigmoid(x)`."""

    _options = ("inplace",)

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(name)
        self._inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, self._inplace)


SiLU = Silu


class Swish(Activation):
    """`x * sigmoid(x)`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


class Mish(Activation):
    """`x * tanh(softplus(x))`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


class Hardswish(Activation):
    """`x * relu6(x + 3) / 6`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


class Hardsigmoid(Activation):
    """`x / 6 + 1 / 2`, limited to `[0, 1]`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


class Hardtanh(Activation):
    """`x` limited to `[min, max]`."""

    _options = ("min", "max")

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(name)
        self._min = min
        self._max = max

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, self._min, self._max)


class Hardshrink(Activation):
    """`x`, or zero where its magnitude is below `threshold`."""

    _options = ("threshold",)
    lambd = alias_of("_threshold")

    @accepts_aliases(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold = threshold

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.hardshrink(x, self._threshold)


class Softshrink(Activation):
    """`x` moved towards zero by `threshold`, and no further than zero."""

    _options = ("threshold",)
    lambd = alias_of("_threshold")

    @accepts_aliases(lambd="threshold")
    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(name)
        self._threshold = threshold

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return F.softshrink(x, self._threshold)


class Tanhshrink(Activation):
    """`x - tanh(x)`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanhshrink(x)


class Softsign(Activation):
    """`x / (1 + abs(x))`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.softsign(x)


class LogSigmoid(Activation):
    """The logarithm of `Sigmoid`."""

    def forward(self, x: Tensor) -> Tensor:
        return F.log_sigmoid(x)


class Softplus(Activation):
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` exceeds `threshold`."""

    _options = ("beta", "threshold")

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(name)
        self._beta = beta
        self._threshold = threshold

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, self._beta, self._threshold)
