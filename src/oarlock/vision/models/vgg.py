"""VGG."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.vision.models.pretrained import with_weights

__all__ = ["VGG", "vgg11", "vgg13", "vgg16", "vgg19"]

# How many convolutions each of the five stages has.
_STAGES = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class VGG(nn.Layer):
    """Three linear layers on top of `features`, which must give 512 channels."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.features = features
        self.num_classes, self.with_pool = num_classes, with_pool
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((7, 7))
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Linear(512 * 7 * 7, 4096),
                nn.ReLU(),
                nn.Dropout(),
                nn.Linear(4096, 4096),
                nn.ReLU(),
                nn.Dropout(),
                nn.Linear(4096, num_classes),
            )

    def forward(self, x: Tensor) -> Any:
        x = self.features(x)
        if self.with_pool:
            x = self.avgpool(x)
        if self.num_classes > 0:
            x = self.classifier(x.flatten(1))
        return x


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    """Features for `VGG`: a convolution for each number of channels, and a pool for each "M"."""
    features, channels = nn.Sequential(), 3
    for entry in cfg:
        if entry == "M":
            features.append(nn.MaxPool2D(2, 2))
            continue
        before, channels = channels, int(entry)
        features.append(nn.Conv2D(before, channels, 3, padding=1))
        if batch_norm:
            features.append(nn.BatchNorm2D(channels))
        features.append(nn.ReLU())
    return features


def _vgg(depth: int, pretrained: bool, batch_norm: bool, options: dict[str, Any]) -> VGG:
    plan: list[int | str] = []
    for channels, count in zip((64, 128, 256, 512, 512), _STAGES[depth], strict=True):
        plan += [*[channels] * count, "M"]
    model = VGG(make_layers(plan, batch_norm), **options)
    return with_weights(model, f"vgg{depth}{'_bn' if batch_norm else ''}", pretrained)


def vgg11(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 11 layers."""
    return _vgg(11, pretrained, batch_norm, kwargs)


def vgg13(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 13 layers."""
    return _vgg(13, pretrained, batch_norm, kwargs)


def vgg16(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 16 layers."""
    return _vgg(16, pretrained, batch_norm, kwargs)


def vgg19(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG with 19 layers."""
    return _vgg(19, pretrained, batch_norm, kwargs)
