"""What the differential cases cannot reach: published weights, and Paddle's import paths."""

import numpy as np
import pytest

import oarlock
from oarlock.utils import download
from oarlock.vision import models
from oarlock.vision.models.pretrained import WEIGHTS
from oarlock.vision.models.resnet import BasicBlock


def test_pretrained_weights_are_fetched_and_loaded(tmp_path, monkeypatch):
    published = models.shufflenet_v2_x0_25().state_dict()
    oarlock.save(published, str(tmp_path / "weights"))
    files = {WEIGHTS["shufflenet_v2_x0_25"]: str(tmp_path / "weights")}
    monkeypatch.setattr(download, "get_weights_path_from_url", lambda *source: files[source])
    for key, value in models.shufflenet_v2_x0_25(pretrained=True).state_dict().items():
        np.testing.assert_array_equal(value, published[key])


def test_every_published_file_has_a_constructor():
    assert {name.removesuffix("_x1.0") for name in WEIGHTS} <= set(models.__all__)


def test_a_basic_block_refuses_groups():
    with pytest.raises(NotImplementedError, match="groups"):
        BasicBlock(8, 8, groups=2)


def test_paddles_paths(python):
    python(
        "-c",
        "import oarlock; oarlock.as_paddle(); import paddle\n"
        "from paddle.vision.models.resnet import BottleneckBlock\n"
        "from paddle.vision.models.mobilenetv2 import MobileNetV2\n"
        "from paddle.vision.transforms.transforms import Compose\n"
        "from paddle.vision.transforms.functional import _is_pil_image\n"
        "from paddle.vision.datasets.folder import default_loader\n"
        "assert paddle.vision.models.alexnet.__name__ == 'alexnet'\n"
        "x = paddle.to_tensor([1.0, 2.0])\n"
        "assert paddle._legacy_C_ops.argsort(x, 'descending', True)[1].tolist() == [1, 0]\n"
        "assert paddle._C_ops.argsort(x, 0, True)[0].tolist() == [2, 1]",
    )


def test_to_static_notices_changes_to_a_model_a_layer_and_a_transform():
    model, pool = models.LeNet(), oarlock.vision.ops.RoIAlign(2)
    steps = oarlock.vision.Compose([oarlock.vision.Normalize([0.0], [1.0])])

    def run(x):
        x = steps(x)
        return model(x), pool(x, oarlock.to_tensor([[0.0, 0, 9, 9]]), oarlock.to_tensor([1]))

    static, x = oarlock.jit.to_static(run, full_graph=True), oarlock.rand([1, 1, 28, 28])
    for change in (
        lambda: None,
        lambda: setattr(model, "num_classes", 0),
        lambda: setattr(pool, "output_size", 3),
        lambda: setattr(steps.transforms[0], "mean", [5.0]),
        lambda: steps.transforms.append(oarlock.vision.Pad(2)),
    ):
        change()
        for actual, expected in zip(static(x), run(x), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-4)
