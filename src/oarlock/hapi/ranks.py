"""What `Model` needs from the other processes of a job."""

from __future__ import annotations

from oarlock import distributed
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.nn.layer import Layer
from oarlock.tensor import concat, to_tensor


def count() -> int:
    return distributed.get_world_size()


def is_first() -> bool:
    return distributed.get_rank() == 0


def replicated(network: Layer) -> Layer:
    """What to call so that gradients are averaged over the ranks."""
    if count() == 1 or isinstance(network, distributed.DataParallel):
        return network
    distributed.get_group()
    return distributed.DataParallel(network)


@beside_inputs
def joined(tensors: list[Tensor]) -> list[Tensor]:
    """Each tensor with the other ranks' rows, in the order of the ranks."""
    if count() == 1:
        return tensors
    # As objects, since the ranks' batches may differ in length.
    by_rank: list[list[object]] = []
    distributed.all_gather_object(by_rank, [tensor.numpy() for tensor in tensors])
    return [
        concat([to_tensor(part) if own.ndim else to_tensor(part).unsqueeze(0) for part in parts])
        for own, parts in zip(tensors, zip(*by_rank, strict=True), strict=True)
    ]
