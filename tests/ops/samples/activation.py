import numpy as np
from scipy import special

from tests.ops.samples import Row, real


def spread():
    """Values on every piece of every activation, and clear of their corners."""
    return np.array([[-6.5, -3.5, -1.25], [0.25, 2.5, 6.5]]) + real(2, 3) / 32


def number(value):
    return np.array(float(value))


def gelu(x):
    return x * special.erfc(-x / np.sqrt(2)) / 2


def gelu_tanh(x):
    return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def silu(x):
    return x * special.expit(x)


def hardswish(x):
    return x * np.interp(x, [-3, 3], [0, 1])


def mish(x):
    return x * np.tanh(np.logaddexp(0, x))


def times_slope(function, step=2**-10):
    """The reference for a fused gradient, by a five-point difference."""

    def reference(upstream, x):
        near = function(x + step) - function(x - step)
        far = function(x + 2 * step) - function(x - 2 * step)
        return upstream * (8 * near - far) / (12 * step)

    return reference


GATED = (gelu, gelu_tanh, silu, hardswish, mish)

ROWS = [
    Row("relu", lambda x: x * (x > 0), (spread(),)),
    Row("where_positive", lambda x, gate: x * (gate > 0), (real(2, 3), real(3))),
    Row("relu6", lambda x: np.clip(x, 0, 6), (spread(),)),
    Row(
        "hardsigmoid",
        lambda x, slope, offset: np.clip(x * slope + offset, 0, 1),
        (spread(), number(0.25), number(0.5)),
    ),
    Row(
        "where_inside",
        lambda x, gate, top: x * (gate > 0) * (gate < top),
        (real(2, 3), spread(), number(6)),
    ),
    Row("leaky_relu", lambda x, slope: x * slope ** (x < 0), (spread(), number(0.25))),
    Row("prelu", lambda x, slope: x * slope ** (x < 0), (spread(), real(3))),
    Row(
        "scale_where_negative",
        lambda x, gate, factor: x * factor ** (gate < 0),
        (real(2, 3), real(2, 3), number(-2)),
    ),
    Row(
        "elu",
        lambda x, alpha: np.maximum(x, 0) + alpha * (np.exp(np.minimum(x, 0)) - 1),
        (spread(), number(0.5)),
    ),
    Row(
        "softplus",
        lambda x, beta, top: np.where(beta * x > top, x, np.logaddexp(0, beta * x) / beta),
        (spread(), number(2), number(4)),
        (spread(), number(-1), number(20)),
    ),
    Row(
        "celu",
        lambda x, alpha: np.maximum(x, 0) + alpha * (np.exp(np.minimum(x, 0) / alpha) - 1),
        (spread(), number(2)),
    ),
    Row("hardtanh", np.clip, (spread(), number(-2), number(1))),
    Row("hardshrink", lambda x, width: x * (abs(x) >= width), (spread(), number(2))),
    Row(
        "softshrink",
        lambda x, width: np.sign(x) * np.maximum(abs(x) - width, 0),
        (spread(), number(2)),
    ),
    *(Row(function.__name__, function, (spread(),)) for function in GATED),
    *(Row(f"{f.__name__}_grad", times_slope(f), (real(2, 3), spread())) for f in GATED),
]
