"""Export models with real Paddle, and record what it computes with each export.

    python -m conformance.exports.record tiny tests/jit/fixtures/paddle-3.3.1-exports.zip
    python -m conformance.exports.record full build/exports --projects .venv-projects

Beside `NAME.json` goes `NAME.npz`, with keys such as `0/input/0`, `0/output/1` and
`0/gradient/param_3`, which start with the number of the call.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import paddle
from paddle.static import InputSpec

from conformance.exports import layers
from conformance.exports.expressions import EXPRESSIONS

# For each call, the batch size and then what the other open sizes take in turn.
TINY_SIZES = [(2, 5, 6), (3, 7, 4)]
FULL_SIZES = [(1, 224, 224), (2, 192, 256)]
FAMILIES = """alexnet densenet121 googlenet inception_v3 mobilenet_v1 mobilenet_v2
mobilenet_v3_small resnet50 resnext50_32x4d shufflenet_v2_x1_0 shufflenet_v2_swish squeezenet1_1
vgg11 wide_resnet50_2"""
FINE_TUNED = ("classifier", "segmenter", "encoder")


class Expression(paddle.nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = paddle.jit.not_to_static(function)

    def forward(self, x, y=None):
        return self.function(x) if y is None else self.function(x, y)


def tiny_models():
    for name, (shapes, function) in EXPRESSIONS.items():
        specs = [InputSpec(shape, name=f"x{index}") for index, shape in enumerate(shapes)]
        yield name, Expression(function), specs, TINY_SIZES
    for name, (build, spec) in layers.LAYERS.items():
        yield name, build(), [spec], TINY_SIZES


def full_models():
    models = paddle.vision.models
    yield "lenet", models.LeNet(), [InputSpec([None, 1, 28, 28])], FULL_SIZES
    for name in FAMILIES.split():
        is_fixed = name.startswith(("alexnet", "googlenet", "shufflenet"))
        spec = InputSpec([None, 3, 224, 224]) if is_fixed else layers.IMAGE
        yield name, getattr(models, name)(), [spec], FULL_SIZES
    yield from segmentation_models()
    yield "encoder", layers.Encoder(1000, 256, 8, 4), [layers.TOKENS], [(1, 64), (3, 17)]
    recogniser = layers.TextRecogniser(32, 64, 96, 100)
    yield "text_recogniser", recogniser, [InputSpec([None, 3, 32, None])], [(1, 320), (4, 100)]


def segmentation_models():
    from paddleseg import models

    sizes = [(1, 256, 512), (2, 160, 96)]
    for name, model in {
        "bisenet": models.BiSeNetV2(19),
        "deeplab": models.DeepLabV3P(19, models.backbones.ResNet18_vd(output_stride=8)),
        "ppliteseg": models.PPLiteSeg(19, models.backbones.STDC1()),
        "segformer": models.SegFormer(19, models.backbones.MixVisionTransformer_B0(), 256),
    }.items():
        yield name, model, [layers.IMAGE], sizes


def example(spec, sizes, random):
    batch, *others = sizes
    shape = [
        size if size != -1 else others.pop(0) if axis else batch
        for axis, size in enumerate(spec.shape)
    ]
    if spec.dtype == paddle.int64:
        return random.integers(0, 10, shape)
    return random.standard_normal(shape, np.float32)


def vary(model):
    """Fresh biases and statistics are all alike, and would hide a swap of two of them."""
    random = np.random.default_rng(2)
    for key, weight in model.state_dict().items():
        if weight.ndim == 1:
            noise = random.uniform(0, 0.2, weight.shape).astype("float32")
            weight.set_value(weight.numpy() + (noise if "_variance" in key else noise - 0.1))


def calibrate(model, specs, all_sizes):
    """With fresh statistics, a deep model's input fades until its output is that of the biases."""
    norms = [layer for layer in model.sublayers() if hasattr(layer, "_variance")]
    for norm in norms:
        norm._momentum = 0.0
    if norms:
        random = np.random.default_rng(1)
        with paddle.no_grad():
            model(*(paddle.to_tensor(example(spec, all_sizes[-1], random)) for spec in specs))


def record(prefix, model, specs, all_sizes, with_gradients=False):
    random, arrays = np.random.default_rng(0), {}
    model.eval()
    paddle.jit.save(model, str(prefix), None if isinstance(model, layers.Classifier) else specs)
    loaded = paddle.jit.load(str(prefix))
    for call, sizes in enumerate(all_sizes):
        inputs = [example(spec, sizes, random) for spec in specs]
        with paddle.no_grad():
            outputs = paddle.utils.flatten(loaded(*map(paddle.to_tensor, inputs)))
        arrays |= {f"{call}/input/{index}": x for index, x in enumerate(inputs)}
        arrays |= {f"{call}/output/{index}": x.numpy() for index, x in enumerate(outputs)}
    if with_gradients:
        loaded.train()
        paddle.utils.flatten(loaded(*map(paddle.to_tensor, inputs)))[0].sin().sum().backward()
        trained = {key: x for key, x in loaded.state_dict().items() if x.grad is not None}
        arrays |= {f"{call}/gradient/{key}": x.grad.numpy() for key, x in trained.items()}
    np.savez(f"{prefix}.npz", **arrays)


def record_legacy(prefix):
    """A model in Paddle 2's format."""
    x = np.random.default_rng(0).standard_normal((2, 3, 6, 6), np.float32)
    paddle.enable_static()
    with paddle.pir_utils.OldIrGuard():
        main, start = paddle.static.Program(), paddle.static.Program()
        with paddle.static.program_guard(main, start):
            image = paddle.static.data("image", [None, 3, 6, 6])
            model = paddle.nn.Sequential(
                layers.block(3, 4, 2), paddle.nn.Flatten(), paddle.nn.Linear(36, 2)
            )
            model.eval()
            offset = paddle.assign(np.array([1, 2], "float32"))
            logits = model(image).reshape([paddle.shape(image)[0], -1]).split(2, 1)[1] + offset
        executor = paddle.static.Executor("cpu")
        executor.run(start)
        paddle.static.save_inference_model(str(prefix), [image], [logits], executor, program=main)
        (y,) = executor.run(main, {"image": x}, [logits])
    np.savez(f"{prefix}.npz", **{"0/input/0": x, "0/output/0": y})


def convert_as_advised(prefix):
    page = (Path(__file__).parents[2] / "docs/inference.md").read_text()
    script = re.search(r"```py\n(.*?)```", page, re.DOTALL)[1].replace(
        '"model.', f'"{prefix.name}.'
    )
    subprocess.run([sys.executable, "-c", script], cwd=prefix.parent, check=True)
    # It holds a Python traceback, with this machine's paths, for each op.
    prefix.with_suffix(".pdmodel").unlink()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=["tiny", "full"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--projects", help="the folder that holds PaddleSeg")
    arguments = parser.parse_args()
    paddle.seed(0)
    if arguments.size == "full":
        sys.path.append(arguments.projects)
        for name, model, *calls in full_models():
            vary(model)
            calibrate(model, *calls)
            record(arguments.out / name, model, *calls)
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, model, *calls in tiny_models():
            vary(model)
            record(Path(folder, name), model, *calls, with_gradients=name in FINE_TUNED)
        record_legacy(Path(folder, "legacy"))
        convert_as_advised(Path(folder, "legacy"))
        with zipfile.ZipFile(arguments.out, "w") as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.writestr(
                    zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_DEFLATED, 9
                )


if __name__ == "__main__":
    main()
