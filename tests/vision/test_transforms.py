"""Where the transforms differ from Paddle's: here the three kinds of image must agree."""

import numpy as np
import pytest
from PIL import Image

import oarlock
from conformance.image_files import pixels
from oarlock.vision import transforms as T
from oarlock.vision.transforms import functional as F

PIXELS = pixels(9, 12, 3)
CORNERS = [[0, 0], [11, 0], [11, 8], [0, 8]]


def as_tensor(image):
    return oarlock.to_tensor(image.transpose(2, 0, 1))


def as_array(image):
    is_tensor = isinstance(image, oarlock.Tensor)
    return image.numpy().transpose(1, 2, 0) if is_tensor else np.asarray(image)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: F.affine(image, 25, (1, -2), 0.9, (10, 5), fill=200, center=(3, 5)),
        lambda image: F.perspective(image, CORNERS, np.add(CORNERS, [3, 1]), fill=(1, 2, 3)),
        lambda image: F.pad(image, (1, 2), 200),
        lambda image: F.pad(image, 1, (1, 2, 3)),
        lambda image: F.pad(image, 2, padding_mode="symmetric"),
    ],
)
def test_the_kinds_of_image_agree(change):
    expected = change(PIXELS)
    np.testing.assert_array_equal(as_array(change(Image.fromarray(PIXELS))), expected)
    np.testing.assert_array_equal(as_array(change(as_tensor(PIXELS))), expected)


def test_a_scalar_fill_reaches_every_channel():
    assert F.pad(PIXELS, 1, 200)[0, 0].tolist() == [200] * 3


@pytest.mark.parametrize("kind", [Image.fromarray, np.copy, as_tensor])
@pytest.mark.parametrize("change", [F.adjust_brightness, F.adjust_contrast, F.adjust_saturation])
def test_a_factor_of_one_changes_nothing(kind, change):
    np.testing.assert_array_equal(as_array(change(kind(PIXELS), 1)), PIXELS)


def test_no_saturation_leaves_an_array_grey():
    luma = PIXELS @ [0.114, 0.587, 0.299]
    np.testing.assert_allclose(F.adjust_saturation(PIXELS, 0), np.dstack([luma] * 3), atol=1)


@pytest.mark.filterwarnings("ignore:normalize. to_rgb reverses a tensor")
@pytest.mark.parametrize("kind", [np.copy, oarlock.to_tensor])
def test_to_rgb_reverses_the_channels_in_either_format(kind):
    planes = PIXELS.transpose(2, 0, 1)
    np.testing.assert_array_equal(F.normalize(kind(planes), [0], [1], "CHW", True), planes[::-1])
    np.testing.assert_array_equal(
        F.normalize(kind(PIXELS), [0], [1], "HWC", True), PIXELS[..., ::-1]
    )


def test_axes_are_kept():
    assert F.hflip(PIXELS[..., :1]).shape == (9, 12, 1)
    assert F.center_crop(PIXELS[..., 0], 4).shape == (4, 4)
    assert F.center_crop(oarlock.ones([2, 3, 9, 12]), 4).shape == [2, 3, 4, 4]
    assert F.pad(Image.fromarray(PIXELS).convert("CMYK"), 1, padding_mode="edge").mode == "CMYK"


def test_a_crop_larger_than_an_array_is_refused():
    with pytest.raises(ValueError, match="starts within the image"):
        F.center_crop(PIXELS, 16)


def test_erasing_in_place():
    image = Image.fromarray(PIXELS[..., 0])
    assert F.erase(image, 0, 0, 9, 12, 5, inplace=True) is image
    assert image.getextrema() == (5, 5)


def test_a_graph_does_not_freeze_a_random_transform():
    flip = T.RandomHorizontalFlip()
    with pytest.raises(Exception, match="RandomHorizontalFlip"):
        oarlock.jit.to_static(lambda x: flip(x), full_graph=True)(oarlock.ones([3, 2, 2]))
