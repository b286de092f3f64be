"""Making every rank's copy of a model start out the same."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import numpy as np

from oarlock.backends.mpi.channel import Channel
from oarlock.core.convert import array_of
from oarlock.core.tensor import Tensor, wrap
from oarlock.distributed.buckets import memory_order
from oarlock.distributed.objects import gathered
from oarlock.distributed.tasks import store
from oarlock.foundation.errors import invalid

_OP = "DataParallel"


def copy_first_replica(channel: Channel, state: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    """Check that the ranks have one model, and give them all the first one's values.

    Returns the order of each tensor's axes in that rank's memory.
    """
    arrays = {name: array_of(_OP, tensor) for name, tensor in state.items()}
    entries = [
        f"{name} as {'a frozen ' * state[name].stop_gradient}{array.dtype}{list(array.shape)}"
        for name, array in arrays.items()
    ]
    orders = {name: memory_order(array) for name, array in arrays.items()}
    models = gathered("DataParallel's check of the model", channel, (entries, orders))
    for rank, (theirs, _) in zip(channel.ranks, models, strict=True):
        for first, other in itertools.zip_longest(models[0][0], theirs, fillvalue="no more"):
            if first != other:
                got = f"{first} on rank {channel.ranks[0]}, and {other} on rank {rank}"
                raise invalid(_OP, "the same model on every rank", got)

    # One message, since a round trip for each tensor is slow between hosts.
    parts = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays.values()]
    flat = channel.broadcast(np.concatenate([np.empty(0, np.uint8), *parts]), 0, _OP).wait()
    start = 0
    for name, array in arrays.items() if channel.position else ():
        values = flat[start : (start := start + array.nbytes)].copy().view(array.dtype)
        store(_OP, state[name], wrap(values.reshape(array.shape)))
    first_orders: dict[str, tuple[int, ...]] = models[0][1]
    return first_orders
