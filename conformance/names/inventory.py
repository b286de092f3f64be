"""Paddle's names. Run in Paddle's environment, it prints them as JSON."""

import importlib
import inspect
import itertools
import json
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from conformance.names import signatures

RECORDING = Path(__file__).with_name("paddle-3.3.1.txt")
TENSOR = "paddle.Tensor"
_SUBMODULES = """
    amp autograd callbacks device distribution fft io jit linalg metric nn nn.functional
    nn.initializer nn.utils optimizer optimizer.lr regularizer signal utils version vision
    vision.datasets vision.models vision.ops vision.transforms
"""
MODULES = ["paddle", TENSOR, *(f"paddle.{name}" for name in _SUBMODULES.split())]
# What stands in the place of a signature's checksum.
VALUE, ANY_SIGNATURE = "value", "any"
NO_HOME = "-"


class Name(NamedTuple):
    module: str
    home: str  # The deep path that programs also import it from
    name: str
    form: str


def owner_of(module):
    paddle = importlib.import_module("paddle")
    return paddle.Tensor if module == TENSOR else importlib.import_module(module)


def text_of(names):
    """Each paragraph is a module and a deep path, and then words of the form `name=form`."""
    paragraphs = []
    for heading, group in itertools.groupby(sorted(names), lambda name: name[:2]):
        words = " ".join([*heading, *(f"{name.name}={name.form}" for name in group)])
        paragraphs.append(textwrap.fill(words, 100, subsequent_indent="  "))
    return "\n".join(paragraphs) + "\n"


def recorded():
    paragraphs = map(str.split, RECORDING.read_text().replace("\n ", "").splitlines())
    return [
        Name(module, home, *word.split("="))
        for module, home, *words in paragraphs
        for word in words
    ]


def _described(module, name, member):
    """Its entry, and its signature in words."""
    home = getattr(member, "__module__", None) or NO_HOME
    is_home = module != TENSOR and getattr(sys.modules.get(home), name, None) is member
    if not is_home or not home.startswith("paddle.") or ".libpaddle" in home:
        home = NO_HOME
    if not callable(member):
        return Name(module, home, name, VALUE), ""
    parameters = signatures.parameters_of(member, module == TENSOR)
    if parameters is None:
        return Name(module, home, name, ANY_SIGNATURE), ""
    return Name(module, home, name, signatures.checksum(parameters)), signatures.text_of(parameters)


def main():
    found = []
    for module in MODULES:
        owner = owner_of(module)
        names = [n for n in dir(owner) if n[0] != "_"] if inspect.isclass(owner) else owner.__all__
        # Paddle's CPU build lacks a few of the names that it lists.
        found += [_described(module, n, getattr(owner, n)) for n in set(names) if hasattr(owner, n)]
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()
