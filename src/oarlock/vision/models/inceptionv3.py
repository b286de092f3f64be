"""Inception v3."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.nn.geometry import PairLike
from oarlock.tensor import concat
from oarlock.vision.models.parts import Chain, uniform_within, unscaled_dropout
from oarlock.vision.models.pretrained import with_weights
from oarlock.vision.ops.conv_block import ConvNormActivation

__all__ = ["InceptionV3", "inception_v3"]

_ROW, _COLUMN = (1, 7), (7, 1)


def _unpadded(before: int, after: int, stride: int = 2) -> nn.Layer:
    return ConvNormActivation(before, after, 3, stride, padding=0)


class _Branches(nn.Layer):
    """Joins the channels of several branches. Its layers all sit at one level, as the keys do."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._channels = channels
        # A branch is a list of steps. A step names the layers whose results it joins.
        self._branches: list[list[list[str]]] = []

    def branch(
        self, name: str, *units: tuple[int, PairLike], shrinks: bool = False, forks: bool = False
    ) -> None:
        """Add a unit for each (channels, window). The last one may halve the image, or fork."""
        before = self._channels
        self._branches.append([])
        for number, (after, window) in enumerate(units, 1):
            key = f"{name}_{number}" if len(units) > 1 else name
            is_last = number == len(units)
            if is_last and forks:
                row, column = (ConvNormActivation(before, after, w) for w in ((1, 3), (3, 1)))
                self._step(**{f"{key}a": row, f"{key}b": column})
            elif is_last and shrinks:
                self._step(**{key: _unpadded(before, after)})
            else:
                self._step(**{key: ConvNormActivation(before, after, window)})
            before = after

    def average_branch(self, channels: int) -> None:
        self._branches.append([])
        self._step(branch_pool=nn.AvgPool2D(3, 1, 1, exclusive=False))
        self._step(branch_pool_conv=ConvNormActivation(self._channels, channels, 1))

    def maximum_branch(self) -> None:
        self._branches.append([])
        self._step(branch_pool=nn.MaxPool2D(3, 2))

    def _step(self, **layers: nn.Layer) -> None:
        self._branches[-1].append(list(layers))
        for name, layer in layers.items():
            self.add_sublayer(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        ends = []
        for branch in self._branches:
            results = [x]
            for step in branch:
                results = [self._sub_layers[name](results[0]) for name in step]
            ends.extend(results)
        return concat(ends, axis=1)


def _block_a(channels: int, pooled: int) -> nn.Layer:
    block = _Branches(channels)
    block.branch("branch1x1", (64, 1))
    block.branch("branch5x5", (48, 1), (64, 5))
    block.branch("branch3x3dbl", (64, 1), (96, 3), (96, 3))
    block.average_branch(pooled)
    return block


def _block_b() -> nn.Layer:
    block = _Branches(288)
    block.branch("branch3x3", (384, 3), shrinks=True)
    block.branch("branch3x3dbl", (64, 1), (96, 3), (96, 3), shrinks=True)
    block.maximum_branch()
    return block


def _block_c(hidden: int) -> nn.Layer:
    block = _Branches(768)
    block.branch("branch1x1", (192, 1))
    block.branch("branch7x7", (hidden, 1), (hidden, _ROW), (192, _COLUMN))
    block.branch("branch7x7dbl", *((hidden, w) for w in (1, _COLUMN, _ROW, _COLUMN)), (192, _ROW))
    block.average_branch(192)
    return block


def _block_d() -> nn.Layer:
    block = _Branches(768)
    block.branch("branch3x3", (192, 1), (320, 3), shrinks=True)
    block.branch("branch7x7x3", (192, 1), (192, _ROW), (192, _COLUMN), (192, 3), shrinks=True)
    block.maximum_branch()
    return block


def _block_e(channels: int) -> nn.Layer:
    block = _Branches(channels)
    block.branch("branch1x1", (320, 1))
    block.branch("branch3x3", (384, 1), (384, 3), forks=True)
    block.branch("branch3x3dbl", (448, 1), (384, 3), (384, 3), forks=True)
    block.average_branch(192)
    return block


class InceptionV3(nn.Layer):
    """Inception v3 without its auxiliary head, for images of 299x299."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self.inception_stem = Chain(
            conv_1a_3x3=_unpadded(3, 32),
            conv_2a_3x3=_unpadded(32, 32, stride=1),
            conv_2b_3x3=ConvNormActivation(32, 64, 3),
            max_pool=nn.MaxPool2D(3, 2),
            conv_3b_1x1=ConvNormActivation(64, 80, 1),
            conv_4a_3x3=_unpadded(80, 192, stride=1),
            last_pool=nn.MaxPool2D(3, 2),
        )
        blocks = [_block_a(192, 32), _block_a(256, 64), _block_a(288, 64), _block_b()]
        blocks += [_block_c(hidden) for hidden in (128, 160, 160, 192)]
        blocks += [_block_d(), _block_e(1280), _block_e(2048)]
        self.inception_block_list = nn.LayerList(blocks)
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout = unscaled_dropout(0.2)
            self.fc = nn.Linear(2048, num_classes, weight_attr=uniform_within(2048**-0.5))

    def forward(self, x: Tensor) -> Any:
        x = self.inception_stem(x)
        for block in self.inception_block_list:
            x = block(x)
        if self.with_pool:
            x = self.avg_pool(x)
        if self.num_classes > 0:
            x = self.fc(self.dropout(x.flatten(1)))
        return x


def inception_v3(pretrained: bool = False, **kwargs: Any) -> InceptionV3:
    """Inception v3."""
    return with_weights(InceptionV3(**kwargs), "inception_v3", pretrained)
