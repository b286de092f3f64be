"""Exports each family of `vision.models`, and a Transformer, and runs them in ONNX Runtime.

python -m conformance.onnx_models [NAME ...]
"""

import sys
import tempfile

import numpy as np
import onnx
import onnxruntime

import oarlock
from oarlock import nn
from oarlock.static import InputSpec

# Relative to the largest result.
TOLERANCE = 1e-4
# Two sizes of image for each. A family with a dense layer over its pixels takes few.
IMAGES = {
    "LeNet": [(28, 28), (29, 30)],
    "alexnet": [(224, 224), (227, 230)],
    "googlenet": [(224, 224), (226, 225)],
    "inception_v3": [(75, 75), (107, 90)],
    **{
        name: [(64, 64), (81, 95)]
        for name in (
            *("resnet18", "resnet50", "resnext50_32x4d", "wide_resnet50_2", "vgg11", "densenet121"),
            *("mobilenet_v1", "mobilenet_v2", "mobilenet_v3_small", "mobilenet_v3_large"),
            *("squeezenet1_0", "squeezenet1_1", "shufflenet_v2_x0_25", "shufflenet_v2_swish"),
        )
    },
}
NAMES = [*IMAGES, "Transformer"]


class Translation(nn.Layer):
    def __init__(self):
        super().__init__()
        self.transformer = nn.Transformer(32, 4, 2, 2, 64)

    def forward(self, source, target):
        mask = self.transformer.generate_square_subsequent_mask(target.shape[1])
        return self.transformer(source, target, tgt_mask=mask)


def case(name):
    """The model, its open shapes, and the shapes of two calls."""
    if name == "Transformer":
        return Translation(), [[None, None, 32]] * 2, [[(1, 5, 32), (1, 3, 32)], [(3, 9, 32)] * 2]
    channels = 1 if name == "LeNet" else 3
    calls = [[(batch, channels, *size)] for batch, size in zip((1, 2), IMAGES[name], strict=True)]
    return getattr(oarlock.vision.models, name)(), [[None, channels, None, None]], calls


def calibrate(model, inputs):
    """Give batch norms real statistics. With their first ones, a deep net's signal dies out."""
    for layer in model.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0
    model(*inputs)


def error_of(name, directory, opset=13):
    """The largest difference between the runtime and eager code."""
    oarlock.seed(0)
    model, shapes, calls = case(name)
    errors = []
    with oarlock.no_grad():
        calibrate(model, [oarlock.randn([4, *shape[1:]]) for shape in calls[1]])
        oarlock.onnx.export(model, f"{directory}/model", list(map(InputSpec, shapes)), opset)
        onnx.checker.check_model(f"{directory}/model.onnx", full_check=True)
        session = onnxruntime.InferenceSession(f"{directory}/model.onnx")
        for call in calls:
            inputs = list(map(oarlock.randn, call))
            expected = model.eval()(*inputs)
            expected = expected if isinstance(expected, list | tuple) else [expected]
            feed = {at.name: x.numpy() for at, x in zip(session.get_inputs(), inputs, strict=True)}
            for ours, theirs in zip(expected, session.run(None, feed), strict=True):
                assert list(theirs.shape) == ours.shape
                errors.append(np.abs(theirs - ours.numpy()).max() / np.abs(ours.numpy()).max())
    return np.max(errors)


def main(names):
    failures = 0
    for name in names:
        with tempfile.TemporaryDirectory() as directory:
            error = error_of(name, directory)
        failures += not error <= TOLERANCE
        print(f"{name:22} {error:.1e} {'ok' if error <= TOLERANCE else 'DIFFERS'}", flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or NAMES))
