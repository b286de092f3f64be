"""`onnx.export`."""

from __future__ import annotations

import numbers
import os
import warnings
from collections.abc import Sequence
from typing import Any

from oarlock.backends import devices
from oarlock.distributed import DataParallel
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.jit.saving import files
from oarlock.jit.saving.api import check_options
from oarlock.utils import try_import

_OP = "onnx.export"


def export(
    layer: Any,
    path: str | os.PathLike[str],
    input_spec: Sequence[Any] | None = None,
    opset_version: int = 9,
    **configs: Any,
) -> None:
    """Write a Layer's `forward` in eval mode, or a function, to `path + ".onnx"`.

    A model that `opset_version` cannot express gets the first later one that can, with a warning,
    unless `auto_upgrade_opset=False`. If exporting fails, a file at that path stays as it was.
    """
    try_import("onnx", f"{_OP} needs Oarlock's `onnx` extra: run `pip install onnx`")
    from oarlock.onnx import programs, schemas, writing

    may_upgrade = configs.pop("auto_upgrade_opset", True)
    is_checked = configs.pop("enable_onnx_checker", True)
    check_options(_OP, configs)
    if not callable(layer) or isinstance(layer, type):
        raise wrong_type(_OP, "a Layer or a function", repr(layer))
    if not isinstance(input_spec, list | tuple | None):
        raise wrong_type(_OP, "a list or tuple for input_spec", type(input_spec).__name__)
    if not isinstance(opset_version, numbers.Integral):
        raise wrong_type(_OP, "an integer for opset_version", repr(opset_version))
    if not schemas.OLDEST <= (opset := int(opset_version)) <= schemas.NEWEST:
        raise invalid(_OP, f"an opset_version from {schemas.OLDEST} to {schemas.NEWEST}", opset)
    prefix = files.prefix_of(_OP, path)

    target = layer._layers if isinstance(layer, DataParallel) else layer
    program = programs.capture(target, input_spec)
    with devices.using(devices.Device.CPU):  # Constants are folded where the file is written.
        model = programs.translate(program, opset)
    if model.opset > opset:
        ops = ", ".join(model.too_new)
        if not may_upgrade:
            raise invalid(_OP, f"an opset_version of at least {model.opset} for {ops}", opset)
        message = f"{_OP}: writing opset {model.opset}, since {opset} cannot express {ops}"
        warnings.warn(message, stacklevel=2)
    writing.write(model, prefix + ".onnx", is_checked=is_checked)
