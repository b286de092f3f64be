"""Calls that all the ranks of a group make together, on tensors.

With `sync_op=False` a call returns at once, and its task's `wait` puts the result in place.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from oarlock.backends.mpi.channel import Channel
from oarlock.backends.mpi.reductions import REDUCTIONS
from oarlock.core.known_values import is_tracing, require_eager
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import array_on, beside_inputs
from oarlock.distributed.groups import Group, channel_of, joined_group, position_in
from oarlock.distributed.tasks import (
    Task,
    data_of,
    finish_writes_to,
    list_of,
    require_like,
    store,
    task_for,
)
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops import collectives as ops
from oarlock.tensor.arguments import integers

__all__ = [
    "ReduceOp",
    "all_gather",
    "all_reduce",
    "alltoall",
    "alltoall_single",
    "barrier",
    "broadcast",
    "gather",
    "reduce",
    "reduce_scatter",
    "scatter",
    "wait",
]


class ReduceOp:
    """How the ranks' values are combined."""

    SUM, MAX, MIN, PROD, AVG = range(5)


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Replace every rank's `tensor` by the combination of them all."""
    name = "all_reduce"
    if is_tracing():
        store(
            name, tensor, ops.all_reduce(tensor, _reduction(name, op), joined_group(name, group).id)
        )
        return Task()
    transfer = channel_of(name, group).all_reduce(data_of(name, tensor), _reduction(name, op))
    return task_for(name, transfer, [tensor], sync_op)


def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Replace rank `dst`'s `tensor` by the combination of them all."""
    name, channel = "reduce", channel_of("reduce", group)
    root = position_in(name, channel, dst)
    transfer = channel.reduce(data_of(name, tensor), _reduction(name, op), root)
    return task_for(name, transfer, [tensor] if channel.position == root else [], sync_op)


def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Give every rank's `tensor` the values of rank `src`'s."""
    name, channel = "broadcast", channel_of("broadcast", group)
    root = position_in(name, channel, src)
    if is_tracing():
        store(name, tensor, ops.broadcast_from(tensor, root, joined_group(name, group).id))
        return Task()
    transfer = channel.broadcast(data_of(name, tensor), root)
    return task_for(name, transfer, [] if channel.position == root else [tensor], sync_op)


@beside_inputs
def all_gather(
    tensor_list: list[Tensor] | Tensor,
    tensor: Tensor,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Put every rank's `tensor` in a list, which may start empty, or end to end in one tensor."""
    name, channel = "all_gather", channel_of("all_gather", group)
    if is_tracing():
        _trace_all_gather(tensor_list, tensor, joined_group(name, group))
        return Task()
    sent = data_of(name, tensor)
    if isinstance(tensor_list, Tensor):
        _require_room(name, data_of(name, tensor_list), sent, channel.size)
        return task_for(name, channel.all_gather(sent), [tensor_list], sync_op)
    targets = _targets(name, tensor_list, [sent] * channel.size)
    return task_for(name, channel.all_gather(sent), targets, sync_op, lambda rows: rows)


@beside_inputs
def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Put every rank's `tensor` in rank `dst`'s `gather_list`, which may start empty."""
    name, channel = "gather", channel_of("gather", group)
    sent, root = data_of(name, tensor), position_in(name, channel, dst)
    targets = _targets(name, gather_list, [sent] * channel.size) if channel.position == root else []
    return task_for(name, channel.gather(sent, root), targets, sync_op, lambda rows: rows)


def scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | Tensor | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Give each rank's `tensor` its own entry of rank `src`'s `tensor_list`."""
    name, channel = "scatter", channel_of("scatter", group)
    like, root = data_of(name, tensor), position_in(name, channel, src)
    stacked = _stacked(name, tensor_list, like, channel) if channel.position == root else None
    return task_for(name, channel.scatter(stacked, like, root), [tensor], sync_op)


def reduce_scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Combine the ranks' lists entry by entry, and give each rank's `tensor` its own entry."""
    name, channel = "reduce_scatter", channel_of("reduce_scatter", group)
    stacked = _stacked(name, tensor_list, data_of(name, tensor), channel)
    return task_for(name, channel.reduce_scatter(stacked, _reduction(name, op)), [tensor], sync_op)


@beside_inputs
def alltoall(
    out_tensor_list: list[Tensor],
    in_tensor_list: Sequence[Tensor],
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Send entry `i` to rank `i`. An empty `out_tensor_list` gets tensors like those sent."""
    name, channel = "alltoall", channel_of("alltoall", group)
    sent = list_of(name, in_tensor_list, channel.size)
    if out_tensor_list == []:
        _targets(name, out_tensor_list, sent)
    received = list_of(name, out_tensor_list, channel.size)
    if received[0].dtype != sent[0].dtype:
        raise wrong_type(name, f"outputs of dtype {sent[0].dtype}", received[0].dtype)
    sizes = [array.size for array in received]
    flat = np.concatenate([array.ravel() for array in sent])
    transfer = channel.all_to_all(flat, [array.size for array in sent], sizes)
    ends = np.cumsum(sizes[:-1], dtype=int)
    return task_for(name, transfer, list(out_tensor_list), sync_op, lambda out: np.split(out, ends))


def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """`alltoall` on runs of rows, which are equal unless their sizes are given."""
    name, channel = "alltoall_single", channel_of("alltoall_single", group)
    sent, received = data_of(name, in_tensor), data_of(name, out_tensor)
    if received.dtype != sent.dtype:
        raise wrong_type(name, f"an output of dtype {sent.dtype}", received.dtype)
    counts = (
        _runs(sent, in_split_sizes, channel.size),
        _runs(received, out_split_sizes, channel.size),
    )
    return task_for(name, channel.all_to_all(sent.ravel(), *counts), [out_tensor], sync_op)


def barrier(group: Group | None = None) -> None:
    """Return once every rank of the group has called this."""
    require_eager("barrier")
    channel_of("barrier", group).barrier().wait()


def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Finish every transfer into `tensor`, in whichever group. A device has only one stream."""
    if not isinstance(tensor, Tensor):
        raise wrong_type("wait", "a Tensor", type(tensor).__name__)
    finish_writes_to(tensor)


def _reduction(op: str, code: object) -> str:
    if not isinstance(code, int) or not 0 <= code < len(REDUCTIONS):
        raise invalid(op, "a member of ReduceOp", repr(code))
    return REDUCTIONS[code]


def _trace_all_gather(targets: list[Tensor] | Tensor, tensor: Tensor, group: Group) -> None:
    stacked = ops.all_gather(tensor, group.nranks, group.id)
    if isinstance(targets, Tensor):
        store("all_gather", targets, stacked)
    elif not targets:
        targets += [row.clone() for row in stacked.unbind()]
    else:
        for target, row in zip(targets, stacked.unbind(), strict=True):
            store("all_gather", target, row)


def _targets(op: str, tensors: object, likes: Sequence[Array]) -> list[Tensor]:
    """The caller's list, filled if it was empty, and otherwise checked."""
    if not isinstance(tensors, list):
        raise wrong_type(op, "a list for the results", type(tensors).__name__)
    if not tensors:
        tensors += [wrap(array_on(op, np.zeros(like.shape, like.dtype))) for like in likes]
    else:
        require_like(op, list_of(op, tensors, len(likes)), likes[0])
    return list(tensors)


def _require_room(op: str, whole: Array, part: Array, parts: int) -> None:
    if (whole.size, whole.dtype) != (part.size * parts, part.dtype):
        needs = f"a tensor that holds {parts} of {part.dtype}{list(part.shape)}"
        raise invalid(op, needs, f"{whole.dtype}{list(whole.shape)}")


def _stacked(op: str, parts: object, like: Array, channel: Channel) -> Array:
    if isinstance(parts, Tensor):
        _require_room(op, whole := data_of(op, parts), like, channel.size)
        return whole.reshape(channel.size, *like.shape)
    require_like(op, arrays := list_of(op, parts, channel.size), like)
    return np.stack([array.reshape(like.shape) for array in arrays])


def _runs(x: Array, rows: Sequence[int] | None, ranks: int) -> list[int]:
    op, total = "alltoall_single", x.shape[0] if x.ndim else -1
    sizes = integers(op, "split sizes", rows) if rows else (total // ranks,) * ranks
    if len(sizes) != ranks or sum(sizes) != total or min(sizes) < 0:
        raise invalid(op, f"the rows of shape {list(x.shape)} in {ranks} runs", list(sizes))
    return [size * math.prod(x.shape[1:]) for size in sizes]
