"""What the differential cases cannot reach: Paddle's own faults, files, and sizes that vary."""

import numpy as np
import pytest
from PIL import Image

import oarlock
from oarlock import to_tensor
from oarlock.static import InputSpec
from oarlock.vision import ops

generator = np.random.default_rng(0)


def assert_true_gradient(function, values):
    x = to_tensor(values, stop_gradient=False)
    (function(x) ** 2).sum().backward()
    step = generator.normal(size=values.shape) * 1e-6
    ahead, behind = ((function(to_tensor(values + s)) ** 2).sum().item() for s in (step, -step))
    assert (x.grad.numpy() * step).sum() == pytest.approx((ahead - behind) / 2, rel=1e-5)


def test_roi_align_has_the_true_gradient_for_a_box_narrower_than_a_pixel():
    box = to_tensor([[2, 2, 2.3, 2.2]], "float64")
    assert_true_gradient(
        lambda x: ops.roi_align(x, box, to_tensor([1]), 2), generator.normal(size=(1, 2, 5, 5))
    )


@pytest.mark.parametrize("grid", [(4, 4), (3, 5)])
def test_yolo_loss_has_the_true_gradient_for_boxes_that_share_a_cell(grid):
    boxes = to_tensor([[[0.45, 0.6, 0.3, 0.5], [0.42, 0.62, 0.28, 0.45]]], "float64")
    assert_true_gradient(
        lambda x: ops.yolo_loss(x, boxes, to_tensor([[0, 1]]), [16, 30], [0], 2, 0.5, 16),
        generator.normal(size=(1, 7, *grid)),
    )


def test_roi_align_samples_only_the_part_of_a_huge_box_that_meets_the_image():
    box = to_tensor([[-1e6, -1e6, 1e6, 1e6]], "float64")
    pooled = ops.roi_align(oarlock.ones([1, 1, 4, 4], "float64"), box, to_tensor([1]), 1)
    assert pooled.item() == pytest.approx(6 * 6 / 4e12)


@pytest.mark.parametrize("pool", [ops.roi_align, ops.roi_pool, ops.psroi_pool])
def test_pooling_refuses_wrong_counts_and_wild_boxes(pool):
    x = oarlock.ones([2, 1, 4, 4])
    with pytest.raises(ValueError, match=r"add up to 1, got \[2, -1\]"):
        pool(x, to_tensor([[0.0, 0, 1, 1]]), to_tensor([2, -1]), 1)
    with pytest.raises(ValueError, match="finite boxes"):
        pool(x, to_tensor([[0.0, 0, np.nan, 1]]), to_tensor([1, 0]), 1)


def test_nms_heeds_top_k_and_categories_whatever_else_is_given():
    boxes = to_tensor([[0.0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3]])
    assert ops.nms(boxes, scores=to_tensor([0.1, 0.2, 0.3]), top_k=1).tolist() == [2]
    kept = ops.nms(boxes, category_idxs=to_tensor([0, 1, 2]), categories=[0, 1])
    assert kept.tolist() == [0, 1]


def test_a_nan_offset_shows_in_the_result():
    ones = oarlock.ones([1, 1, 1, 1])
    assert np.isnan(ops.deform_conv2d(ones, oarlock.full([1, 2, 1, 1], np.nan), ones).item())


def test_a_saved_detector_takes_any_batch_and_image_size(tmp_path):
    class Detector(oarlock.nn.Layer):
        def __init__(self):
            super().__init__()
            self.offsets = oarlock.nn.Conv2D(3, 18, 3, padding=1)
            self.head = ops.DeformConv2D(3, 7, 3, padding=1)

        def forward(self, x, sizes):
            features = self.head(x, self.offsets(x))
            boxes, scores = ops.yolo_box(features, sizes, [8, 8], 2, 0.1, 4)
            found, counts, _ = ops.matrix_nms(boxes, scores.transpose([0, 2, 1]), 0.1, 0.1, 9, 3)
            pooled = [
                pool(x, found[:, 2:], counts, 2, 0.25) for pool in (ops.roi_align, ops.roi_pool)
            ]
            return found, *pooled, ops.prior_box(features, x, [2.0])[0]

    detector = Detector()
    specs = [InputSpec([None, 3, None, None]), InputSpec([None, 2], "int32")]
    oarlock.jit.save(detector, str(tmp_path / "m"), specs)
    loaded = oarlock.jit.load(str(tmp_path / "m"))
    for images, height, width in ((2, 4, 5), (1, 6, 3)):
        x = to_tensor(generator.normal(size=(images, 3, height, width)), "float32")
        sizes = to_tensor([[4 * height, 4 * width]] * images, "int32")
        for actual, expected in zip(loaded(x, sizes), detector(x, sizes), strict=True):
            assert expected.size
            np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(generator.integers(0, 256, (6, 8, 3), "uint8")).save(tmp_path / "a.jpg")
    return tmp_path / "a.jpg"


@pytest.mark.parametrize(("mode", "pil"), [("unchanged", "RGB"), ("rgb", "RGB"), ("gray", "L")])
def test_reading_and_decoding_a_jpeg(photo, mode, pil):
    pixels = ops.decode_jpeg(ops.read_file(photo), mode).numpy()
    with Image.open(photo) as image:
        np.testing.assert_array_equal(pixels.transpose(1, 2, 0), np.atleast_3d(image.convert(pil)))


@pytest.mark.parametrize("part", [slice(5, None), slice(-40)])
def test_a_damaged_jpeg_is_refused(photo, part):
    with pytest.raises(ValueError, match="decode_jpeg: needs a whole JPEG file"):
        ops.decode_jpeg(ops.read_file(photo)[part])


def test_a_graph_does_not_keep_a_file(photo):
    with pytest.raises(Exception, match="read_file"):
        oarlock.jit.to_static(lambda: ops.read_file(photo), full_graph=True)()
