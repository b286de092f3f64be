"""The collectives under the names that choose a device stream. A CPU has only one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock.distributed import collectives, point_to_point
from oarlock.distributed.tasks import Task
from oarlock.foundation.errors import unmet_precondition
from oarlock.tensor.arguments import accepts_aliases

__all__ = [
    "all_gather",
    "all_reduce",
    "alltoall",
    "alltoall_single",
    "broadcast",
    "gather",
    "recv",
    "reduce",
    "reduce_scatter",
    "scatter",
    "send",
]


def _on_a_stream(function: Callable[..., Task]) -> Callable[..., Task]:
    @functools.wraps(function)
    def call(*args: Any, use_calc_stream: bool = False, **kwargs: Any) -> Task:
        if use_calc_stream and not kwargs.get("sync_op", True):
            raise unmet_precondition(function.__name__, "sync_op with use_calc_stream", False)
        return function(*args, **kwargs)

    return call


_with_either = accepts_aliases(tensor_or_tensor_list="tensor_list")

all_gather = _on_a_stream(_with_either(collectives.all_gather))
all_reduce = _on_a_stream(collectives.all_reduce)
alltoall = _on_a_stream(collectives.alltoall)
broadcast = _on_a_stream(collectives.broadcast)
gather = _on_a_stream(collectives.gather)
reduce = _on_a_stream(collectives.reduce)
reduce_scatter = _on_a_stream(_with_either(collectives.reduce_scatter))
scatter = _on_a_stream(_with_either(collectives.scatter))
send = _on_a_stream(point_to_point.send)
recv = _on_a_stream(point_to_point.recv)


@_on_a_stream
def alltoall_single(
    out_tensor: Any,
    in_tensor: Any,
    out_split_sizes: Any = None,
    in_split_sizes: Any = None,
    group: Any = None,
    sync_op: bool = True,
) -> Task:
    """`distributed.alltoall_single`, except that the two lists of sizes change places."""
    return collectives.alltoall_single(
        out_tensor, in_tensor, in_split_sizes, out_split_sizes, group, sync_op
    )
