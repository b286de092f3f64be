"""cuDNN's graphs for convolution and its adjoints, as builders for `plans.run`."""

from __future__ import annotations

from typing import Any

from oarlock.foundation.windows import Window


def geometry(window: Window) -> dict[str, list[int]]:
    """The arguments of a convolution's node. cuDNN infers the groups from the shapes."""
    return {
        "pre_padding": [int(each) for each in window.pad_before],
        "post_padding": [int(each) for each in window.pad_after],
        "stride": [int(each) for each in window.stride],
        "dilation": [int(each) for each in window.dilation],
    }


def forward(graph: Any, x: Any, weight: Any, window: Window) -> list[Any]:
    return [graph.conv_fprop(image=x, weight=weight, **geometry(window))]


def input_grad(graph: Any, dy: Any, weight: Any, window: Window) -> list[Any]:
    return [graph.conv_dgrad(loss=dy, filter=weight, **geometry(window))]


def weight_grad(graph: Any, x: Any, dy: Any, window: Window) -> list[Any]:
    return [graph.conv_wgrad(image=x, loss=dy, **geometry(window))]
