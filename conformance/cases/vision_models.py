"""The models of `vision.models`: the keys of every constructor, and a run of each family."""

from unittest import mock

import numpy as np

from conformance.language import check, each, layer, normal
from conformance.subject import nn, paddle

models = paddle.vision.models


def layout(constructor, **options):
    """Each entry's key, generated name and shape. No weights are drawn."""
    with (
        mock.patch.object(nn.initializer.Initializer, "__call__"),
        paddle.utils.unique_name.guard(),
    ):
        state = getattr(models, constructor)(**options).state_dict()
    return "\n".join(f"{key} {value.name} {list(value.shape)}" for key, value in state.items())


def initial_spreads(constructor):
    """The logarithm of each large weight's standard deviation."""
    weights = [w.numpy() for w in getattr(models, constructor)().parameters() if w.size > 4000]
    return np.log([weight.std() + 1e-6 for weight in weights], dtype="float32")


def model(constructor, **options):
    return layer(f"vision.models.{constructor}", **options)


FAMILIES = each(
    *("resnet18", "mobilenet_v1", "mobilenet_v2", "mobilenet_v3_small", "mobilenet_v3_large"),
    *("vgg11", "densenet121", "inception_v3", "googlenet", "squeezenet1_0", "shufflenet_v2_x0_5"),
)
VARIANTS = each(
    *(f"resnet{depth}" for depth in (34, 50, 101, 152)),
    *(f"resnext{depth}_{groups}x4d" for depth in (50, 101, 152) for groups in (32, 64)),
    *("wide_resnet50_2", "wide_resnet101_2", "vgg13", "vgg16", "vgg19", "squeezenet1_1"),
    *(f"densenet{depth}" for depth in (161, 169, 201, 264)),
    *(f"shufflenet_v2_{kind}" for kind in ("x0_25", "x0_33", "x1_0", "x1_5", "x2_0", "swish")),
)
MOBILE = each("mobilenet_v1", "mobilenet_v2", "mobilenet_v3_small", "mobilenet_v3_large")

plain = check.using(static=False)
plain(layout, each(FAMILIES, VARIANTS, "LeNet", "alexnet"))
plain(layout, FAMILIES, num_classes=0, with_pool=False)
plain(layout, each("LeNet", "alexnet"), num_classes=each(-1, 3))
plain(layout, MOBILE, scale=each(0.35, 1.25))
plain(layout, "vgg11", batch_norm=True)
plain(layout, "DenseNet", bn_size=2, dropout=0.1)
plain(layout, "DenseNet", layers=7)
plain(layout, "SqueezeNet", version="2")
plain(layout, "ShuffleNetV2", scale=0.7)
plain(layout, "ShuffleNetV2", act=each("tanh", None))
plain(layout, "vgg11", pretrained=True)

check(model("LeNet", num_classes=each(10, 0)), normal(2, 1, 28, 28))
quick = check.using(training=False, gradients=False, tolerance=1e-4)
quick(model("mobilenet_v3_small", scale=0.35, num_classes=3), normal(1, 3, 32, 32))
quick(model("shufflenet_v2_x0_25", num_classes=3), normal(1, 3, 32, 32))

slow = check.using(slow=True, training=False, gradients=False, tolerance=2e-4)
SMALL_IMAGES = each(
    *("resnet18", "resnext50_32x4d", "mobilenet_v1", "mobilenet_v2", "mobilenet_v3_large"),
    *("densenet121", "squeezenet1_0", "squeezenet1_1", "shufflenet_v2_swish"),
)
for constructor in SMALL_IMAGES.choices:
    slow(model(constructor, num_classes=5), normal(2, 3, 64, 64))
slow(model("inception_v3", num_classes=5), normal(1, 3, 107, 107))
slow(model("vgg11", batch_norm=True, num_classes=0), normal(1, 3, 64, 64))
for constructor in ("alexnet", "googlenet", "vgg11"):
    slow(model(constructor, num_classes=5), normal(1, 3, 224, 224))
slow.using(training=True, tolerance=1e-3)(model("resnet18", num_classes=5), normal(4, 3, 64, 64))
slow.using(static=False, tolerance=0.02)(initial_spreads, each(FAMILIES, "alexnet"))
