"""A table of a network's layers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid
from oarlock.hapi.inspecting import on_device_of, print_layers, shapes_in, watching
from oarlock.jit.input_spec import InputSpec
from oarlock.nn.layer import Layer
from oarlock.tensor import rand


def summary(
    net: Layer, input_size: Any = None, dtypes: Any = None, input: Any = None
) -> dict[str, int]:
    """Print each layer's shapes and parameters, and return "total_params" and "trainable_params".

    The network runs once: on `input`, or on random tensors. For those `input_size` is a tuple or
    an InputSpec, or a list of them for several arguments. One size of each may be None, for 1.
    """
    if input is not None:
        arguments = [input]
    elif input_size is None:
        raise invalid("summary", "an input_size or an input", "neither")
    else:
        with on_device_of(net):
            made = _random(input_size, dtypes)
        arguments = made if isinstance(made, list) else [made]
    rows = []

    def note(layer: Layer, inputs: Any, outputs: Any) -> None:
        if (own := layer.parameters(False)) or not any(True for _ in layer.children()):
            rows.append((layer.full_name(), shapes_in(inputs), shapes_in(outputs), _size(own)))

    with watching("summary", net, note):
        net(*arguments)
    total = _size(net.parameters())
    trainable = _size(parameter for parameter in net.parameters() if not parameter.stop_gradient)
    print_layers(["Parameters"], rows)
    print(f"Total params: {total:,}\nTrainable params: {trainable:,}")
    return {"total_params": total, "trainable_params": trainable}


def _size(tensors: Iterable[Tensor]) -> int:
    return sum(math.prod(tensor.shape) for tensor in tensors)


def _random(size: Any, dtype: Any) -> Any:
    """A tensor for a shape, and a list of them for a list."""
    if isinstance(size, InputSpec):
        return _random(size.shape, dtype or size.dtype)
    size = (size,) if isinstance(size, int) else size
    dtypes = list(dtype) if isinstance(dtype, list | tuple) else [dtype]
    if isinstance(size, list) or any(isinstance(part, list | tuple | InputSpec) for part in size):
        if len(dtypes) not in (1, len(size)):
            raise invalid("summary", f"one dtype or {len(size)}", dtype)
        return [_random(part, dtypes[index % len(dtypes)]) for index, part in enumerate(size)]
    known = [length for length in size if length not in (None, -1)]
    if len(known) < len(size) - 1 or any(length < 1 for length in known):
        raise invalid("summary", "positive sizes, of which one may be None", size)
    return rand([1 if n in (None, -1) else n for n in size]).astype(dtypes[0] or "float32")
