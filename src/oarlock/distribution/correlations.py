"""Random correlation matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.distribution.base import Distribution
from oarlock.distribution.gamma_family import random_shares
from oarlock.distribution.helpers import ONE, parameters, spread
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops.comparison import where
from oarlock.ops.matrix_rules import on_diagonal
from oarlock.ops.memory import count, full
from oarlock.ops.random import random_gamma, random_normal
from oarlock.tensor import concat, stack
from oarlock.tensor.value_checks import require_all

__all__ = ["LKJCholesky"]


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices whose density is `det ** (concentration - 1)`.

    The methods `"onion"` and `"cvine"` draw from the same distribution.
    """

    def __init__(
        self, dim: int = 2, concentration: Tensor | float = 1.0, sample_method: str = "onion"
    ) -> None:
        op = "LKJCholesky"
        (self.concentration,) = parameters(op, concentration)
        if dim < 2:
            raise invalid(op, "a dim of at least 2", dim)
        if not isinstance(dim, int):
            raise wrong_type(op, "an integer for dim", dim)
        if sample_method not in ("onion", "cvine"):
            raise invalid(op, "'onion' or 'cvine' as the sample_method", repr(sample_method))
        require_all(op, "a positive concentration", self.concentration > 0)
        self.dim, self.sample_method = dim, sample_method
        self.dtype = self.concentration._data.dtype.name
        super().__init__(self.concentration.shape, (dim, dim))

    @beside_inputs
    def _row_concentrations(self) -> Tensor:
        rows = count(self.dim, 0, 1, self.concentration._data.dtype)
        return self.concentration.unsqueeze(-1) + (self.dim - 1 - rows) / 2

    def sample(self, sample_shape: Sequence[int] = ONE) -> Tensor:
        draw = self._by_rows if self.sample_method == "onion" else self._by_partial_correlations
        return draw(self._extend_shape(sample_shape), self._row_concentrations().detach())

    @beside_inputs
    def _by_rows(self, shape: Shape, concentrations: Tensor) -> Tensor:
        # Normal and chi draws, scaled to unit rows, have uniform directions and beta lengths.
        diagonal = (2 * random_gamma(spread(concentrations, shape[:-1]))).sqrt().unsqueeze(-1)
        below = random_normal(shape, diagonal._data.dtype).tril(-1)
        rows = where(on_diagonal(self.dim, self.dim), diagonal, below)
        return rows / rows.norm(2, -1, True)

    @beside_inputs
    def _by_partial_correlations(self, shape: Shape, concentrations: Tensor) -> Tensor:
        # Column j has the concentration of row j + 1. The last column's draws are not used.
        columns = concat([concentrations[..., 1:], concentrations[..., -1:]], -1).unsqueeze(-2)
        first, second = random_shares(stack([columns] * 2, -1), (*shape, 2)).unbind(-1)
        partial = where(on_diagonal(self.dim, self.dim), 1, (first - second).tril(-1))
        ones = full((*shape[:-1], 1), 1, first._data.dtype)
        remaining = concat([ones, 4 * (first * second)[..., :-1]], -1).cumprod(-1)
        return partial * remaining.sqrt()

    def log_prob(self, value: Tensor) -> Tensor:
        diagonal = self._outcome(value, self.concentration).diagonal(0, -2, -1)
        concentrations = self._row_concentrations()
        first, others = concentrations[..., :1], concentrations[..., 1:]
        terms = (2 * others - 2) * diagonal[..., 1:].log() + first.lgamma() - others.lgamma()
        return terms.sum(-1) - self.dim * (self.dim - 1) / 4 * math.log(math.pi)
