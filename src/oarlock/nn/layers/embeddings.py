"""A learnt table of vectors."""

from __future__ import annotations

from oarlock.core.mode import recording_as
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn.functional.embeddings import embedding, padding_row
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import AttrLike
from oarlock.nn.properties import alias_of
from oarlock.tensor.arguments import accepts_aliases, shape_of
from oarlock.tensor.devices import Device

__all__ = ["Embedding"]


class Embedding(Layer):
    """A vector for each id below `num_embeddings`. See `functional.embedding`.

    `_weight` is a table to use in place of a new one, and `_freeze` keeps the table from training.
    """

    padding_idx = alias_of("_padding_idx")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Device = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype or dtypes.get_default_dtype())
        shape = [num_embeddings, embedding_dim]
        if min(shape) <= 0:
            raise invalid("Embedding", "a positive number of rows and of columns", shape)
        padding = padding_row("Embedding", padding_idx, num_embeddings)
        self._num_embeddings = num_embeddings
        self._embedding_dim = embedding_dim
        self._padding_idx = padding_idx
        self._max_norm = max_norm
        self._norm_type = norm_type
        self._scale_grad_by_freq = scale_grad_by_freq
        self._sparse = sparse
        self._name = name
        if _weight is None:
            self.weight = self.create_parameter(shape, weight_attr, self._dtype, device=device)
        elif list(shape_of("Embedding", _weight)) == shape:
            self.weight = _weight
        else:
            raise failed_assertion("Embedding", f"a _weight of shape {shape}", list(_weight.shape))
        if _freeze or _weight is not None:
            self.weight.stop_gradient = _freeze
        if padding is not None:
            with recording_as(False):
                self.weight[padding] = 0

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return embedding(
            x,
            self.weight,
            self._padding_idx,
            self._max_norm,
            self._norm_type,
            self._sparse,
            self._scale_grad_by_freq,
        )

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        name = "" if self._name is None else f", name={self._name}"
        return (
            f"{self._num_embeddings}, {self._embedding_dim}{padding}, sparse={self._sparse}, "
            f"scale_grad_by_freq={self._scale_grad_by_freq}{name}"
        )
