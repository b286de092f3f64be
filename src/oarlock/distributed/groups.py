"""The ranks of a job, and groups of them."""

from __future__ import annotations

import datetime
import os
from collections.abc import Sequence

from oarlock.backends import devices
from oarlock.backends.mpi import world
from oarlock.backends.mpi.channel import Channel
from oarlock.foundation import job
from oarlock.foundation.errors import invalid, unmet_precondition, unsupported, wrong_type
from oarlock.tensor.arguments import integer, integers

__all__ = [
    "ParallelEnv",
    "destroy_process_group",
    "get_backend",
    "get_group",
    "get_rank",
    "get_world_size",
    "init_parallel_env",
    "is_available",
    "is_initialized",
    "new_group",
]

# Paddle's names for what serves a CPU. MPI stands in for them, and on a GPU for NCCL.
BACKENDS = (None, "auto", "gloo", "mpi")
_PADDLES_TIMEOUT = datetime.timedelta(seconds=1800)

_groups: dict[int, Group] = {}


class Group:
    """Some of the job's ranks, as `new_group` gives them."""

    backend = "GLOO"

    def __init__(self, id: int, ranks: Sequence[int]) -> None:
        self.id, self.ranks = id, list(ranks)
        self.name = f"_default_pg{id or ''}"
        self.rank = self.get_group_rank(job.rank())
        self.nranks = self.world_size = len(ranks) if self.rank >= 0 else -1

    def is_member(self) -> bool:
        """Whether this process is in the group."""
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        """The position in this group of one of the job's ranks, or -1."""
        return self.ranks.index(rank) if rank in self.ranks else -1

    def get_global_rank(self, rank: int) -> int:
        """The job's rank at a position in this group."""
        return self.ranks[rank]

    def __repr__(self) -> str:
        return f"Group(id={self.id}, ranks={self.ranks}, rank={self.rank})"


class ParallelEnv:
    """This process's place in the job."""

    device_type = "cpu"
    device_id = dev_id = 0
    nrings = 1

    def __init__(self) -> None:
        # As in Paddle, `local_rank` is an older name for `rank`.
        self.rank = self.local_rank = job.rank()
        self.world_size = self.nranks = job.size()
        if devices.gpu_count():
            self.device_type = "gpu"
            self.device_id = self.dev_id = devices.selected_gpu()
        self.pg_timeout = job.timeout() * 1000
        # MPI has no addresses to show, but programs count and compare these.
        self.trainer_endpoints = [f"rank:{rank}" for rank in range(self.world_size)]
        self.current_endpoint = f"rank:{self.rank}"


def init_parallel_env(nccl_config: None = None) -> Group:
    """Join the job, and return the group of all its ranks once they all have.

    A rank to which the launcher has given a GPU makes it the current device.
    """
    if nccl_config is not None:
        raise unsupported("init_parallel_env", "nccl_config")
    is_launched = job.KEEPER_VARIABLE in os.environ and job.GPU_VARIABLE in os.environ
    if is_launched and not is_initialized():
        devices.gpu("init_parallel_env")
        devices.set_default(devices.Device.GPU)
    return whole_job()


def whole_job() -> Group:
    """Join if this process has not, and leave its device alone."""
    require_backend("init_parallel_env", os.environ.get("PADDLE_DISTRI_BACKEND"))
    if 0 not in _groups:
        _groups[0] = Group(0, world.channel().ranks)
    return _groups[0]


def is_initialized() -> bool:
    """Whether this process has joined the job."""
    return 0 in _groups


def is_available() -> bool:
    """True: a job of one process works even without MPI."""
    return True


def get_rank(group: Group | None = None) -> int:
    """This process's rank in the job, or its position in `group`."""
    return job.rank() if group is None else _checked("get_rank", group).rank


def get_world_size(group: Group | None = None) -> int:
    """The number of ranks in the job, or in `group`."""
    return job.size() if group is None else _checked("get_world_size", group).nranks


def new_group(
    ranks: Sequence[int] | None = None,
    backend: str | None = None,
    timeout: datetime.timedelta = _PADDLES_TIMEOUT,
    nccl_comm_init_option: int = 0,
    nccl_config: None = None,
) -> Group:
    """A group of some ranks. Every rank of the job makes this call, member or not."""
    require_backend("new_group", backend)
    if nccl_comm_init_option or nccl_config is not None:
        raise unsupported("new_group", "an option for NCCL")
    if not isinstance(timeout, datetime.timedelta):
        raise wrong_type("new_group", "a datetime.timedelta for the timeout", repr(timeout))
    everyone = whole_job().ranks
    members = everyone if ranks is None else sorted(integers("new_group", "ranks", ranks))
    if not members or len(set(members).intersection(everyone)) < len(members):
        raise invalid("new_group", f"distinct ranks below {len(everyone)}", members)
    seconds = job.seconds_from("new_group", str(timeout.total_seconds()))
    number = world.add_group(members, job.timeout() if timeout is _PADDLES_TIMEOUT else seconds)
    _groups[number] = Group(number, members)
    return _groups[number]


def get_group(id: int = 0) -> Group:
    """The group with this id. 0 is the whole job."""
    if id == 0:
        return whole_job()
    if id not in _groups:
        raise invalid("get_group", f"a group's id, among {sorted(_groups)}", id)
    return _groups[id]


def destroy_process_group(group: Group | None = None) -> None:
    """Forget one group, or all of them. MPI itself stays until the process exits."""
    if group is None or _checked("destroy_process_group", group).id == 0:
        _groups.clear()
    else:
        _groups.pop(group.id, None)


def get_backend(group: Group | None = None) -> str:
    """Paddle's name for a CPU job's back end, by which programs choose their code paths."""
    return Group.backend if group is None else _checked("get_backend", group).backend


def require_backend(op: str, backend: object) -> None:
    if backend not in BACKENDS and not (backend == "nccl" and devices.gpu_count()):
        raise invalid(op, "the backend 'gloo', 'mpi' or 'auto', which all mean MPI", repr(backend))


def joined_group(op: str, group: Group | None) -> Group:
    """The group that a collective runs in, which must hold this rank."""
    if group is None:
        return whole_job()
    if not _checked(op, group).is_member():
        raise unmet_precondition(op, f"a group that holds rank {job.rank()}", group)
    if group.id not in _groups:
        raise unmet_precondition(op, "a group that has not been destroyed", group)
    return group


def channel_of(op: str, group: Group | None) -> Channel:
    return world.channel(joined_group(op, group).id)


def position_in(op: str, channel: Channel, rank: object) -> int:
    """Sources and destinations are ranks of the job, whatever the group."""
    if (number := integer(op, "a rank", rank)) not in channel.ranks:
        raise invalid(op, f"a rank among {channel.ranks}", rank)
    return channel.ranks.index(number)


def _checked(op: str, group: object) -> Group:
    if not isinstance(group, Group):
        raise wrong_type(op, "a Group or None", type(group).__name__)
    return group
