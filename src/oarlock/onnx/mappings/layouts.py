"""ONNX's convolutions, pools and normalisations have their channels on axis 1."""

from __future__ import annotations

from oarlock.onnx.translator import Translator
from oarlock.onnx.wires import Wire


def channels_first(g: Translator, x: Wire, axis: int) -> Wire:
    """`x` with `axis` moved to position 1."""
    if axis == 1:
        return x
    others = [other for other in range(x.ndim) if other != axis]
    return g.op("transpose", x, (others[0], axis, *others[1:]))


def channels_back(g: Translator, y: Wire, axis: int, ndim: int = 4) -> Wire:
    """The reverse of `channels_first`. ONNX Runtime cancels the pairs that this leaves."""
    if axis == 1:
        return y
    perm = [0, *range(2, ndim)]
    perm.insert(axis, 1)
    return g.node("Transpose", y, perm=perm)
