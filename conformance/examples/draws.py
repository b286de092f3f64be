"""Gives both frameworks the same numbers where an example only wants some input."""

import collections
import functools
import inspect
import math
import random
import types
import zlib

import numpy as np

from conformance.inputs import to_tensor
from conformance.subject import paddle

# Larger weights repeat their draws, which keeps big models cheap. A prime, so that rows differ.
_MOST_DRAWS = 100_003
_RANDOM_INITIALIZERS = ["Normal", "TruncatedNormal", "Uniform", "XavierNormal", "KaimingNormal"]


def _between(generator, shape, arguments):
    low, high = arguments["low"], arguments["high"]
    return generator.integers(*((0, low) if high is None else (low, high)), shape)


_CREATORS = {
    "empty": lambda generator, shape, _: np.zeros(shape),
    "empty_like": lambda generator, shape, _: np.zeros(shape),
    "rand": lambda generator, shape, _: generator.random(shape),
    "randn": lambda generator, shape, _: generator.standard_normal(shape),
    "standard_normal": lambda generator, shape, _: generator.standard_normal(shape),
    "uniform": lambda generator, shape, given: generator.uniform(given["min"], given["max"], shape),
    "randint": _between,
}


def share_draws(owner, seed):
    """What `owner`'s own example is there to show stays the framework's, and follows `seed`."""
    random.seed(0)
    np.random.seed(0)
    own_seed = paddle.seed
    own_seed(seed)
    paddle.seed = lambda value: own_seed(value + seed)
    if paddle.__name__ == "paddle":
        _shuffle_apart(seed)
    streams = _Streams()
    for name, draw in _CREATORS.items():
        if owner != f"paddle.{name}":
            setattr(paddle, name, _refilled(getattr(paddle, name), draw, streams))
    # Paddle's `run_check` also builds a static graph, whose parameters cannot be filled.
    if not owner.startswith(("paddle.nn.initializer", "paddle.utils.run_check")):
        _share_weights(streams)


def _shuffle_apart(seed):
    """Paddle's loaders draw from NumPy's generator, which would shift the example's own inputs."""
    numpy = types.SimpleNamespace(**vars(np) | {"random": np.random.RandomState(seed)})
    paddle.io.dataloader.sampler.np = paddle.io.dataloader.dataloader_iter.np = numpy


class _Streams:
    """Generators by purpose and shape, since frameworks may make parameters in another order."""

    def __init__(self):
        self._uses = collections.Counter()

    def next(self, purpose, shape):
        key = f"{purpose} {list(shape)}"
        self._uses[key] += 1
        return np.random.default_rng([zlib.crc32(key.encode()), self._uses[key]])


def _refilled(create, draw, streams):
    """The framework still makes the tensor, and so decides its dtype and shape."""

    @functools.wraps(create)
    def refilled(*arguments, **keywords):
        made = create(*arguments, **keywords)
        is_direct = inspect.currentframe().f_back.f_globals["__name__"] == "__main__"
        if is_direct and paddle.in_dynamic_mode() and made.size:
            given = _arguments_of(create, arguments, keywords)
            _fill(made, draw(streams.next("input", made.shape), list(made.shape), given))
        return made

    return refilled


def _arguments_of(function, arguments, keywords):
    parameters = inspect.signature(function).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    return defaults | dict(zip(parameters, arguments, strict=False)) | keywords


def _fill(tensor, values):
    tensor.set_value(to_tensor(np.asarray(values), str(tensor.dtype).removeprefix("paddle.")))


def _share_weights(streams):
    def weights(shape):
        shape = list(shape)
        fan_in = shape[0] if len(shape) in (1, 2) else math.prod(shape[1:])
        count = min(math.prod(shape), _MOST_DRAWS)
        values = streams.next("weight", shape).standard_normal(count, "float32")
        return np.resize(values / max(fan_in, 1) ** 0.5, shape)

    def initialize(self, parameter, block=None):
        paddle.nn.initializer.Constant(0.0).forward(parameter, block)
        _fill(parameter, weights(parameter.shape))

    if paddle.__name__ == "oarlock":
        from oarlock.nn.initializer.distributions import RandomInitializer

        RandomInitializer._values = lambda self, shape, dtype: weights(shape)
    else:
        # Paddle's layers also use these classes' bases, which hold the drawing.
        for name in _RANDOM_INITIALIZERS:
            getattr(paddle.nn.initializer, name).__base__.forward = initialize
