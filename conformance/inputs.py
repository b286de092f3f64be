"""Descriptions of seeded tensors, which become real ones in whichever framework runs a case."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from conformance.subject import paddle

DIFFERENTIABLE = ("float", "bfloat", "complex")


@dataclass(frozen=True, repr=False)
class Input:
    text: str
    draw: Callable
    dtype: str
    grad: bool

    def __repr__(self):
        return f"{self.text}:{self.dtype}{'' if self.grad else ':constant'}"

    def make(self, generator):
        values = np.asarray(self.draw(generator))
        if self.dtype.startswith("complex") and not np.iscomplexobj(values):
            values = np.asarray(values + 1j * self.draw(generator))
        made = to_tensor(values, self.dtype)
        made.stop_gradient = not (self.grad and self.dtype.startswith(DIFFERENTIABLE))
        return made


def to_tensor(values, dtype):
    if dtype == "bfloat16":
        return paddle.to_tensor(np.asarray(values, "float32")).astype(dtype)
    return paddle.to_tensor(np.asarray(values).astype(dtype))


def normal(*shape, dtype="float32", grad=True):
    return Input(f"normal{shape}", lambda g: g.standard_normal(shape), dtype, grad)


def uniform(*shape, low=0.05, high=0.95, dtype="float32", grad=True):
    return Input(f"uniform{shape, low, high}", lambda g: g.uniform(low, high, shape), dtype, grad)


def integers(*shape, low=0, high=5, dtype="int64", grad=True):
    """Whole numbers below `high`. With a floating dtype they make ties."""
    return Input(f"integers{shape, low, high}", lambda g: g.integers(low, high, shape), dtype, grad)


def booleans(*shape):
    return integers(*shape, high=2, dtype="bool")


def tensor(values, dtype=None, grad=True):
    """These very values. Python floats are float32."""
    array = np.asarray(values)
    narrowed = {"float64": "float32", "complex128": "complex64"}
    dtype = dtype or narrowed.get(array.dtype.name, array.dtype.name)
    return Input(f"{np.round(array * 1, 5).tolist()}", lambda _: array, dtype, grad)
