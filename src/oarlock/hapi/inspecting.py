"""Watching one forward pass, and printing what was seen."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from oarlock.backends import devices
from oarlock.core.mode import recording_as
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import device_among
from oarlock.foundation.errors import wrong_type
from oarlock.jit import static_function
from oarlock.nn.layer import Layer

# Tables are never wrapped.
_ENDLESS_WIDTH = 10_000


@contextmanager
def watching(op: str, net: Layer, hook: Callable[[Any, Any, Any], None]) -> Iterator[None]:
    """In the block, `net` runs eagerly in eval mode, and `hook` follows each layer's call."""
    if not isinstance(net, Layer):
        raise wrong_type(op, "a Layer", type(net).__name__)
    with ExitStack() as undo, recording_as(False):
        undo.callback(static_function.enable_to_static, static_function._is_enabled)
        static_function.enable_to_static(False)
        for layer in net.sublayers(include_self=True):
            undo.callback(layer.register_forward_post_hook(hook).remove)
            undo.callback(setattr, layer, "training", layer.training)
        net.eval()
        yield


def shapes_in(value: Any) -> Any:
    """The shape of a tensor, or those of the tensors in a container."""
    if isinstance(value, dict):
        return {key: shapes_in(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return shapes_in(value[0]) if len(value) == 1 else list(map(shapes_in, value))
    return list(value.shape) if isinstance(value, Tensor) else None


def print_layers(counts: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print rows of a name, input shapes, output shapes and then `counts`."""
    numeric = [Column(title, justify="right") for title in counts]
    table = Table("Layer", "Input shape", "Output shape", *numeric, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row[:3]), *(f"{number:,}" for number in row[3:]))
    Console(markup=False, emoji=False, highlight=False, width=_ENDLESS_WIDTH).print(table)


def on_device_of(net: object) -> AbstractContextManager[None]:
    """A block in which new tensors go beside the network's parameters."""
    device = device_among(net.parameters()) if isinstance(net, Layer) else None
    return devices.using(device or devices.current())
