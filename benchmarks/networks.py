"""The whole models, described once: layers, weights, data and arithmetic. Frameworks build them."""

import itertools
from typing import NamedTuple

import numpy as np

WIDTH, HEADS, FEED_FORWARD, SEQUENCE_CLASSES = 256, 4, 1024, 10
# Blocks in each stage. From 50 layers on they are bottlenecks.
RESNET_STAGES = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}
# Expansion, outputs, blocks and the first block's stride.
_MOBILENET_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


class Unit(NamedTuple):
    """A convolution without a bias, a batch norm, and "relu", "relu6" or no activation."""

    inputs: int
    outputs: int
    kernel: int
    stride: int = 1
    activation: str | None = None
    groups: int = 1
    # The norm's weight.
    gain: float = 1.0

    @property
    def filter_shape(self):
        return self.outputs, self.inputs // self.groups, self.kernel, self.kernel


class Residual(NamedTuple):
    main: list
    shortcut: list
    relu: bool


class MaxPool:
    """3 x 3, of stride 2."""


class Model(NamedTuple):
    """A classifier: a body of one family, a mean over positions, and a linear layer."""

    family: str
    batch: int
    # The images' side, or the sequences' length.
    size: int
    # None for a family that has only one.
    depth: int | None = None
    classes: int = 1000
    dropout: float = 0.0
    training: bool = True

    @property
    def is_vision(self):
        return self.family in ("resnet", "mobilenet")

    @property
    def title(self):
        name = {
            "resnet": f"ResNet-{self.depth}",
            "mobilenet": "MobileNetV2",
            "transformer": f"Transformer encoder of {self.depth} layers",
            "lstm": f"LSTM of {self.depth} layers",
        }[self.family]
        task = "training step" if self.training else "inference"
        times = "\N{MULTIPLICATION SIGN}"
        size = f", {self.size}{times}{self.size}" if self.is_vision else f" {times} {self.size}"
        return f"{name}, {task}, batch {self.batch}{size}"

    @property
    def features(self):
        return (
            list(convolutions(self.layers(), self.size))[-1][0].outputs if self.is_vision else WIDTH
        )

    def layers(self):
        return _mobilenet() if self.family == "mobilenet" else resnet(self.depth)

    def data(self):
        """NCHW images or [batch, length, width] sequences, and labels."""
        shape = (3, self.size, self.size) if self.is_vision else (self.size, WIDTH)
        labels = np.random.default_rng(1).integers(0, self.classes, self.batch)
        return normal(2, self.batch, *shape), labels

    def flops(self):
        """The products of one step. Training adds two gradients to each, but none for the data."""
        tokens = self.batch * self.size
        if self.is_vision:
            products = [
                self.batch * _strided(side, unit.stride) ** 2 * int(np.prod(unit.filter_shape))
                for unit, side in convolutions(self.layers(), self.size)
            ]
            on_data, body = products[0], sum(products)
        elif self.family == "lstm":
            on_data = tokens * 4 * WIDTH**2
            body = 2 * on_data * self.depth
        else:
            on_data = tokens * 3 * WIDTH**2
            body = self.depth * tokens * WIDTH * (4 * WIDTH + 2 * FEED_FORWARD + 2 * self.size)
        forward = body + self.batch * self.features * self.classes
        return 2 * (3 * forward - on_data if self.training else forward)


MODELS = {
    "resnet50": Model("resnet", 8, 224, 50),
    "resnet18": Model("resnet", 32, 32, 18, classes=10),
    "mobilenet": Model("mobilenet", 8, 224),
    "transformer": Model("transformer", 16, 128, 4, SEQUENCE_CLASSES, dropout=0.1),
    "lstm": Model("lstm", 32, 64, 2, SEQUENCE_CLASSES),
    "inference": Model("resnet", 1, 224, 50, training=False),
}


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


class Weights:
    """The same numbers for every framework that asks in the same order."""

    def __init__(self):
        self._seeds = itertools.count(10)

    def product(self, *shape):
        """Shaped [out, in, ...], and scaled to keep the spread of what it multiplies."""
        return normal(next(self._seeds), *shape) / float(np.prod(shape[1:]) ** 0.5)

    def offsets(self, count):
        return normal(next(self._seeds), count) / 10


def resnet(depth, repeats=1):
    layers, channels = [Unit(3, 64, 7, 2, "relu"), MaxPool()], 64
    for width, count in zip((64, 128, 256, 512), RESNET_STAGES[depth], strict=True):
        for block in range(count * repeats):
            stride = 2 if block == 0 and width > 64 else 1
            if depth < 50:
                main = [Unit(channels, width, 3, stride, "relu"), Unit(width, width, 3)]
            else:
                main = [
                    Unit(channels, width, 1, 1, "relu"),
                    Unit(width, width, 3, stride, "relu"),
                    Unit(width, 4 * width, 1),
                ]
            # At full gain a deep net amplifies rounding so much that no two frameworks agree.
            main[-1] = main[-1]._replace(gain=0.25)
            outputs = main[-1].outputs
            shortcut = [] if outputs == channels else [Unit(channels, outputs, 1, stride)]
            layers.append(Residual(main, shortcut, relu=True))
            channels = outputs
    return layers


def _mobilenet():
    layers, channels = [Unit(3, 32, 3, 2, "relu6")], 32
    for expansion, outputs, count, first_stride in _MOBILENET_STAGES:
        for stride in [first_stride] + [1] * (count - 1):
            wide = channels * expansion
            main = [Unit(channels, wide, 1, 1, "relu6")] if expansion > 1 else []
            main += [Unit(wide, wide, 3, stride, "relu6", groups=wide), Unit(wide, outputs, 1)]
            layers += [Residual(main, [], relu=False)] if outputs == channels else main
            channels = outputs
    return [*layers, Unit(channels, 1280, 1, 1, "relu6")]


def convolutions(layers, side):
    """Yields each unit with the side of its input, and returns the side of the last result."""
    for layer in layers:
        if isinstance(layer, Residual):
            yield from convolutions(layer.shortcut, side)
            side = yield from convolutions(layer.main, side)
        elif isinstance(layer, Unit):
            yield layer, side
            side = _strided(side, layer.stride)
        else:
            side = _strided(side, 2)
    return side


def _strided(side, stride):
    return -(-side // stride)
