"""Tools that act on a model's parameters and gradients."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.nn.utils.clipping import *
from oarlock.nn.utils.reparametrizing import *
from oarlock.nn.utils.vectors import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
