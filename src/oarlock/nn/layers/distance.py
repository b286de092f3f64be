"""Distances and similarities as layers."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.nn.functional.distance import cosine_similarity, pairwise_distance
from oarlock.nn.layer import Layer
from oarlock.nn.properties import alias_of
from oarlock.tensor.arguments import accepts_aliases

__all__ = ["CosineSimilarity", "PairwiseDistance"]


class CosineSimilarity(Layer):
    """The cosine of the angle between vectors along `axis`."""

    dim = alias_of("_axis")

    @accepts_aliases(dim="axis")
    def __init__(self, axis: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self._axis = axis
        self._eps = eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return cosine_similarity(x1, x2, self._axis, self._eps)

    def extra_repr(self) -> str:
        return f"axis={self._axis}, eps={self._eps}"


class PairwiseDistance(Layer):
    """The `p`-norm of `x - y + epsilon` along the last axis."""

    eps = alias_of("epsilon")
    norm = alias_of("p")

    @accepts_aliases(eps="epsilon")
    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-6, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self.p = p
        self.epsilon = epsilon
        self.keepdim = keepdim

    @accepts_aliases(x1="x", x2="y")
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return pairwise_distance(x, y, self.p, self.epsilon, self.keepdim)

    def extra_repr(self) -> str:
        epsilon = "" if self.epsilon == 1e-6 else f", epsilon={self.epsilon}"
        return f"p={self.p}{epsilon}{', keepdim=True' if self.keepdim else ''}"
