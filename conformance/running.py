"""Runs one case, and gives its outcome in plain Python and NumPy."""

import builtins
import functools
import warnings
import zlib
from typing import NamedTuple

import numpy as np

from conformance.inputs import DIFFERENTIABLE, Input, to_tensor
from conformance.language import Call
from conformance.subject import paddle


class Array(NamedTuple):
    dtype: str
    values: np.ndarray


class Outcome(NamedTuple):
    """Results and gradients by label. `gradients` is None if backward could not run."""

    results: dict | None = None
    gradients: dict | None = None
    raised: tuple[str, ...] = ()  # the exception's built-in classes, nearest first
    message: str = ""


class _World:
    """The tensors and layers made for one case."""

    def __init__(self, training):
        self.training = training
        self.inputs = []
        self.layers = []

    def make(self, value):
        if isinstance(value, Input):
            self.inputs.append(value.make(np.random.default_rng(len(self.inputs))))
            return self.inputs[-1]
        if isinstance(value, Call):
            return self._make_layer(value)
        if type(value) is dict:
            return {key: self.make(part) for key, part in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.make, value))
        return value

    def _make_layer(self, call):
        made = resolve(call.target)(*self.make(call.arguments), **self.make(call.keywords))
        for key, value in sorted(made.state_dict().items()):
            if _dtype(value).startswith(DIFFERENTIABLE):
                value.set_value(to_tensor(_weights(key, value.shape), _dtype(value)))
        made.train() if self.training else made.eval()
        self.layers.append(made)
        return made

    def state(self):
        return {
            f"layer {index} {key}": value
            for index, made in enumerate(self.layers)
            for key, value in made.state_dict().items()
        }


def resolve(target):
    if isinstance(target, str):
        return functools.reduce(getattr, target.split("."), paddle)
    return target


def run(case, static=False):
    call = case.call
    # A name that is missing is a fault of the case or the framework, not an outcome to record.
    resolve(call.target.target if isinstance(call.target, Call) else call.target)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return _run(case, static)
        except Exception as error:
            classes = [c.__name__ for c in type(error).__mro__ if hasattr(builtins, c.__name__)]
            return Outcome(raised=tuple(classes), message=str(error))


def _run(case, static):
    world = _World(case.options.training)
    function = resolve(world.make(case.call.target))
    arguments, keywords = world.make(case.call.arguments), world.make(case.call.keywords)
    watched = {f"input {index}": value for index, value in enumerate(world.inputs)} | world.state()
    before = {label: _array(value).values for label, value in watched.items()}

    def call():
        return function(*arguments, **keywords)

    outputs = dict(
        _leaves("result", (paddle.jit.to_static(call, full_graph=True) if static else call)())
    )
    results = {label: _plain(value) for label, value in outputs.items()}
    flowing = [value for value in outputs.values() if _is_differentiable(value)]
    results["state"] = [(label, list(value.shape)) for label, value in world.state().items()]
    for label, value in watched.items():
        after = _array(value)
        if not np.array_equal(after.values, before[label], equal_nan=True):
            results[f"{label} afterwards"] = after
    if not case.options.gradients:
        return Outcome(results)
    try:
        return Outcome(results, _gradients(flowing, watched))
    except Exception as error:
        return Outcome(results, message=f"backward: {error!r}")


def _gradients(outputs, watched):
    """Of a seeded mixture of the outputs. A gradient that was never written counts as zeros."""
    sources = {label: value for label, value in watched.items() if _is_differentiable(value)}
    if outputs and sources:
        generator = np.random.default_rng(99)
        seeds = [normal_like(output, generator) for output in outputs]
        # Paddle refuses to start from one tensor twice.
        paddle.autograd.backward([output.clone() for output in outputs], seeds)
    return {
        f"gradient of {label}": _array(
            paddle.zeros_like(value) if value.grad is None else value.grad
        )
        for label, value in sources.items()
    }


def normal_like(like, generator):
    return Input("", lambda g: g.standard_normal(list(like.shape)), _dtype(like), False).make(
        generator
    )


def _weights(key, shape):
    """Values that keep a deep network's activations near 1."""
    generator = np.random.default_rng(zlib.crc32(key.encode()))
    shape = list(shape)
    if "var" in key or (len(shape) < 2 and key.endswith(("weight", "scale"))):
        return generator.uniform(0.5, 1.5, shape)
    if len(shape) < 2:
        return generator.standard_normal(shape) * 0.3
    fan_in = shape[0] if len(shape) == 2 else np.prod(shape[1:])
    return generator.standard_normal(shape) / np.sqrt(max(fan_in, 1))


def _leaves(label, value):
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(f"{label}[{key!r}]", part)
    elif isinstance(value, list | tuple) and value:
        for index, part in enumerate(value):
            yield from _leaves(f"{label}[{index}]", part)
    else:
        yield label, value


def _plain(value):
    if isinstance(value, paddle.Tensor):
        return _array(value)
    if isinstance(value, np.ndarray | np.generic):
        return Array(f"numpy {value.dtype.name}", np.array(value))
    if isinstance(value, float | complex):
        return Array(f"Python {type(value).__name__}", np.array(value))
    if isinstance(value, list | tuple):
        return []
    return value if value is None or isinstance(value, bool | int | str) else str(value)


def _array(value):
    dtype = _dtype(value)
    return Array(
        dtype, (value.detach().astype("float32") if dtype == "bfloat16" else value).numpy()
    )


def _dtype(value):
    return str(value.dtype).removeprefix("paddle.")


def _is_differentiable(value):
    return (
        isinstance(value, paddle.Tensor)
        and not value.stop_gradient
        and _dtype(value).startswith(DIFFERENTIABLE)
    )
