"""From the paths of Paddle's exports to a layer, or to an error that says what to do."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from oarlock.jit.paddle_exports import files
from oarlock.jit.saving.fields import FormatError

if TYPE_CHECKING:
    from oarlock.jit.paddle_exports.layer import ExportedLayer

_CONVERSION = """\
{op}: {path!r} is in Paddle 2's format, which Oarlock does not read. To convert it, run this once \
with Paddle 3.3 itself, and then load the .json file:

import paddle

paddle.enable_static()
with paddle.pir_utils.OldIrGuard():
    old = paddle.static.deserialize_program(paddle.static.load_from_file({path!r}))
new = paddle.pir.translate_to_pir(old.desc)
paddle.base.core.serialize_pir_program(new, {converted!r})
"""


def load_exports(
    op: str, programs: Mapping[str, str], weights_path: str | None = None
) -> ExportedLayer:
    """`programs` has the path of each method's JSON. `weights_path` is for `forward`."""
    # The table of Paddle's ops is slow to load, and few programs need it.
    from oarlock.jit.paddle_exports.layer import ExportedLayer

    exports = {}
    try:
        for name, path in programs.items():
            exports[name] = files.read_export(path, weights_path if name == "forward" else None)
        path = next(iter(programs.values()))
        return ExportedLayer(exports)
    except FormatError as error:
        raise ValueError(f"{op}: cannot load {path!r}: {error}") from None
    except NotImplementedError as error:
        raise NotImplementedError(f"{op}: cannot load {path!r}: {error}") from None


def legacy_model(op: str, path: str) -> NotImplementedError:
    """The error for a `.pdmodel`."""
    converted = os.path.splitext(path)[0] + files.PROGRAM_SUFFIX
    return NotImplementedError(_CONVERSION.format(op=op, path=path, converted=converted))
