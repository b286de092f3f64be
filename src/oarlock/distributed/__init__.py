"""Training across processes."""

import typing as _typing

from oarlock.distributed import fleet, launch, stream
from oarlock.distributed.collectives import *
from oarlock.distributed.data_parallel import *
from oarlock.distributed.groups import *
from oarlock.distributed.launching.spawning import *
from oarlock.distributed.objects import *
from oarlock.distributed.point_to_point import *
from oarlock.foundation import exports as _exports

# Programs reach this as `parallel.parallel_helper._is_parallel_ctx_initialized`.
_is_parallel_ctx_initialized = is_initialized  # noqa: F405

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
