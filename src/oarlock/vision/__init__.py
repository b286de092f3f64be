"""Models, operators, transforms and datasets for images."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.vision import datasets, models, ops, transforms
from oarlock.vision.datasets import *
from oarlock.vision.image import *
from oarlock.vision.models import *
from oarlock.vision.transforms import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
