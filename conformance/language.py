"""What a file of cases is written in: `check`, `each`, `layer`, and the inputs."""

import ast
import dataclasses
import functools
import importlib
import inspect
import itertools
import pkgutil
import sys
from collections import defaultdict
from pathlib import Path

from conformance import cases, inputs
from conformance.inputs import Input

__all__ = ["booleans", "check", "each", "integers", "layer", "normal", "tensor", "uniform"]

_CASES = defaultdict(dict)


class each:
    """Alternatives for an argument. A check runs every combination of them."""

    def __init__(self, *choices):
        self.choices = choices


@dataclasses.dataclass(frozen=True)
class Call:
    target: object
    arguments: tuple
    keywords: dict

    def __repr__(self):
        parts = [*map(_text, self.arguments)]
        parts += [f"{name}={_text(value)}" for name, value in self.keywords.items()]
        return f"{_text(self.target).strip(chr(39))}({', '.join(parts)})"


def _with_alternatives(describe):
    """Lets an input's sizes and options be alternatives too."""

    def described(*arguments, **keywords):
        options = [describe(*given, **named) for given, named in _expand((arguments, keywords))]
        return options[0] if len(options) == 1 else each(*options)

    return described


booleans, integers, normal, tensor, uniform = map(
    _with_alternatives,
    (inputs.booleans, inputs.integers, inputs.normal, inputs.tensor, inputs.uniform),
)


def layer(target, /, *arguments, **keywords):
    """A layer to build and give seeded weights. It is a check's target, or an argument."""
    return Call(target, arguments, keywords)


@dataclasses.dataclass(frozen=True)
class Check:
    """Declares cases. `using` makes a variant with other options."""

    gradients: bool = True
    static: bool = True  # also run under to_static
    training: bool = True  # the mode of its layers
    tolerance: float | None = None  # relative to an array's largest element; by default by dtype
    slow: bool = False  # left out of `make test`

    def using(self, **options):
        return dataclasses.replace(self, **options)

    def __call__(self, target, /, *arguments, **keywords):
        topic = _CASES[_calling_topic()]
        for call in _expand(Call(target, arguments, keywords)):
            name = repr(call) + ("" if self.training else " in eval mode")
            while name in topic:
                name += "'"
            topic[name] = Case(name, call, self)


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    call: Call
    options: Check


check = Check()


def topics():
    return sorted(module.name for module in pkgutil.iter_modules(cases.__path__))


def cases_of(topic):
    importlib.import_module(f"{cases.__name__}.{topic}")
    return list(_CASES[topic].values())


def _calling_topic():
    frame = sys._getframe()
    while frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals["__name__"].rpartition(".")[2]


def _expand(value):
    if isinstance(value, each):
        return [option for choice in value.choices for option in _expand(choice)]
    if isinstance(value, Call):
        return [Call(*parts) for parts in _expand((value.target, value.arguments, value.keywords))]
    if type(value) is dict:
        return [dict(zip(value, parts, strict=True)) for parts in _expand(list(value.values()))]
    if type(value) in (list, tuple):
        return [type(value)(parts) for parts in itertools.product(*map(_expand, value))]
    return [value]


def _text(value):
    """A description that is the same under both frameworks."""
    if type(value) in (list, tuple):
        inner = ", ".join(map(_text, value))
        return f"[{inner}]" if type(value) is list else f"({inner})"
    if type(value) is dict:
        return "{" + ", ".join(f"{key!r}: {_text(part)}" for key, part in value.items()) + "}"
    if inspect.isfunction(value) and value.__name__ == "<lambda>":
        code = value.__code__
        return f"({_lambdas(code.co_filename)[code.co_firstlineno]})"
    if inspect.isroutine(value) or inspect.isclass(value):
        return value.__name__
    if isinstance(value, Input | Call):
        return repr(value)
    if type(value).__module__.startswith(("paddle", "oarlock")):
        raise TypeError(f"name {value!r} by a string, or make it inside the checked function")
    return " ".join(repr(value).split())


@functools.cache
def _lambdas(path):
    nodes = [n for n in ast.walk(ast.parse(Path(path).read_text())) if isinstance(n, ast.Lambda)]
    return {node.lineno: ast.unparse(node) for node in reversed(nodes)}
