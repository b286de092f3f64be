"""Communication between ranks, as ops, so that a graph can hold it."""

from __future__ import annotations

import numpy as np

from oarlock.backends.devices import by_way_of_host
from oarlock.backends.mpi import world
from oarlock.backends.mpi.reductions import Reduction
from oarlock.core.declare import primitive
from oarlock.core.op import Effect, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_dtype, require_shape


def _infer_all_reduce(x: Typed, reduction: str, group: int) -> TensorType:
    Reduction("all_reduce", reduction, x.dtype)
    return TensorType(x.shape, x.dtype)


@by_way_of_host
def _all_reduce_kernel(x: Array, reduction: str, group: int) -> Array:
    return world.channel(group).all_reduce(x, reduction).wait()


@primitive(
    infer=_infer_all_reduce,
    kernel=_all_reduce_kernel,
    grads=None,
    effects=Effect.COLLECTIVE,
)
def all_reduce(x: Tensor, reduction: str, group: int) -> Tensor:
    """The sum, avg, prod, max or min of the ranks' tensors."""


@by_way_of_host
def _all_gather_kernel(x: Array, ranks: int, group: int) -> Array:
    channel = world.channel(group)
    if channel.size != ranks:
        raise invalid("all_gather", f"a group of {ranks} ranks, as when traced", channel.size)
    return channel.all_gather(x).wait()


@primitive(
    infer=lambda x, ranks, group: TensorType((ranks, *x.shape), x.dtype),
    kernel=_all_gather_kernel,
    grads=None,
    effects=Effect.COLLECTIVE,
)
def all_gather(x: Tensor, ranks: int, group: int) -> Tensor:
    """The ranks' tensors, stacked."""


@by_way_of_host
def _broadcast_kernel(x: Array, root: int, group: int) -> Array:
    channel = world.channel(group)
    if not 0 <= root < channel.size:
        raise invalid("broadcast", f"a root among {channel.size} ranks", root)
    return channel.broadcast(x, root).wait()


@primitive(
    infer=lambda x, root, group: TensorType(x.shape, x.dtype),
    kernel=_broadcast_kernel,
    grads=None,
    effects=Effect.COLLECTIVE,
)
def broadcast_from(x: Tensor, root: int, group: int) -> Tensor:
    """The tensor of the rank at position `root` in the group."""


def _infer_sum_across(x: Typed, cause: Typed | None) -> tuple[TensorType, TensorType]:
    require_dtype("sum_across_ranks", "an input", x, dtypes.FLOATING)
    if cause is not None:
        require_shape("sum_across_ranks", "a ticket", cause, ())
    return TensorType(x.shape, x.dtype), TensorType((), dtypes.INT64)


@by_way_of_host
def _sum_across_kernel(x: Array, cause: Array | None) -> tuple[Array, Array]:
    channel = world.channel()
    label = " for batch statistics" if cause is None else f" for the gradient of call {int(cause)}"
    transfer = channel.all_reduce(x, "sum", label)
    ticket = np.array(channel.collectives, dtypes.INT64)
    return transfer.wait(), ticket


@primitive(
    infer=_infer_sum_across,
    kernel=_sum_across_kernel,
    grads={"x": lambda grad, ticket: sum_across_ranks(grad, ticket)[0], "cause": None},
    outputs=("out", "ticket"),
    effects=Effect.COLLECTIVE,
)
def sum_across_ranks(x: Tensor, cause: Tensor | None) -> tuple[Tensor, Tensor]:
    """The differentiable sum over the whole job, and a ticket that is the same on every rank.

    The gradient's sum names the ticket as its `cause`. Ranks whose backward passes meet two such
    sums in different orders then get an error, not each other's numbers.
    """
