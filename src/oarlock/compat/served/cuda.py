"""`paddle.device`'s functions, at the path that programs ported from PyTorch use."""

import typing as _typing

from oarlock.compat.served.device.choosing import current_device as current_device
from oarlock.compat.served.device.choosing import device as device
from oarlock.compat.served.device.choosing import is_bf16_supported as is_bf16_supported
from oarlock.compat.served.device.choosing import manual_seed as manual_seed
from oarlock.compat.served.device.gpus import *
from oarlock.compat.served.device.streams import *
from oarlock.foundation import exports as _exports

manual_seed_all = manual_seed


def is_initialized() -> bool:
    """Whether a GPU is in use: False."""
    return False


if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
