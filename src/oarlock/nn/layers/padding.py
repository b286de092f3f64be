"""Padding layers."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.nn.functional.padding import pad
from oarlock.nn.geometry import is_sequence
from oarlock.nn.layer import Layer
from oarlock.tensor.arguments import Ints, accepts_aliases

__all__ = [
    "CircularPad1D",
    "CircularPad1d",
    "CircularPad2D",
    "CircularPad2d",
    "CircularPad3D",
    "CircularPad3d",
    "ConstantPad1D",
    "ConstantPad1d",
    "ConstantPad2D",
    "ConstantPad2d",
    "ConstantPad3D",
    "ConstantPad3d",
    "Pad1D",
    "Pad2D",
    "Pad3D",
    "ReflectionPad1D",
    "ReflectionPad1d",
    "ReflectionPad2D",
    "ReflectionPad2d",
    "ReflectionPad3D",
    "ReflectionPad3d",
    "ReplicationPad1D",
    "ReplicationPad1d",
    "ReplicationPad2D",
    "ReplicationPad2d",
    "ReplicationPad3D",
    "ReplicationPad3d",
    "ZeroPad1D",
    "ZeroPad1d",
    "ZeroPad2D",
    "ZeroPad2d",
    "ZeroPad3D",
    "ZeroPad3d",
]


class _PadnD(Layer):
    _rank: int

    def __init__(
        self, padding: Ints, mode: str, value: float, data_format: str, name: str | None
    ) -> None:
        super().__init__()
        self.padding: Any = padding if is_sequence(padding) else [padding] * 2 * self._rank
        self.value = value
        self._mode = mode
        self._data_format = data_format
        self._name = name

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return pad(x, self.padding, self._mode, self.value, self._data_format)

    def extra_repr(self) -> str:
        text = f"padding={self.padding}, mode={self._mode}, value={self.value}"
        text += f", data_format={self._data_format}"
        return f"{text}, name={self._name}" if self._name else text


class Pad1D(_PadnD):
    """Pads signals by one amount, or by [left, right]."""

    _rank = 1

    def __init__(
        self,
        padding: Ints,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


class Pad2D(_PadnD):
    """Pads images by one amount, or by [left, right, top, bottom]."""

    _rank = 2

    def __init__(
        self,
        padding: Ints,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


class Pad3D(_PadnD):
    """Pads volumes by one amount, or by [left, right, top, bottom, front, back]."""

    _rank = 3

    def __init__(
        self,
        padding: Ints,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format, name)


class ZeroPad1D(Pad1D):
    """Pads signals with zeros."""

    def __init__(self, padding: Ints, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


class ZeroPad2D(Pad2D):
    """Pads images with zeros."""

    def __init__(self, padding: Ints, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


class ZeroPad3D(Pad3D):
    """Pads volumes with zeros."""

    def __init__(self, padding: Ints, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(padding, "constant", 0.0, data_format, name)


class ConstantPad1D(Pad1D):
    """Pads signals with `value`."""

    def __init__(
        self, padding: Ints, value: float, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ConstantPad2D(Pad2D):
    """Pads images with `value`."""

    def __init__(
        self, padding: Ints, value: float, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ConstantPad3D(Pad3D):
    """Pads volumes with `value`."""

    def __init__(
        self, padding: Ints, value: float, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format, name)


class ReflectionPad1D(Pad1D):
    """Pads signals with their mirror image, which does not repeat the edge."""

    def __init__(self, padding: Ints, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReflectionPad2D(Pad2D):
    """Pads images with their mirror image, which does not repeat the edge."""

    def __init__(self, padding: Ints, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReflectionPad3D(Pad3D):
    """Pads volumes with their mirror image, which does not repeat the edge."""

    def __init__(self, padding: Ints, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(padding, "reflect", 0.0, data_format, name)


class ReplicationPad1D(Pad1D):
    """Pads signals with copies of their edge."""

    def __init__(self, padding: Ints, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class ReplicationPad2D(Pad2D):
    """Pads images with copies of their edge."""

    def __init__(self, padding: Ints, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class ReplicationPad3D(Pad3D):
    """Pads volumes with copies of their edge."""

    def __init__(self, padding: Ints, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(padding, "replicate", 0.0, data_format, name)


class CircularPad1D(Pad1D):
    """Pads signals with elements from their other end."""

    def __init__(self, padding: Ints, data_format: str = "NCL", name: str | None = None) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


class CircularPad2D(Pad2D):
    """Pads images with elements from their other end."""

    def __init__(self, padding: Ints, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


class CircularPad3D(Pad3D):
    """Pads volumes with elements from their other end."""

    def __init__(self, padding: Ints, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__(padding, "circular", 0.0, data_format, name)


ZeroPad1d = ZeroPad1D
ZeroPad2d = ZeroPad2D
ZeroPad3d = ZeroPad3D
ConstantPad1d = ConstantPad1D
ConstantPad2d = ConstantPad2D
ConstantPad3d = ConstantPad3D
ReflectionPad1d = ReflectionPad1D
ReflectionPad2d = ReflectionPad2D
ReflectionPad3d = ReflectionPad3D
ReplicationPad1d = ReplicationPad1D
ReplicationPad2d = ReplicationPad2D
ReplicationPad3d = ReplicationPad3D
CircularPad1d = CircularPad1D
CircularPad2d = CircularPad2D
CircularPad3d = CircularPad3D
