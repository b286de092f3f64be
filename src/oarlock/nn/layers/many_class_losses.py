"""Output layers for very many classes, which compute their own loss."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.nn.functional import many_class_losses as F
from oarlock.nn.functional.activation import log_softmax
from oarlock.nn.functional.affine import linear
from oarlock.nn.layer import Layer
from oarlock.nn.layers.containers import LayerList, ParameterList
from oarlock.nn.parameter import AttrLike
from oarlock.ops.joining import concat

__all__ = ["AdaptiveLogSoftmaxWithLoss", "HSigmoidLoss"]


class HSigmoidLoss(Layer):
    """`functional.hsigmoid_loss`, with learnt nodes.

    With `is_custom`, each call gives its paths, and `num_classes` counts the inner nodes.
    """

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtypes.get_default_dtype())
        nodes = num_classes if is_custom else num_classes - 1
        if nodes < 1:
            raise invalid("HSigmoidLoss", "at least 2 classes, or 1 custom node", num_classes)
        self._is_sparse = is_sparse
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self,
        input: Tensor,
        label: Tensor,
        path_table: Tensor | None = None,
        path_code: Tensor | None = None,
    ) -> Tensor:
        leaves = self.weight.shape[0] + 1
        return F.hsigmoid_loss(
            input, label, leaves, self.weight, self.bias, path_table, path_code, self._is_sparse
        )


class AdaptiveLogSoftmaxWithLoss(Layer):
    """A softmax that spends little on rare classes, which should have the highest numbers.

    Each of `cutoffs` starts a cluster, which sees `div_value` times fewer features than the one
    before. A call gives each label's log-probability, and minus their mean.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Iterable[int],
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtypes.get_default_dtype())
        cutoffs = list(cutoffs)
        steps = itertools.pairwise([0, *cutoffs, n_classes])
        if not cutoffs or any(low >= high or int(high) != high for low, high in steps):
            needs = f"whole cutoffs that rise from above 0 to below {n_classes}"
            raise invalid("AdaptiveLogSoftmaxWithLoss", needs, cutoffs)
        self.in_features = in_features
        self.n_classes = n_classes
        self.cutoffs = [*map(int, cutoffs), n_classes]
        self.div_value = div_value
        self.shortlist_size = self.cutoffs[0]
        self.n_clusters = len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        bias_attr = bias_attr if head_bias else False
        self.head_bias = self.create_parameter([self.head_size], bias_attr, is_bias=True)
        self.tail_weights = LayerList()
        for depth, (low, high) in enumerate(itertools.pairwise(self.cutoffs), 1):
            features = int(in_features // div_value**depth)
            shapes = [in_features, features], [features, high - low]
            pair = [self.create_parameter(shape, weight_attr) for shape in shapes]
            self.tail_weights.append(ParameterList(pair))

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        tails = [list(pair) for pair in self.tail_weights]
        return F.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, tails, list(self.cutoffs), self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probability of every class, along the last axis."""
        head = log_softmax(linear(input, self.head_weight, self.head_bias))
        parts = [head[..., : self.shortlist_size]]
        for column, (narrowing, widening) in enumerate(self.tail_weights, self.shortlist_size):
            within = log_softmax(linear(linear(input, narrowing), widening))
            parts.append(within + head[..., column : column + 1])
        return concat(parts, head.ndim - 1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class for each row."""
        return self.log_prob(input).argmax(-1)
