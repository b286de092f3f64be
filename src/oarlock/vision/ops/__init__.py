"""The operators of detection models."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.vision.ops.anchors import *
from oarlock.vision.ops.box_pooling import *
from oarlock.vision.ops.conv_block import *
from oarlock.vision.ops.deformable import *
from oarlock.vision.ops.files import *
from oarlock.vision.ops.layers import *
from oarlock.vision.ops.selection import *
from oarlock.vision.ops.yolo import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
