"""The operators of detection models."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.vision.ops.conv_block import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
