"""The `Fleet` object, whose methods are the functions of `fleet`."""

from __future__ import annotations

from typing import Self, TypeVar

from oarlock.distributed.collectives import barrier
from oarlock.distributed.data_parallel import DataParallel
from oarlock.distributed.fleet.strategy import DistributedStrategy
from oarlock.distributed.groups import Group, init_parallel_env
from oarlock.foundation import job
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.nn.layer import Layer
from oarlock.nn.layers.synchronized import SyncBatchNorm

T = TypeVar("T")


class Topology:
    """The job as Paddle's hybrid parallelism describes it: every rank is a data-parallel one."""

    def get_data_parallel_group(self) -> Group:
        """The group of all ranks."""
        return init_parallel_env()

    def get_data_parallel_rank(self) -> int:
        """This process's rank."""
        return job.rank()

    def get_data_parallel_world_size(self) -> int:
        """The number of ranks."""
        return job.size()

    get_global_rank = get_data_parallel_rank


class Fleet:
    """Sets up data-parallel training from a `DistributedStrategy`."""

    def __init__(self) -> None:
        self._strategy = DistributedStrategy()

    def init(
        self,
        role_maker: None = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: int | str = "INFO",
    ) -> Self:
        """Join the job. It is always collective, and has nothing to log at any level."""
        if role_maker is not None:
            raise unsupported("fleet.init", "a role maker, which is for parameter servers,")
        self._adopt("fleet.init", strategy or DistributedStrategy())
        init_parallel_env()
        return self

    def distributed_model(self, model: Layer) -> Layer:
        """`model` in a `DataParallel`, or itself if the job has one rank."""
        strategy = self._strategy
        if job.size() == 1:
            return model
        if strategy.sync_batch_norm:
            model = SyncBatchNorm.convert_sync_batchnorm(model)
        size = strategy.fuse_grad_size_in_MB if strategy.fuse_all_reduce_ops else 0
        last_size = min(size, strategy.last_comm_group_size_MB)
        return DataParallel(model, None, size, last_size, strategy.find_unused_parameters)

    def distributed_optimizer(self, optimizer: T, strategy: DistributedStrategy | None = None) -> T:
        """The optimizer itself: the gradients that it sees are averaged already."""
        if strategy is not None:
            self._adopt("distributed_optimizer", strategy)
        return optimizer

    def distributed_scaler(self, scaler: T) -> T:
        """The scaler itself: an overflow on one rank reaches all, through the average."""
        return scaler

    def get_hybrid_communicate_group(self) -> Topology:
        """The job's layout."""
        return Topology()

    def worker_index(self) -> int:
        """This process's rank."""
        return job.rank()

    def worker_num(self) -> int:
        """The number of ranks."""
        return job.size()

    def local_rank(self) -> int:
        """This process's rank among those on its machine."""
        return job.local_rank()

    def is_first_worker(self) -> bool:
        """Whether this is rank 0."""
        return job.rank() == 0

    def is_worker(self) -> bool:
        """True: there are no servers."""
        return True

    def barrier_worker(self) -> None:
        """Return once every rank has called this."""
        barrier()

    def _adopt(self, op: str, strategy: DistributedStrategy) -> None:
        if not isinstance(strategy, DistributedStrategy):
            raise wrong_type(op, "a DistributedStrategy", type(strategy).__name__)
        if (degree := strategy.hybrid_configs["dp_degree"]) not in (-1, job.size()):
            raise invalid(op, f"a dp_degree of -1 or {job.size()}, the number of ranks", degree)
        self._strategy = strategy
