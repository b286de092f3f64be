"""Files that were exported with open sizes, run at sizes that their trace never saw."""

import math

import numpy as np
import pytest

import oarlock
from conformance import onnx_models
from oarlock import nn
from oarlock.incubate.operators import ResNetUnit
from oarlock.nn import functional as F
from oarlock.static import InputSpec
from tests.onnx.runtime import assert_agrees, operators

pytestmark = pytest.mark.filterwarnings("ignore:onnx.export. writing opset")

IMAGES = [(2, 4, 8, 8), (1, 4, 13, 7), (3, 4, 5, 18)]


@pytest.fixture
def check(tmp_path):
    """Exports with the axes open in which the shapes differ, and returns the file's operators."""

    def check(function, shapes=IMAGES, opset=9):
        generator = np.random.default_rng(0)
        spec = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
        oarlock.onnx.export(function, tmp_path / "model", [InputSpec(spec)], opset)
        if isinstance(function, nn.Layer):
            function.eval()
        calls = [(generator.standard_normal(shape, "float32"),) for shape in shapes]
        assert_agrees(tmp_path / "model.onnx", function, *calls)
        return operators(tmp_path / "model.onnx")

    oarlock.seed(0)
    return check


def randomized(layer):
    for tensor in layer.state_dict().values():
        tensor.set_value(oarlock.rand(tensor.shape) + 0.5)
    return layer


def written(x):
    y = x.clone()
    y[:, 1::2, -2:] = x[:, :2, :2] * 2
    y[0, 0] = 7
    return y


FUNCTIONS = {
    "flatten": lambda x: x.flatten(2).transpose([0, 2, 1]).reshape([-1, 2, 2]),
    "regroup": lambda x: x.reshape([x.shape[3], x.shape[0], -1]),
    "slices": lambda x: (x[:, :, 1:-1, ::-2], x[-1, :, 6:], x[..., 6:2:-1], x[..., :-9:-1]),
    "sizes": lambda x: x * x.shape[2] ** -0.5 + (x.shape[3] - 9) // 4 + round(x.shape[2] / 2),
    "rounded sizes": lambda x: x[:, :, : math.ceil(x.shape[2] * 0.3), : int(x.shape[3] ** 0.5)],
    "shape": lambda x: oarlock.shape(x) * 2,
    "arange": lambda x: x + oarlock.arange(x.shape[3], dtype="float32"),
    "writes": written,
    "mask": lambda x: (x[x > 0], x[x > 9], oarlock.nonzero(x > 9).unsqueeze(0)),
    "nothing": lambda x: (x[x > 9].mean(), x[:, :0].mean(1), x[:, :0].argsort(1)),
    "triangle": lambda x: oarlock.tril(x, 1) + x.diagonal(1, 2, 3).sum(),
    "order": lambda x: (*x.topk(3), x.argsort(2), x.argmax(1), x.cumsum(3)),
    "gathers": lambda x: x.take_along_axis(x.argsort(3), 3) + x.roll(2, 2) + x.flip(3),
    "tile": lambda x: oarlock.concat(x.tile([1, 1, 2, 1]).split(2, 1), 3),
    "divisions": lambda x: (x // 0.3, x % -0.7, (x * 9).astype("int64") // -4),
    "near zero": lambda x: (oarlock.log1p(x * 1e-9), oarlock.expm1(x * 1e-9)),
    "softmax": lambda x: F.softmax(x, 1) + F.log_softmax(x, 2),
    "pad": lambda x: [F.pad(x, [1, 2, 0, 3], m, 0) for m in ("constant", "reflect", "circular")],
    "unfold": lambda x: F.unfold(x, 3, 2, 1),
    "pixel shuffle": lambda x: F.pixel_shuffle(x, 2),
    "grid sample": lambda x: F.grid_sample(x, x[:, :2].transpose([0, 2, 3, 1])),
    "max pool": lambda x: F.max_pool2d(x, 3, 2, 1, return_mask=True),
    "ceil mode": lambda x: [F.max_pool2d(x, k, 2, p, ceil_mode=True) for k, p in ((3, 0), (2, 1))],
    "same pools": lambda x: (F.max_pool2d(x, 3, 2, "SAME"), F.avg_pool2d(x, 3, 2, "SAME")),
    "averages": lambda x: [F.avg_pool2d(x, 2, 2, 1, True, exclusive) for exclusive in (0, 1)],
    "whole image": lambda x: F.avg_pool2d(x, x.shape[2:]),
    "adaptive": lambda x: (F.adaptive_avg_pool2d(x, (3, 6)), F.adaptive_max_pool2d(x, (7, 2))),
    "one-dimensional": lambda x: F.avg_pool1d(x[:, :, 0], 2),
    "attention": lambda x: F.scaled_dot_product_attention(
        *[x.transpose([0, 2, 3, 1])] * 3, is_causal=True
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name, check):
    check(FUNCTIONS[name])


@pytest.mark.parametrize(
    "mode, options",
    [
        ("nearest", {}),
        ("bilinear", {}),
        ("bilinear", {"align_corners": True}),
        ("bilinear", {"align_mode": 1}),
        ("bicubic", {}),
        ("bicubic", {"align_corners": True}),
    ],
)
def test_resizing(mode, options, check):
    def resized(x):
        targets = [{"scale_factor": scale} for scale in (2, 3, 0.5, 1.3, [2.5, 1])]
        targets += [{"size": size} for size in ([1, 11], [26, 21], [x.shape[3], x.shape[2]])]
        targets.append({"scale_factor": 2, "data_format": "NHWC"})
        return [F.interpolate(x, mode=mode, **options, **target) for target in targets]

    check(resized)
    assert check(lambda x: F.interpolate(x, scale_factor=2, mode=mode, **options)) == ["Resize"]


@pytest.mark.parametrize(
    "build, opset, expected",
    [
        (lambda: nn.Conv2D(4, 6, 3, 2, [1, 0, 2, 1], groups=2), 9, ["Conv"]),
        (lambda: nn.Conv2DTranspose(4, 2, 3, 2, 1, 1, bias_attr=False), 9, ["ConvTranspose"]),
        (lambda: nn.Conv2D(4, 2, (3, 4), 2, "SAME"), 9, ["Conv"]),
        (lambda: nn.BatchNorm2D(4), 9, ["BatchNormalization"]),
        (lambda: nn.InstanceNorm2D(4), 9, ["InstanceNormalization"]),
        (lambda: nn.MaxPool2D(3, 2, ceil_mode=True), 9, ["MaxPool"]),
        (lambda: nn.AvgPool2D(3, 2, 1), 9, ["AveragePool"]),
        (
            lambda: nn.Sequential(
                nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(4, 3), nn.LayerNorm(3)
            ),
            17,
            ["GlobalAveragePool", "Reshape", "Gemm", "LayerNormalization"],
        ),
        (
            lambda: nn.Sequential(nn.Pad2D([1, 0, 2, 3], value=2.0), nn.Dropout(), nn.PReLU(4)),
            9,
            ["Pad", "PRelu"],
        ),
        (
            lambda: nn.Sequential(nn.GELU(), nn.Hardswish(), nn.Softmax(1)),
            20,
            ["Gelu", "HardSwish", "Softmax"],
        ),
    ],
)
def test_layers_become_standard_nodes(build, opset, expected, check):
    assert check(randomized(build()), opset=opset) == expected


@pytest.mark.parametrize(
    "build, shapes",
    [
        (lambda: nn.Conv2D(4, 2, 2, 4, "SAME"), IMAGES),
        (lambda: nn.Conv2DTranspose(4, 2, 3, 2, "SAME"), IMAGES),
        (lambda: nn.GroupNorm(2, 4), IMAGES),
        (lambda: nn.Conv1D(4, 2, 3), [(2, 4, 5), (1, 4, 9)]),
        (
            lambda: nn.Sequential(nn.Conv3D(2, 2, 3, padding=1), nn.MaxPool3D(2)),
            [(1, 2, 4, 5, 6), (2, 2, 3, 4, 4)],
        ),
    ],
)
def test_layer(build, shapes, check):
    check(randomized(build()), shapes)


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_resnet_unit(data_format, check):
    unit = ResNetUnit(4, 8, 3, data_format=data_format, has_shortcut=True, num_channels_z=4)
    unit = randomized(unit).eval()
    shapes = IMAGES if data_format == "NCHW" else [(n, h, w, c) for n, c, h, w in IMAGES]
    nodes = [kind for kind in check(lambda x: unit(x, x), shapes) if kind != "Transpose"]
    assert nodes == ["Conv", "BatchNormalization"] * 2 + ["Add", "Relu"]


@pytest.mark.parametrize("kind, node", [("LSTM", "LSTM"), ("GRU", "GRU"), ("SimpleRNN", "RNN")])
def test_recurrent_layers(kind, node, check):
    layer = getattr(nn, kind)(3, 4, num_layers=2, direction="bidirect")
    shapes = [(2, 5, 3), (4, 2, 3)]
    nodes = check(layer, shapes)
    assert nodes.count(node) == 4 and "MatMul" not in nodes

    def with_lengths(x):
        first = oarlock.ones([4, x.shape[0], 4])
        return layer(x, (first, first) if kind == "LSTM" else first, oarlock.arange(x.shape[0]) % 3)

    check(with_lengths, shapes)


def test_branches_and_loops(check):
    def function(x):
        total, steps = x[:, :1], oarlock.zeros([], "int64")
        while total.abs().sum() < 400:
            spread = x.abs().mean(1, keepdim=True)
            total = total * 2 if total.mean() > 0 else total - spread * 9
            steps += 1
        for row in range(x.shape[2]):
            total = total + x[:, :1, row : row + 1]
        if x.shape[3] > 7:
            total = F.interpolate(total, [3, 7], mode="bilinear")
        return total, steps

    nodes = check(function)
    assert nodes.count("Loop") == 2 and "If" in nodes


def test_loop_that_grows_its_state(check):
    def function(x):
        rows = x[:1]
        while rows.abs().sum() < 30:
            rows = oarlock.concat([rows, x + 1])
        return rows.reshape([-1])

    assert "Loop" in check(function, [(2, 3), (5, 3)])


@pytest.mark.parametrize("name", ["LeNet", "shufflenet_v2_x0_25", "Transformer"])
def test_model(name, tmp_path):
    assert onnx_models.error_of(name, tmp_path) <= onnx_models.TOLERANCE
