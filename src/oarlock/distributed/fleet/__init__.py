"""Paddle's front end to distributed training, for data parallelism."""

import typing as _typing

from oarlock.distributed.fleet import utils
from oarlock.distributed.fleet.front import Fleet as Fleet
from oarlock.distributed.fleet.strategy import DistributedStrategy as DistributedStrategy
from oarlock.foundation import exports as _exports

fleet = Fleet()

barrier_worker = fleet.barrier_worker
distributed_model = fleet.distributed_model
distributed_optimizer = fleet.distributed_optimizer
distributed_scaler = fleet.distributed_scaler
get_hybrid_communicate_group = fleet.get_hybrid_communicate_group
init = fleet.init
is_first_worker = fleet.is_first_worker
is_worker = fleet.is_worker
local_rank = rank_in_node = fleet.local_rank
worker_index = rank = fleet.worker_index
worker_num = nranks = world_size = fleet.worker_num

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
