"""Dense copies of images with few channels, such as a network's input."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, items_per_task
from oarlock.foundation.dtypes import Array


class _Sizes(NamedTuple):
    lines: Any
    lines_per_task: Any
    height: Any
    width: Any
    channels: Any
    left: Any
    right: Any


class _Strides(NamedTuple):
    image: Any
    down: Any
    across: Any
    channel: Any


def with_margins(x: Array, left: int, right: int) -> Array:
    """NHWC images of any strides, with that many pixels of zeros at the ends of each line."""
    if not left and not right and x.flags.c_contiguous:
        return x
    x = x if x.flags.aligned else x.copy()
    batch, height, width, channels = x.shape
    out = empty((batch, height, left + width + right, channels))
    lines = batch * height
    sizes = _Sizes(
        lines, items_per_task(lines, width * channels), height, width, channels, left, right
    )
    strides = _Strides(*(stride // x.itemsize for stride in x.strides))
    _add_margins(ceil_div(lines, sizes.lines_per_task), sizes, strides, x, out)
    return out


@Kernel
def _add_margins(
    b: Builder, task: Task, sizes: _Sizes, strides: _Strides, x: Pointer, out: Pointer
) -> None:
    first, channels = task.number * sizes.lines_per_task, sizes.channels
    start, stop = sizes.left * channels, (sizes.left + sizes.width) * channels
    length = stop + sizes.right * channels
    with b.loop(first, b.minimum(first + sizes.lines_per_task, sizes.lines)) as line:
        image, down = divmod(line, sizes.height)
        source, target = x + (image * strides.image + down * strides.down), out + line * length
        for margin in ((0, start), (stop, length)):
            with b.loop(*margin) as offset:
                target[offset] = 0.0
        with b.loop(0, channels) as channel, b.loop(0, sizes.width) as across:
            value = source[across * strides.across + channel * strides.channel]
            target[start + across * channels + channel] = value
