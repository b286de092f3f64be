"""Image data sets, read from the files in which they are published."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.vision.datasets.cifar import *
from oarlock.vision.datasets.flowers import *
from oarlock.vision.datasets.folder import DatasetFolder as DatasetFolder
from oarlock.vision.datasets.folder import ImageFolder as ImageFolder
from oarlock.vision.datasets.mnist import *
from oarlock.vision.datasets.voc2012 import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
