"""Counting a network's arithmetic, by Paddle's conventions: a multiply-add is one operation."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.hapi.inspecting import on_device_of, print_layers, shapes_in, watching
from oarlock.nn.layer import Layer
from oarlock.tensor import randn, zeros

# From a layer, its input and its output to the operations for each element of the output.
_Cost: TypeAlias = Callable[[Any, Tensor, Tensor], int]


def _convolution(layer: Any, x: Tensor, y: Tensor) -> int:
    channels = x.shape[1 if layer._data_format.startswith("NC") else -1]
    taps: int = channels // layer._groups * math.prod(layer.weight.shape[2:])
    return taps + (layer.bias is not None)


def _adaptive_pool(layer: Any, x: Tensor, y: Tensor) -> int:
    return math.prod(before // after for before, after in zip(x.shape, y.shape, strict=True)) + 1


_COSTS_BY_NAME: dict[str, _Cost] = {
    **{f"Conv{n}D{suffix}": _convolution for n in (1, 2, 3) for suffix in ("", "Transpose")},
    **{f"AdaptiveAvgPool{n}D": _adaptive_pool for n in (1, 2, 3)},
    **dict.fromkeys(["AvgPool1D", "AvgPool2D", "AvgPool3D", "LeakyReLU"], lambda *_: 1),
    **dict.fromkeys(["BatchNorm", "BatchNorm2D"], lambda *_: 2),
    **dict.fromkeys(["ReLU", "ReLU6", "Dropout"], lambda *_: 0),
    "Linear": lambda layer, x, y: layer.weight.shape[0],
}
_COSTS = {getattr(nn, name): cost for name, cost in _COSTS_BY_NAME.items()}


def flops(
    net: Layer,
    input_size: Sequence[int],
    custom_ops: Mapping[type[Layer], Callable[..., None]] | None = None,
    print_detail: bool = False,
) -> int:
    """The operations of one pass, in linear layers, convolutions, batch norms and average pools.

    It prints the total, and the kinds of layer that it cannot count. For those, `custom_ops` maps
    a class to a function of (layer, inputs, output) that adds to `layer.total_ops`.
    """
    rows: list[tuple[Any, ...]] = []
    uncounted = set()

    def note(layer: Layer, inputs: Any, output: Any) -> None:
        kind, count = type(layer), 0
        if custom_ops and kind in custom_ops:
            count = _counted_by(custom_ops[kind], layer, inputs, output)
        elif layer.sublayers():
            return
        elif kind in _COSTS:
            count = _COSTS[kind](layer, inputs[0], output) * math.prod(output.shape)
        else:
            uncounted.add(kind.__name__)
        parameters = sum(math.prod(parameter.shape) for parameter in layer.parameters(False))
        rows.append((layer.full_name(), shapes_in(inputs), shapes_in(output), parameters, count))

    with watching("flops", net, note), on_device_of(net):
        net(randn(input_size))
    if print_detail:
        print_layers(["Parameters", "Operations"], rows)
    if uncounted:
        print(f"Not counted: {', '.join(sorted(uncounted))}")
    total: int = sum(row[-1] for row in rows)
    print(f"Total Flops: {total}  Total Params: {sum(p.size for p in net.parameters())}")
    return total


def _counted_by(counter: Callable[..., None], layer: Layer, inputs: Any, output: Any) -> int:
    layer.total_ops = zeros([1], "int64")
    try:
        counter(layer, inputs, output)
        return int(layer.total_ops.item())
    finally:
        del layer.total_ops
