"""The methods of `Layer` that change its dtype or its device."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

from oarlock.backends import devices
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike, DTypeSet
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.nn.state import convert_all
from oarlock.tensor.devices import Device, resolved

LayerTypes: TypeAlias = type | Sequence[type] | None


class Conversion:
    """A part of `Layer`."""

    sublayers: Callable[..., list[Any]]
    parameters: Callable[..., list[Any]]
    # Whether `float16` and `bfloat16` leave the layer alone by default.
    _stays_in_float32 = False

    def to(
        self,
        device: Device = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Move or convert parameters, buffers and gradients in place. It always blocks."""
        chosen = None if device is None else resolved("to", device)
        return self._convert("to", dtype, dtypes.ANY, device=chosen)

    def astype(self, dtype: DTypeLike | None = None) -> Self:
        """Convert the floating parameters and buffers in place."""
        if dtype is None:
            raise invalid("astype", "a dtype", None)
        return self._convert("astype", dtype, dtypes.FLOATING)

    def float(self, excluded_layers: LayerTypes = None) -> Self:
        """Convert floating parameters and buffers to float32, except in layers of some types."""
        return self._convert("float", "float32", dtypes.FLOATING, excluded_layers)

    def float16(self, excluded_layers: LayerTypes = None) -> Self:
        """On a GPU, convert all but batch norms. As in Paddle on a CPU, warn and do nothing."""
        return self._halved("float16", excluded_layers)

    def bfloat16(self, excluded_layers: LayerTypes = None) -> Self:
        """On a GPU, convert all but batch norms. As in Paddle on a CPU, warn and do nothing."""
        return self._halved("bfloat16", excluded_layers)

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
        """Move every parameter and buffer to the CPU."""
        return self.to("cpu")

    def cuda(self, device: Device = None) -> Self:
        """Move every parameter and buffer to the GPU."""
        if device is not None and resolved("cuda", device) is not devices.Device.GPU:
            raise wrong_type("cuda", "a GPU's number or place", repr(device))
        return self.to("gpu")

    def xpu(self, device: object = None) -> Self:
        """Raise, since Oarlock does not run on Kunlun accelerators."""
        return self.to("xpu")

    def _halved(self, dtype: str, excluded_layers: LayerTypes) -> Self:
        if not any(x.is_cuda for x in self.parameters()):
            message = f"Layer.{dtype}() converts nothing on a CPU; use astype({dtype!r}) to convert"
            warnings.warn(message, stacklevel=3)
            return self
        if excluded_layers is None:
            excluded_layers = [type(x) for x in self.sublayers(True) if x._stays_in_float32]
        return self._convert(dtype, dtype, dtypes.FLOATING, excluded_layers)

    def _convert(
        self,
        op: str,
        dtype: DTypeLike | None,
        sources: DTypeSet,
        excluded: LayerTypes = None,
        device: devices.Device | None = None,
    ) -> Self:
        target = None if dtype is None else dtypes.numpy_dtype(dtype, op)
        if target is not None and target not in dtypes.FLOATING:
            raise unsupported(op, f"converting a layer to {target}")
        kinds = [excluded] if isinstance(excluded, builtins.type) else excluded or ()
        layers = [layer for layer in self.sublayers(include_self=True) if type(layer) not in kinds]
        wanted = {
            x: target if target is not None and x._data.dtype in sources else x._data.dtype
            for layer in layers
            for x in (*layer.parameters(False), *layer.buffers(False))
        }
        convert_all(wanted, device)
        if target is not None:
            for layer in layers:
                layer._dtype = target.name
        return self
