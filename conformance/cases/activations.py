"""Activation functions and their layers."""

from conformance.language import check, each, integers, layer, normal, tensor
from conformance.subject import F, nn


def f(names):
    return each(*(f"nn.functional.{name}" for name in names.split()))


# Every corner of every function, and points between them.
CORNERS = tensor([-25.0, -6.0, -3.0, -1.0, -0.5, -0.2, 0.0, 0.2, 0.5, 1.0, 3.0, 6.0, 25.0])
PLAIN = f(
    "celu elu gelu hardshrink hardtanh hardswish leaky_relu log_sigmoid logsigmoid mish relu relu6 "
    "selu sigmoid silu softplus softshrink softsign swish tanh tanhshrink thresholded_relu"
)
check(PLAIN, each(CORNERS, normal(2, 3, dtype="float64"), normal(), normal(0, 3)))
check(f("hardsigmoid"), each(normal(9), normal()), slope=each(0.1666667, 0.9), offset=each(0.5, 0))
check(f("celu elu"), CORNERS, each(0.5, 2, 0))
check(f("celu"), normal(6), -2.0)
check(f("hardshrink softshrink thresholded_relu"), CORNERS, each(0, 1.0, -0.5))
check(f("hardshrink softshrink"), input=CORNERS, lambd=0.2)
check(f("log_sigmoid gelu silu softplus sigmoid tanh softmax"), input=normal(4))
check(f("thresholded_relu"), CORNERS, 0.5, -7.0)
check(f("hardtanh"), CORNERS, each(-3, 0.0, 2.0), each(1.0, 6))
check(f("leaky_relu"), CORNERS, each(0.3, 0, -1.0, 2.0))
check(f("selu"), CORNERS, scale=each(2.0, 1.0), alpha=each(0.5, 0, -1))
check(f("softplus"), CORNERS, beta=each(2, 0.5), threshold=each(20, 1))
check(f("gelu"), CORNERS, each(True, "tanh", "none"))
check(f("rrelu"), CORNERS, each(0.1, 0.5, -0.1), each(0.3, 1.5), training=False)


def in_place(name, x):
    y = x * 2
    return getattr(F, name)(y), y


check(
    in_place,
    each("elu_", "hardtanh_", "leaky_relu_", "relu_", "softmax_", "tanh_", "thresholded_relu_"),
    normal(2, 4),
)

check(f("prelu"), each(CORNERS, normal(), normal(0, 2)), each(normal(), normal(1), normal(1, 1)))
check(f("prelu"), each(normal(2, 3), normal(2, 3, 4), normal(2, 3, 2, 3), normal(3)), normal(3))
check(f("prelu"), normal(2, 4, 2, 3), each(normal(3), normal(4)), each("NHWC", "NCHW", "CHW"))

check(f("softmax log_softmax"), each(normal(2, 3, 4), normal(), normal(0, 3)), each(0, -1, 3))
check(f("softmax log_softmax"), normal(2, 3), dtype="float64")
check(f("glu"), each(normal(2, 4), normal(4, 3), normal(0, 2)), each(0, -1, 2))
check(f("glu"), input=normal(2, 4), dim=0)
check(f("swiglu"), each(normal(2, 4), normal(2, 3)), each(None, normal(2, 3)))
check(f("maxout"), each(normal(2, 6, 2, 4), normal(2, 6)), each(1, 2, 3), each(1, 2, 3, -1))
check(f("maxout"), integers(2, 4, 3, 3, high=2, dtype="float32"), 2)
check(f("gumbel_softmax"), normal(2, 1), each(0.5, 0.0), each(False, True))
check(f("gumbel_softmax"), normal())

LAYERS = (
    "CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid LogSoftmax "
    "Mish PReLU ReLU ReLU6 SELU SiLU Sigmoid Silu Softmax Softmax2D Softplus Softshrink Softsign "
    "Swish Tanh Tanhshrink ThresholdedReLU"
)
check(layer(each(*(f"nn.{name}" for name in LAYERS.split()))), normal(2, 3, 4))
check(lambda name: repr(getattr(nn, name)()), each(*LAYERS.split()))
check(layer(each("nn.CELU", "nn.ELU", "nn.Hardshrink", "nn.Softshrink"), 0.2), normal(8))
check(layer(each("nn.Hardtanh", "nn.Softplus", "nn.ThresholdedReLU"), 0.2, 0.7), normal(8))
check(layer(each("nn.Hardshrink", "nn.Softshrink"), lambd=0.2), input=normal(8))
check(layer("nn.SELU", 2.0, 0.5), normal(8))
check(layer("nn.GLU", dim=0), normal(2, 3))
check(layer("nn.Softmax2D"), each(normal(2, 3), normal(2, 3, 2, 2)))
check(layer("nn.Maxout", 2, each(1, -1)), normal(1, 4, 2, 2))
check(layer("nn.PReLU", 3, data_format=each("NCHW", "NHWC")), normal(2, 3, 2, 3))
check.using(training=False)(layer("nn.RReLU", 0.1, 0.5), normal(8))
check.using(static=False)(lambda: nn.PReLU(2, 0.1)._weight)
