"""The sizes and data of the small workloads. Every framework starts from these same numbers."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks.networks import convolutions, normal, resnet

BATCH = 8
LONG_VECTOR = 2**24
CHAIN_LENGTH = 1000
CHAIN_FACTOR = 1.0001
# So small that the loss stays put. A solved problem has denormal gradients, which slow some CPUs.
LEARNING_RATE = 1e-6
# Low enough that no step overflows float16 and is skipped.
LOSS_SCALE = 1024.0


class Convolution(NamedTuple):
    inputs: int
    outputs: int
    image: int
    kernel: int
    stride: int

    @property
    def needs_input_grad(self):
        """Training takes no gradient of the pictures themselves."""
        return self.inputs != 3

    @property
    def flops(self):
        pixels = BATCH * (self.image // self.stride) ** 2
        passes = 3 if self.needs_input_grad else 2
        return passes * 2 * pixels * self.inputs * self.outputs * self.kernel**2

    def filters(self):
        return filters(2, self.outputs, self.inputs, self.kernel)

    def arrays(self):
        """NCHW images, their filters, and a gradient of the result."""
        side = self.image // self.stride
        return (
            normal(1, BATCH, self.inputs, self.image, self.image),
            self.filters(),
            normal(3, BATCH, self.outputs, side, side),
        )


def resnet50_convolutions():
    """Each distinct convolution of ResNet-50 at 224 x 224, and how often it occurs."""
    return Counter(
        Convolution(unit.inputs, unit.outputs, side, unit.kernel, unit.stride)
        for unit, side in convolutions(resnet(50), 224)
    )


def bottleneck(batch=BATCH, side=56):
    """NCHW images, the three filters, and a gradient of the result."""
    weights = [filters(1, 64, 256, 1), filters(2, 64, 64, 3), filters(3, 256, 64, 1)]
    return normal(4, batch, 256, side, side), weights, normal(5, batch, 256, side, side)


def mlp():
    """Inputs, labels, and the two weights as [in, out]."""
    labels = np.random.default_rng(1).integers(0, 10, 64)
    return normal(2, 64, 784), labels, [normal(3, 784, 256) / 28, normal(4, 256, 10) / 16]


def filters(seed, outputs, inputs, kernel):
    return normal(seed, outputs, inputs, kernel, kernel) / float(inputs**0.5 * kernel)


def ten_ops(x, y):
    return ((x * y + x) * 0.5 - y).abs().sqrt() * x / (y * y + 1)
