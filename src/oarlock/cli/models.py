"""The models that a run's record can name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock.cli.pictures.settings import MODELS, SMALL_MODEL
from oarlock.cli.small_resnet import SmallResNet
from oarlock.nn.layer import Layer
from oarlock.utils import unique_name
from oarlock.vision import models

_SMALL_WIDTH = 32


def describe(name: str, classes: int) -> dict[str, Any]:
    """The `model` of a record, for colour pictures."""
    small = {"channels": 3, "width": _SMALL_WIDTH, "classes": classes}
    return {"name": name, "arguments": small if name == SMALL_MODEL else {"num_classes": classes}}


def layout(name: str) -> str:
    return "NHWC" if name == SMALL_MODEL else "NCHW"


def build(description: Mapping[str, Any]) -> Layer:
    """A model with fresh weights. Their names, which key an optimizer's state, never vary."""
    name, arguments = description["name"], description["arguments"]
    if name not in MODELS:
        raise ValueError(f"it names the unknown model {name!r}")
    with unique_name.guard():
        if name == SMALL_MODEL:
            return SmallResNet(**arguments)
        model: Layer = getattr(models, name)(num_classes=arguments["num_classes"])
        return model


def restore(model: Layer, weights: Mapping[str, Any]) -> None:
    """Set all of the model's state, or raise a ValueError."""
    shapes = [{key: x.shape for key, x in part.items()} for part in (model.state_dict(), weights)]
    if shapes[0] != shapes[1]:
        raise ValueError("its weights are another model's")
    model.set_state_dict(weights)
