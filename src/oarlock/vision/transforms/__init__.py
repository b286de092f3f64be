"""Changes to PIL images, [height, width, channels] arrays and [channels, height, width] tensors."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.vision.transforms import functional
from oarlock.vision.transforms.base import *
from oarlock.vision.transforms.colouring import *
from oarlock.vision.transforms.framing import *
from oarlock.vision.transforms.functional import *
from oarlock.vision.transforms.warping import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
