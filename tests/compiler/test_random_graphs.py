"""Random graphs give the same values and gradients compiled as interpreted."""

import itertools
import random

import numpy as np
import pytest

import oarlock as paddle
from oarlock.core.views import Step
from oarlock.nn import functional as F
from oarlock.ops import gather, graph_marks, normalization
from oarlock.ops.views import Span, read_view, write_view
from tests.compiler.helpers import assert_equals_interpreter, assigned, compiled, tensor

STATEMENTS = 16
CHANNELS = 3


class Author:
    """Writes a program over images of one shape, so that any two of its values can meet."""

    def __init__(self, seed, images, weight, vector):
        self.random = random.Random(seed)
        self.images, self.weight, self.vector = list(images), weight, vector
        self.extras = []

    def write(self):
        kinds = [self.unary, self.binary, self.binary, self.view, self.store, self.mark]
        kinds += [self.reduce, self.constant, self.draw, self.unit, self.unit, self.repeat]
        for _ in range(STATEMENTS):
            self.images.append(self.random.choice([*kinds, self.scatter])())
        if self.random.random() < 0.2:
            flat = self.pick().reshape([-1])
            self.extras.append(gather.take_at(flat, [gather.nonzero(flat > 0.123)[:, 0]]).sum())
        some = self.random.choices([*self.images, self.pick()[:, 1], self.pick().sum()], k=3)
        return [self.images[-1], *some, *self.extras]

    def pick(self):
        return self.random.choice(self.images[-3:] if self.random.random() < 0.7 else self.images)

    def unary(self):
        return self.random.choice([paddle.tanh, F.relu, F.sigmoid, paddle.clone, paddle.neg])(
            self.pick()
        )

    def binary(self):
        x, y = self.pick(), self.random.choice([self.pick(), self.vector.reshape([-1, 1, 1])])
        return self.random.choice(
            [lambda: x + y, lambda: y - x, lambda: x * y.tanh(), lambda: x / (y * y + 1)]
        )()

    def view(self):
        x = self.pick()
        return self.random.choice(
            [
                lambda: x.transpose([0, 1, 3, 2]),
                lambda: x[:, ::-1],
                lambda: x.reshape([x.shape[0], -1]).tanh().reshape(x.shape),
                lambda: x[:, :1].expand(x.shape),
                lambda: x.transpose([0, 2, 3, 1]).reshape(x.shape),
            ]
        )()

    def store(self):
        x, y = self.pick(), self.pick()
        part = (Step("select", ((None, Span(1, 2), None, None),)),)
        other = (Step("select", ((None, Span(0, 2), None, None),)),)
        flat = (Step("reshape", ((x.shape[0], x.size // x.shape[0]),)), Step("select", ((0, 2),)))
        return self.random.choice(
            [
                lambda: write_view(x, read_view(y, other), part),
                lambda: write_view(x, x[:, :2], part),
                lambda: write_view(x, y.mean(), flat),
                lambda: write_view(x, y, ()),
                lambda: write_view(x, y.mean(), ()),
                lambda: assigned(x, x + y),
                lambda: read_view(x, ()),
            ]
        )()

    def scatter(self):
        index = paddle.to_tensor([1, 0, 1])
        return gather.add_at(self.pick(), [index], self.pick()[0])

    def mark(self):
        if self.random.random() < 0.5:
            return graph_marks.stop_gradient(self.pick())
        return graph_marks.with_gradient_of(self.pick(), self.pick())

    def reduce(self):
        axes = self.random.sample(range(4), self.random.randint(1, 4))
        return self.pick() - self.pick().mean(axes, keepdim=True)

    def constant(self):
        x = self.pick()
        return x * (paddle.full(x.shape[-1:], 0.5, x.dtype).tanh() + 1)

    def draw(self):
        return F.dropout(self.pick(), 0.3)

    def repeat(self):
        x = self.pick()
        return x.tanh() * x.tanh()

    def branch(self):
        maybe = lambda: self.random.choice([self.vector, None])  # noqa: E731
        y = F.conv2d(self.pick(), self.weight, maybe(), padding=1)
        given = self.random.choice([(None, None), (self.vector, self.vector * self.vector + 1)])
        out, mean, variance = normalization.batch_norm(y, maybe(), maybe(), *given, 1, 0.1)
        if self.random.random() < 0.3:
            self.extras.append(normalization.moving_average(self.vector, mean + variance, 0.9))
        if self.random.random() < 0.1:
            self.images.append(self.random.choice([y, self.pick() + mean.sum().astype(y.dtype)]))
        return out

    def unit(self):
        out = self.branch()
        if self.random.random() < 0.7:
            residual = self.random.choice([self.pick, self.branch])()
            out = self.random.choice(
                [lambda: residual + out, lambda: assigned(out, out + residual)]
            )()
        return F.relu(out) if self.random.random() < 0.5 else out


def share_memory(x, y):
    if type(x) is not type(y):
        return False
    # CuPy's exact test compares every pair of addresses.
    return (np.shares_memory if type(x) is np.ndarray else np.may_share_memory)(x, y)


def check(seed, dtype, side, tolerance, order):
    choices = random.Random(seed)
    shapes = [(2, CHANNELS, side, side)] * 2 + [(CHANNELS, CHANNELS, 3, 3), (CHANNELS,)]
    inputs = [
        tensor(*shape, seed=4 * seed + number, dtype=dtype, grad=choices.random() < 0.7)
        for number, shape in enumerate(shapes)
    ]
    program = compiled(lambda x, y, *rest: Author(seed, [x, y], *rest).write(), *inputs)
    used = choices.choice([None, choices.sample(range(4), 2)])
    assert_equals_interpreter(program, inputs, tolerance, used=used, order=order)
    for _ in range(2):
        arrays = [x._data for x in (*inputs, *program(inputs))]
        arrays += program.graph.constants.values()
        assert not any(share_memory(*pair) for pair in itertools.combinations(arrays, 2))
    with paddle.no_grad():
        assert_equals_interpreter(program, inputs, tolerance)


@pytest.mark.parametrize("seed", range(80))
def test_small_graphs_to_the_second_derivative(seed):
    check(seed, "float64", 3, 1e-8, order=2)


@pytest.mark.parametrize("seed", range(100, 106))
def test_graphs_large_enough_for_generated_kernels(seed):
    check(seed, "float32", 80, 2e-3, order=1)
