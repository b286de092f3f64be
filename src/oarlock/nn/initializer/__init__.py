"""Ways to fill a parameter: pass one in a `ParamAttr`, or call it on a tensor."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.nn.initializer.basic import *
from oarlock.nn.initializer.defaults import set_global_initializer as set_global_initializer
from oarlock.nn.initializer.distributions import *
from oarlock.nn.initializer.legacy import *
from oarlock.nn.initializer.structured import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
