"""What layers compute, as functions that hold no state."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.nn.functional.activation import *
from oarlock.nn.functional.affine import *
from oarlock.nn.functional.attention import *
from oarlock.nn.functional.batch_normalization import *
from oarlock.nn.functional.beams import *
from oarlock.nn.functional.convolution import *
from oarlock.nn.functional.distance import *
from oarlock.nn.functional.dropouts import *
from oarlock.nn.functional.embeddings import *
from oarlock.nn.functional.encoding import *
from oarlock.nn.functional.fractional_pooling import *
from oarlock.nn.functional.gating import *
from oarlock.nn.functional.layer_normalization import *
from oarlock.nn.functional.loss import *
from oarlock.nn.functional.normalization import *
from oarlock.nn.functional.padding import *
from oarlock.nn.functional.pooling import *
from oarlock.nn.functional.rearranging import *
from oarlock.nn.functional.resizing import *
from oarlock.nn.functional.sampling import *
from oarlock.nn.functional.unpooling import *

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
