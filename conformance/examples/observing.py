"""Runs an example, and notes the values that it assigns, shows and leaves behind."""

import ast
import collections
import numbers
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from conformance.subject import paddle

_MOST_ELEMENTS = 20_000


class Value(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    elements: np.ndarray  # Flat, and evenly thinned out if there are very many


class Observation(NamedTuple):
    values: dict[str, Value]
    error: str | None = None

    @property
    def size(self):
        return sum(value.elements.size for value in self.values.values())


def observe(source, path):
    """`path` gets the source, which `to_static` reads back."""
    Path(path).write_text(source, encoding="utf-8")
    values, uses = {}, collections.Counter()

    def note(label, value):
        uses[label] += 1
        values.update(_leaves(label if uses[label] == 1 else f"{label} #{uses[label]}", value))

    def show(*shown, **layout):
        note(f"line {statement.lineno}: print", shown)

    variables = {"__name__": "__main__", "__file__": str(path), "print": show}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Expr):
            code = compile(ast.Expression(statement.value), path, "eval")
            if (result := eval(code, variables)) is not None:
                note(f"line {statement.lineno}", result)
            continue
        exec(compile(ast.Module([statement], []), path, "exec"), variables)
        for name in _assigned(statement):
            note(f"line {statement.lineno}: {name}", variables.get(name))
    for name, value in list(variables.items()):
        if not name.startswith("__"):
            note(name, value.state_dict() if isinstance(value, paddle.nn.Layer) else value)
            if isinstance(value, paddle.Tensor) and value.is_leaf and not value.stop_gradient:
                note(f"{name}.grad", value.grad)
    return Observation(values)


def _assigned(statement):
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return sorted({node.id for node in names if isinstance(node.ctx, ast.Store)})


def _leaves(label, value):
    """Text, and objects that are not data, give none."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(f"{label}[{key if isinstance(key, str | int) else ''}]", part)
    elif isinstance(value, list | tuple):
        for index, part in enumerate(value):
            yield from _leaves(f"{label}[{index}]", part)
    elif isinstance(value, paddle.Tensor):
        yield label, _tensor_value(value)
    elif isinstance(value, paddle.dtype):
        yield label, _value("dtype", str(value))
    elif isinstance(value, np.int64 | np.float64):
        yield from _leaves(label, value.item())
    elif isinstance(value, np.ndarray | np.generic | Image.Image):
        array = np.asarray(value)
        if array.dtype.kind in "biufc":
            yield label, _value(f"numpy {array.dtype}", array)
    elif isinstance(value, numbers.Number):
        yield label, _value(type(value).__name__, value)


def _tensor_value(tensor):
    dtype = str(tensor.dtype).removeprefix("paddle.")
    # Paddle says of an empty tensor, too, that it has no data.
    if 0 not in tensor.shape and not getattr(tensor, "_is_initialized", lambda: True)():
        return Value("no data", (), np.zeros(0))
    return _value(dtype, (tensor.astype("float32") if dtype == "bfloat16" else tensor).numpy())


def _value(dtype, data):
    array = np.asarray(data)
    # An odd step, so as not to fall on the same few columns.
    step = array.size // _MOST_ELEMENTS * 2 + 1
    return Value(dtype, array.shape, array.reshape(-1)[::step].copy())
