"""Paddle's tensor functions and Tensor methods."""

import sys as _sys
import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.tensor import keywords as _keywords
from oarlock.tensor.bitwise import *
from oarlock.tensor.complex_numbers import *
from oarlock.tensor.constants import *
from oarlock.tensor.constructors import *
from oarlock.tensor.constructors import CallablePackage as _CallablePackage
from oarlock.tensor.contraction import *
from oarlock.tensor.conversion import *
from oarlock.tensor.copying import *
from oarlock.tensor.creation import *
from oarlock.tensor.cumulative import *
from oarlock.tensor.derived import *
from oarlock.tensor.devices import *
from oarlock.tensor.digits import *
from oarlock.tensor.distances import *
from oarlock.tensor.element_types import *
from oarlock.tensor.enumeration import *
from oarlock.tensor.gathering import *
from oarlock.tensor.gradients import *
from oarlock.tensor.histograms import *
from oarlock.tensor.indexing import *
from oarlock.tensor.interchange import *
from oarlock.tensor.logic import *
from oarlock.tensor.manipulation import *
from oarlock.tensor.math import *
from oarlock.tensor.matrices import *
from oarlock.tensor.membership import *
from oarlock.tensor.norms import *
from oarlock.tensor.printing import *
from oarlock.tensor.probabilities import *
from oarlock.tensor.quantiles import *
from oarlock.tensor.random import *
from oarlock.tensor.reduction import *
from oarlock.tensor.regions import *
from oarlock.tensor.residence import *
from oarlock.tensor.runtime import *
from oarlock.tensor.sampling import *
from oarlock.tensor.scattering import *
from oarlock.tensor.search import *
from oarlock.tensor.shaping import *
from oarlock.tensor.special import *
from oarlock.tensor.stacking import *
from oarlock.tensor.strides import *

_keywords.export_with_aliases(globals())
_sys.modules[__name__].__class__ = _CallablePackage

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
