"""Keeping a model's parameters in half precision."""

from __future__ import annotations

import functools
from collections.abc import MutableMapping
from typing import Any

from oarlock import nn
from oarlock.amp.support import half_dtype, is_float16_supported, may_take_effect
from oarlock.core.mode import recording_as
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.foundation.structures import listed
from oarlock.nn.layer import Layer
from oarlock.nn.layers.batch_normalization import _Normalization
from oarlock.nn.state import convert
from oarlock.optimizer import Optimizer

_OP = "decorate"
_NORMS = (
    _Normalization,
    nn.LayerNorm,
    nn.GroupNorm,
    nn.InstanceNorm1D,
    nn.InstanceNorm2D,
    nn.InstanceNorm3D,
)


def decorate(
    models: Layer | list[Layer],
    optimizers: Optimizer | list[Optimizer] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: Layer | type[Layer] | list[Layer | type[Layer]] | None = None,
) -> Any:
    """At level "O2", on a GPU, convert the models' parameters to `dtype` in place.

    Norm layers and `excluded_layers` stay as they are, and the optimizers keep float32 copies
    unless `master_weight` is False. Returns the models, paired with the optimizers if any.
    """
    if level not in ("O1", "O2"):
        raise invalid(_OP, "'O1' or 'O2' for level", repr(level))
    low = half_dtype(_OP, dtype)
    if level == "O2" and may_take_effect():
        if master_grad:
            raise unsupported(_OP, "master_grad")
        roots, steppers = _listed(models, Layer), _listed(optimizers, Optimizer)
        saved = None if save_dtype is None else dtypes.numpy_dtype(save_dtype, _OP)
        if saved is not None and saved not in dtypes.FLOATING:
            raise invalid(_OP, "a floating save_dtype", save_dtype)
        layers = [layer for root in roots for layer in root.sublayers(include_self=True)]
        for layer in _without(layers, _listed(excluded_layers, Layer, type)):
            kept = {id(getattr(layer, name)) for name in layer._float32_parameters}
            for tensor in (*layer.parameters(False), *layer.buffers(False)):
                if id(tensor) in kept:
                    continue
                if tensor._data.dtype == dtypes.FLOAT32 and is_float16_supported(tensor.place):
                    convert(tensor, low)
        for optimizer in steppers:
            optimizer._multi_precision = master_weight is not False
        if saved is not None:
            for root in roots:
                root.register_state_dict_hook(functools.partial(_convert_state, saved))
    return models if optimizers is None else (models, optimizers)


def _listed(given: Any, *kinds: type) -> list[Any]:
    items = listed(given)
    for item in items:
        if not isinstance(item, kinds):
            raise wrong_type(_OP, f"one {kinds[0].__name__} or a list", type(item).__name__)
    return items


def _without(layers: list[Layer], excluded: list[Any]) -> list[Layer]:
    kinds = (*_NORMS, *(each for each in excluded if isinstance(each, type)))
    roots = [each for each in excluded if isinstance(each, Layer)]
    chosen = {layer for root in roots for layer in root.sublayers(include_self=True)}
    return [layer for layer in layers if layer not in chosen and not isinstance(layer, kinds)]


def _convert_state(dtype: NumpyDType, state: MutableMapping[str, Tensor]) -> None:
    for key, tensor in state.items():
        if tensor._data.dtype in dtypes.FLOATING:
            with recording_as(False):
                state[key] = tensor.astype(dtype)
            state[key].name = tensor.name
