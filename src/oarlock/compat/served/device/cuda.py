"""`paddle.device`'s functions, at the path that programs written for a GPU use."""

import typing as _typing

from oarlock.compat.served.device.gpus import *
from oarlock.compat.served.device.streams import *
from oarlock.foundation import exports as _exports

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
