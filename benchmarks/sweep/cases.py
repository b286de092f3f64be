"""The ops that detection, segmentation and classification models call most, at their sizes.

Each is written for both APIs, as a function of the framework's module and the input tensors.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Images come in both: row-major NCHW, and channels-last, as a convolution leaves them.
LAYOUTS = ("dense", "conv")


class Input(NamedTuple):
    shape: tuple
    # "real" and "unit" ones, the latter in (0, 1), take gradients. Or "target", "mask", "index".
    kind: str = "real"
    bound: int = 0
    is_image: bool = False

    @property
    def needs_grad(self):
        return self.kind in ("real", "unit")

    def array(self, seed):
        random = np.random.default_rng(seed)
        if self.kind == "index":
            return random.integers(0, self.bound, self.shape)
        if self.kind == "real":
            return random.standard_normal(self.shape, np.float32)
        fractions = 0.05 + 0.9 * random.random(self.shape, np.float32)
        return fractions < 0.2 if self.kind == "mask" else fractions


class Case(NamedTuple):
    inputs: tuple
    paddle: Callable
    torch: Callable
    # Its results are compared only in their size.
    is_random: bool = False

    @property
    def layouts(self):
        return LAYOUTS if any(each.is_image for each in self.inputs) else LAYOUTS[:1]


def _case(inputs, paddle, torch=None, **options):
    return Case(tuple(inputs), paddle, torch or paddle, **options)


def _functional(name, inputs, *arguments, **keywords):
    return _case(inputs, lambda m, *x: getattr(m.nn.functional, name)(*x, *arguments, **keywords))


def _function(name, inputs, *arguments):
    return _case(inputs, lambda m, *x: getattr(m, name)(*x, *arguments))


def _image(*shape, kind="real"):
    return Input(shape, kind, is_image=True)


def _real(*shape):
    return Input(shape)


def _index(bound, *shape):
    return Input(shape, "index", bound)


def _batch_norm(m, x, weight, bias):
    statistics = m.zeros([x.shape[1]]), m.ones([x.shape[1]])
    return m.nn.functional.batch_norm(x, *statistics, weight, bias, training=True)


MAPS, SMALL_MAPS = _image(8, 64, 56, 56), _image(8, 64, 28, 28)
POSITIVE_MAPS = _image(*MAPS.shape, kind="unit")
TOKENS, SCORES, ANCHORS = _real(16, 128, 256), _real(16, 4, 128, 128), _real(8, 8400, 80)
CHANNELS, FEATURES, TABLE = _real(64), _real(256), _real(30000, 256)
CLASS_MAPS = _image(4, 19, 128, 128)

CASES = {
    "conv2d": _functional("conv2d", [MAPS, _real(64, 64, 3, 3), CHANNELS], padding=1),
    "conv2d_depthwise": _functional("conv2d", [MAPS, _real(64, 1, 3, 3)], padding=1, groups=64),
    "conv2d_transpose": _case(
        [SMALL_MAPS, _real(64, 64, 2, 2)],
        lambda m, x, w: m.nn.functional.conv2d_transpose(x, w, stride=2),
        lambda m, x, w: m.nn.functional.conv_transpose2d(x, w, stride=2),
    ),
    "linear": _case(
        [TOKENS, _real(256, 256), FEATURES],
        lambda m, x, w, b: m.nn.functional.linear(x, w, b),
        lambda m, x, w, b: m.nn.functional.linear(x, w.T, b),
    ),
    "matmul": _function("matmul", [SCORES, _real(16, 4, 128, 64)]),
    "embedding": _functional("embedding", [_index(30000, 16, 128), TABLE]),
    "batch_norm": _case([MAPS, CHANNELS, CHANNELS], _batch_norm),
    "layer_norm": _case(
        [TOKENS, FEATURES, FEATURES], lambda m, x, w, b: m.nn.functional.layer_norm(x, [256], w, b)
    ),
    "group_norm": _case(
        [MAPS, CHANNELS, CHANNELS],
        lambda m, x, w, b: m.nn.functional.group_norm(x, 32, weight=w, bias=b),
    ),
    "normalize": _functional("normalize", [MAPS]),
    "dropout": _functional("dropout", [TOKENS], 0.1)._replace(is_random=True),
    "dropout2d": _functional("dropout2d", [MAPS], 0.1)._replace(is_random=True),
    "relu": _functional("relu", [MAPS]),
    "relu6": _functional("relu6", [MAPS]),
    "hardswish": _functional("hardswish", [MAPS]),
    "sigmoid": _functional("sigmoid", [MAPS]),
    "gelu": _functional("gelu", [_real(16, 128, 1024)]),
    "softmax": _functional("softmax", [SCORES], -1),
    "softmax_channels": _functional("softmax", [CLASS_MAPS], 1),
    "log_softmax": _functional("log_softmax", [_real(2048, 1000)], -1),
    "max_pool2d": _functional("max_pool2d", [MAPS], 3, 2, 1),
    "avg_pool2d": _functional("avg_pool2d", [MAPS], 2, 2),
    "adaptive_avg_pool2d": _functional("adaptive_avg_pool2d", [MAPS], 1),
    "interpolate_nearest": _functional("interpolate", [SMALL_MAPS], [56, 56]),
    "interpolate_bilinear": _functional("interpolate", [SMALL_MAPS], [56, 56], mode="bilinear"),
    "pad": _functional("pad", [MAPS], [1, 1, 1, 1]),
    "cross_entropy": _functional("cross_entropy", [_real(2048, 1000), _index(1000, 2048)]),
    "binary_cross_entropy": _functional(
        "binary_cross_entropy", [Input(ANCHORS.shape, "unit"), Input(ANCHORS.shape, "target")]
    ),
    "binary_cross_entropy_with_logits": _functional(
        "binary_cross_entropy_with_logits", [ANCHORS, Input(ANCHORS.shape, "target")]
    ),
    "one_hot": _functional("one_hot", [_index(80, 8, 8400)], 80),
    "concat": _case([MAPS, MAPS], lambda m, *x: m.concat(x, 1)),
    "stack": _case([_real(8, 8400)] * 4, lambda m, *x: m.stack(x, -1)),
    # Paddle's parts are copies.
    "split": _case(
        [MAPS],
        lambda m, x: m.split(x, 2, 1),
        lambda m, x: [part.clone() for part in x.chunk(2, 1)],
    ),
    # Of a fresh tensor, since a view may lay its base out again, once and for all.
    "reshape": _case([MAPS], lambda m, x: (x * 2).reshape([8, 2, 32, 56 * 56])),
    "flatten": _case([MAPS], lambda m, x: (x * 2).flatten(1)),
    "transpose": _case(
        [MAPS],
        lambda m, x: (x * 2).transpose([0, 2, 3, 1]).reshape([8, -1]),
        lambda m, x: (x * 2).permute(0, 2, 3, 1).reshape([8, -1]),
    ),
    "unsqueeze": _case([TOKENS], lambda m, x: x.unsqueeze(1)),
    "squeeze": _case([_real(16, 1, 128, 256)], lambda m, x: x.squeeze(1)),
    "tile": _function("tile", [_real(8, 1, 8400)], [1, 32, 1]),
    "expand": _case([_real(8, 1, 8400)], lambda m, x: x.expand([8, 32, 8400]) * 2),
    "clone": _function("clone", [MAPS]),
    "cast": _case(
        [_image(*MAPS.shape, kind="mask")], lambda m, x: x.astype("float32"), lambda m, x: x.float()
    ),
    "zeros": _function("zeros", [], list(MAPS.shape)),
    "full": _function("full", [], list(MAPS.shape), 0.5),
    "arange": _function("arange", [], math.prod(SMALL_MAPS.shape)),
    "rand": _function("rand", [], list(TOKENS.shape))._replace(is_random=True),
    "add": _function("add", [MAPS, MAPS]),
    "multiply": _function("multiply", [MAPS, _real(8, 64, 1, 1)]),
    "divide": _function("divide", [MAPS, POSITIVE_MAPS]),
    "maximum": _function("maximum", [MAPS, MAPS]),
    "pow": _function("pow", [POSITIVE_MAPS], 1.5),
    "clip": _function("clip", [MAPS], -1.0, 1.0),
    "where": _function("where", [_image(*MAPS.shape, kind="mask"), MAPS, MAPS]),
    "log": _function("log", [POSITIVE_MAPS]),
    "exp": _function("exp", [MAPS]),
    "sqrt": _function("sqrt", [POSITIVE_MAPS]),
    "abs": _function("abs", [MAPS]),
    "floor": _function("floor", [MAPS]),
    "sum": _function("sum", [MAPS], 1),
    "mean": _function("mean", [MAPS], [2, 3]),
    "max": _case([ANCHORS], lambda m, x: x.max(-1), lambda m, x: x.amax(-1)),
    "argmax": _function("argmax", [CLASS_MAPS], 1),
    "topk": _case([_real(8, 32, 8400)], lambda m, x: m.topk(x, 13)[0]),
    "nonzero": _function("nonzero", [Input((8, 32, 8400), "mask")]),
    "gather": _case(
        [_real(67200, 80), _index(67200, 20000)],
        lambda m, x, index: m.gather(x, index),
        lambda m, x, index: x.index_select(0, index),
    ),
    "gather_nd": _case(
        [_real(128, 128, 256), _index(128, 4096, 2)],
        lambda m, x, index: m.gather_nd(x, index),
        lambda m, x, index: x[index[:, 0], index[:, 1]],
    ),
    "index_select": _case(
        [TOKENS, _index(128, 96)],
        lambda m, x, index: m.index_select(x, index, 1),
        lambda m, x, index: x.index_select(1, index),
    ),
    "masked_select": _function("masked_select", [TOKENS, Input(TOKENS.shape, "mask")]),
}
