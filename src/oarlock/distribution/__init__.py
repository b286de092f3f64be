"""Probability distributions, their divergences, and transforms of random variables."""

import typing as _typing

from oarlock.distribution import constraint, transform, variable
from oarlock.distribution.base import *
from oarlock.distribution.choices import *
from oarlock.distribution.correlations import *
from oarlock.distribution.counts import *
from oarlock.distribution.divergence import *
from oarlock.distribution.gamma_family import *
from oarlock.distribution.gaussian import *
from oarlock.distribution.location_scale import *
from oarlock.distribution.transform import *
from oarlock.distribution.transformed import *
from oarlock.distribution.unit_interval import *
from oarlock.foundation import exports as _exports

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
