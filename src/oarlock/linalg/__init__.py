"""Linear algebra on batches of matrices, which lie in a tensor's last two axes."""

import typing as _typing

from oarlock.foundation import exports as _exports
from oarlock.linalg.factors import *
from oarlock.linalg.products import *
from oarlock.linalg.solving import *
from oarlock.linalg.spectra import *
from oarlock.linalg.statistics import *
from oarlock.tensor import cross as cross
from oarlock.tensor import diagonal as diagonal
from oarlock.tensor import matmul as matmul
from oarlock.tensor import vecdot as vecdot
from oarlock.tensor.norms import matrix_norm as matrix_norm
from oarlock.tensor.norms import norm as norm
from oarlock.tensor.norms import vector_norm as vector_norm

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
