"""The methods of `Layer` that change its dtype or its device."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike, DTypeSet
from oarlock.foundation.errors import invalid, unsupported
from oarlock.nn.state import convert
from oarlock.tensor.devices import Device, require_cpu

LayerTypes: TypeAlias = type | Sequence[type] | None


class Conversion:
    """A part of `Layer`."""

    sublayers: Callable[..., list[Any]]

    def to(
        self,
        device: Device = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Convert every parameter and buffer in place. On a CPU, no copy is asynchronous."""
        require_cpu("to", device)
        return self if dtype is None else self._convert("to", dtype, dtypes.ANY)

    def astype(self, dtype: DTypeLike | None = None) -> Self:
        """Convert the floating parameters and buffers in place."""
        if dtype is None:
            raise invalid("astype", "a dtype", None)
        return self._convert("astype", dtype, dtypes.FLOATING)

    def float(self, excluded_layers: LayerTypes = None) -> Self:
        """Convert floating parameters and buffers to float32, except in layers of some types."""
        excluded = [excluded_layers] if isinstance(excluded_layers, type) else excluded_layers
        return self._convert("float", "float32", dtypes.FLOATING, excluded or ())

    def float16(self, excluded_layers: LayerTypes = None) -> Self:
        """As in Paddle on a CPU, warn and convert nothing. `half` and `astype` do convert."""
        return self._declined("float16")

    def bfloat16(self, excluded_layers: LayerTypes = None) -> Self:
        """As in Paddle on a CPU, warn and convert nothing. `astype` does convert."""
        return self._declined("bfloat16")

    def type(self, dst_type: DTypeLike) -> Self:
        """Convert every parameter and buffer in place."""
        return self._convert("type", dst_type, dtypes.ANY)

    def half(self) -> Self:
        """Convert every parameter and buffer to float16."""
        return self.to(dtype="float16")

    def double(self) -> Self:
        """Convert every parameter and buffer to float64."""
        return self.to(dtype="float64")

    def cpu(self) -> Self:
        """The layer itself, which is on the CPU already."""
        return self

    def cuda(self, device: object = None) -> Self:
        """Raise, since Oarlock runs on the CPU."""
        return self.to("gpu")

    def xpu(self, device: object = None) -> Self:
        """Raise, since Oarlock runs on the CPU."""
        return self.to("xpu")

    def _declined(self, dtype: str) -> Self:
        message = f"Layer.{dtype}() converts nothing on a CPU; use astype({dtype!r}) to convert"
        warnings.warn(message, stacklevel=3)
        return self

    def _convert(
        self, op: str, dtype: DTypeLike, sources: DTypeSet, excluded: Sequence[builtins.type] = ()
    ) -> Self:
        target = dtypes.numpy_dtype(dtype, op)
        if target not in dtypes.FLOATING:
            raise unsupported(op, f"converting a layer to {target}")
        for layer in self.sublayers(include_self=True):
            if type(layer) not in excluded:
                layer._dtype = target.name
                for tensor in (*layer.parameters(False), *layer.buffers(False)):
                    if tensor._data.dtype in sources:
                        convert(tensor, target)
        return self
