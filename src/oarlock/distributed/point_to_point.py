"""Sending a tensor from one rank to another. A send ends once its receive has begun."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from oarlock.core.tensor import Tensor
from oarlock.distributed.groups import Group, channel_of, position_in
from oarlock.distributed.tasks import Task, data_of, task_for
from oarlock.foundation.errors import unmet_precondition

__all__ = ["P2POp", "batch_isend_irecv", "irecv", "isend", "recv", "send"]


def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Send `tensor` to rank `dst`."""
    channel = channel_of("send", group)
    transfer = channel.send(data_of("send", tensor), position_in("send", channel, dst))
    return task_for("send", transfer, [], sync_op)


def recv(tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Receive into `tensor` what rank `src` sends."""
    channel = channel_of("recv", group)
    transfer = channel.receive(data_of("recv", tensor), position_in("recv", channel, src))
    return task_for("recv", transfer, [tensor], sync_op)


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    """Start a `send`."""
    return send(tensor, dst, group, sync_op=False)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task:
    """Start a `recv`. As in Paddle, the source must be named."""
    return recv(tensor, src, group, sync_op=False)  # type: ignore[arg-type]


class P2POp:
    """An `isend` or an `irecv` for `batch_isend_irecv` to start."""

    def __init__(
        self, op: Callable[..., Task], tensor: Tensor, peer: int, group: Group | None = None
    ) -> None:
        if op not in (isend, irecv):
            raise unmet_precondition("P2POp", "isend or irecv", repr(op))
        self.op, self.tensor, self.peer, self.group = op, tensor, peer, group


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Task]:
    """Start several sends and receives."""
    if not isinstance(p2p_op_list, list | tuple) or not all(
        isinstance(each, P2POp) for each in p2p_op_list
    ):
        raise unmet_precondition("batch_isend_irecv", "a list of P2POp", repr(p2p_op_list))
    return [each.op(each.tensor, each.peer, each.group) for each in p2p_op_list]
