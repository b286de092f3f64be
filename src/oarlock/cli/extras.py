"""The optional packages that some commands need."""

from __future__ import annotations

from importlib.util import find_spec

_MODULES = {"hub": ["huggingface_hub"], "plot": ["matplotlib", "tensorboardX"]}


def has(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def advice(extra: str) -> str:
    packages = " ".join(_MODULES[extra])
    return f"Oarlock's `{extra}` extra: run `pip install {packages}`"
