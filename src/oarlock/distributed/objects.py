"""Passing Python objects between ranks. They are pickled, so ranks trust one another."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.backends.mpi.channel import Channel
from oarlock.core.known_values import require_eager
from oarlock.distributed.groups import Group, channel_of, position_in
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, wrong_type

__all__ = [
    "all_gather_object",
    "broadcast_object_list",
    "recv_object_list",
    "scatter_object_list",
    "send_object_list",
]


def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Append every rank's `obj` to `object_list`."""
    op = "all_gather_object"
    object_list += gathered(op, _channel_for(op, object_list, group), obj)


def gathered(what: str, channel: Channel, obj: Any) -> list[Any]:
    sent = _pickled(obj)
    longest = int(channel.all_gather(np.array(sent.size), what).wait().max())
    return list(map(_loaded, channel.all_gather(np.resize(sent, longest), what).wait()))


def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Give every rank's `object_list` the contents of rank `src`'s."""
    op = "broadcast_object_list"
    channel = _channel_for(op, object_list, group)
    root = position_in(op, channel, src)
    sent = _pickled(object_list if channel.position == root else None)
    size = int(channel.broadcast(np.array(sent.size), root, op).wait())
    received = channel.broadcast(np.resize(sent, size), root, op).wait()
    if channel.position != root:
        object_list[:] = _loaded(received)


def scatter_object_list(
    out_object_list: list[Any],
    in_object_list: Sequence[Any] | None = None,
    src: int = 0,
    group: Group | None = None,
) -> None:
    """Make each rank's `out_object_list` hold just its own entry of rank `src`'s input."""
    op = "scatter_object_list"
    channel = _channel_for(op, out_object_list, group)
    root, rows = position_in(op, channel, src), []
    if channel.position == root:
        if in_object_list is None or len(in_object_list) != channel.size:
            raise invalid(op, f"an object for each of {channel.size} ranks", repr(in_object_list))
        rows = list(map(_pickled, in_object_list))
    size = int(channel.broadcast(np.array(max(map(len, rows), default=0)), root, op).wait())
    stacked = np.stack([np.resize(row, size) for row in rows]) if rows else None
    own = channel.scatter(stacked, np.empty(size, np.uint8), root, op).wait()
    out_object_list[:] = [_loaded(own)]


def send_object_list(
    object_list: list[Any],
    dst: int | None = None,
    group: Group | None = None,
    dst_in_group: int | None = None,
) -> None:
    """Send `object_list` to rank `dst`, or to a position in the group."""
    op = "send_object_list"
    channel = _channel_for(op, object_list, group)
    peer, sent = _peer(op, channel, dst, dst_in_group), _pickled(object_list)
    for array in (np.array(sent.size), sent):
        channel.send(array, peer, "objects as ").wait()


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group | None = None,
    src_in_group: int | None = None,
) -> None:
    """Give `object_list` the contents that rank `src`, or a position in the group, sends."""
    op = "recv_object_list"
    channel = _channel_for(op, object_list, group)
    peer = _peer(op, channel, src, src_in_group)
    size = int(channel.receive(np.array(0), peer, "objects as ").wait())
    object_list[:] = _loaded(channel.receive(np.empty(size, np.uint8), peer, "objects as ").wait())


def _channel_for(op: str, object_list: object, group: Group | None) -> Channel:
    if not isinstance(object_list, list):
        raise wrong_type(op, "a list", type(object_list).__name__)
    require_eager(op)
    return channel_of(op, group)


def _peer(op: str, channel: Channel, rank: int | None, position: int | None) -> int:
    if position is None:
        return position_in(op, channel, rank or 0)
    if rank is not None or position not in range(channel.size):
        raise invalid(op, f"a rank, or else a position below {channel.size}", (rank, position))
    return position


def _pickled(obj: Any) -> Array:
    return np.frombuffer(pickle.dumps(obj, pickle.HIGHEST_PROTOCOL), np.uint8)


def _loaded(padded: Array) -> Any:
    """A pickle says where it ends, so what follows it does no harm."""
    return pickle.loads(padded.tobytes())
