"""Reading the results of a beam search."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.ops import beams as ops

__all__ = ["gather_tree"]


def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The whole sequence that ends in each of the last step's beams.

    Both tensors are [steps, batch, beams]. `parents` says which earlier beam each id continues.
    """
    return ops.gather_tree(ids, parents)
