"""`vision.transforms` on PIL images, arrays and tensors. Paddle needs OpenCV for the arrays."""

import random

import numpy as np
from PIL import Image

from conformance.language import check, each, integers, normal, uniform
from conformance.subject import paddle

T = paddle.vision.transforms
BOTH = each(False, True)


def picture(kind):
    """A seeded image: a PIL mode, or an array's dtype and channels."""
    if kind == "tensor":
        return paddle.to_tensor(picture("uint8x3").transpose(2, 0, 1) / np.float32(255))
    if kind == "large":
        return np.random.default_rng(0).integers(0, 256, (375, 500, 3), "uint8")
    pixels = np.random.default_rng(0).integers(0, 256, (11, 14, 4), "uint8")
    dtype, is_array, channels = kind.partition("x")
    if not is_array:
        return Image.fromarray(pixels).convert(kind)
    return (pixels[..., : int(channels)] if channels else pixels[..., 0]).astype(dtype)


def shown(result):
    if isinstance(result, Image.Image):
        return result.mode, np.asarray(result)
    return tuple(map(shown, result)) if isinstance(result, tuple) else result


def apply(function, kind, *arguments, **keywords):
    return shown(getattr(T.functional, function)(picture(kind), *arguments, **keywords))


def rounded(function, kind, *arguments, **keywords):
    """For uint8 results that may be one level apart."""
    return apply(function, kind, *arguments, **keywords) / np.float32(255)


def draws(transform, kind, *arguments, **keywords):
    """Several seeded results, and what each generator gives next."""
    random.seed(0)
    np.random.seed(0)
    made = getattr(T, transform)(*arguments, **keywords)
    return [shown(made(picture(kind))) for _ in range(4)], random.random(), np.random.rand()


exact = check.using(static=False)
nearly = exact.using(tolerance=1.2 / 255)
PIL, ARRAYS = each("RGB", "L"), each("uint8x3", "uint8x1", "uint8x", "float32x3")
COLOURED = each("RGB", "uint8x3", "tensor")
SIZES = each(7, 11, 20, (5, 7), (22, 9))
CORNERS = ([[0, 0], [13, 0], [13, 10], [0, 10]], [[1.3, 2.1], [12.2, 0.7], [11.1, 9.4], [0.6, 8.2]])

exact(apply, "to_tensor", each(PIL, ARRAYS, "RGBA", "1", "I", "F", "P"), each("CHW", "HWC"))
exact(apply, "to_tensor", "RGB", "NCHW")
exact(apply, "normalize", each("RGB", "uint8x3", "float64x3"), [1, 2, 3], [4, 5, 6], "HWC", BOTH)
exact(apply, "normalize", each("L", "RGB"), [127.5], [127.5])
exact(apply, "normalize", "RGB", [1, 2, 3], [4, 5, 6])
exact(
    apply, "resize", PIL, SIZES, each("nearest", "bilinear", "bicubic", "box", "lanczos", "hamming")
)
exact(apply, "resize", ARRAYS, SIZES, each("nearest", "bilinear"))
exact(apply, "resize", "float32x3", SIZES, each("area", "bicubic", "lanczos"))
nearly(rounded, "resize", "uint8x3", SIZES, each("area", "bicubic", "lanczos"))
exact(apply, "resize", COLOURED, each((1, 2, 3), 2.5))
PADDINGS = each(2, (1, 2), (1, 2, 3, 0))
exact(
    apply,
    "pad",
    each(PIL, "P", ARRAYS),
    PADDINGS,
    0,
    each("constant", "edge", "reflect", "symmetric"),
)
exact(apply, "pad", each("RGB", "uint8x3"), 1, (10, 20, 30))
exact(apply, "pad", each("L", "uint8x1"), 1, 9)
exact(apply, "pad", "RGB", 1, "teal")
exact(apply, "pad", COLOURED, each((1, 2, 3), None))
exact(apply, "pad", COLOURED, 1, 0, "wrap")
exact(apply, "crop", COLOURED, 2, 3, each(4, 20), 5)
exact(apply, "center_crop", COLOURED, each(4, 5, (6, 9)))
exact(apply, "center_crop", "RGB", 16)
exact(apply, each("hflip", "vflip"), each(PIL, "uint8x3", "uint8x", "float32x3"))
exact(apply, "erase", each("RGB", "uint8x3", "uint8x"), 1, 2, 3, 4, 7)
exact(
    apply,
    "rotate",
    each("RGB", "RGBA"),
    each(33, 90),
    each("nearest", "bicubic"),
    BOTH,
    each(None, [3, 4]),
)
exact(
    apply,
    "rotate",
    each("uint8x3", "float32x1"),
    each(33, -100),
    each("nearest"),
    BOTH,
    each(None, [3, 4]),
)
exact(apply, "rotate", each("RGB", "uint8x3"), 33, fill=(10, 20, 30))
exact(apply, "rotate", "uint8x3", 180, expand=True)
exact(apply, "rotate", "float32x3", 33, each("bilinear", "bicubic"), BOTH)
nearly(rounded, "rotate", "uint8x3", 33, each("bilinear", "bicubic"), BOTH)
exact(
    apply,
    "affine",
    PIL,
    20,
    (1, -2),
    1.2,
    each(10, (10, -5)),
    each("nearest", "bilinear"),
    0,
    each(None, (3, 4)),
)
exact(apply, "affine", "uint8x3", 0, (1, -2), 1.0, (0, 0), fill=each(9, (1, 2, 3)))
exact(apply, "affine", "RGB", each(0, "0"), each((1, 2), 1, (1,)), 1, (0, 0))
exact(apply, "affine", "RGB", 0, (1, 2), 0, (0, 0))
exact(apply, "perspective", each(PIL, "float32x3"), *CORNERS, each("nearest", "bilinear"))
exact(
    apply,
    each("adjust_brightness", "adjust_contrast"),
    each(PIL, "uint8x3", "uint8x1"),
    each(0, 0.4, 1.7),
)
exact(apply, "adjust_brightness", "float32x3", 0.4)
exact(apply, "adjust_saturation", PIL, each(0, 0.4, 1.7))
exact(apply, "adjust_hue", PIL, each(-0.5, 0, 0.2, 0.6))
nearly(rounded, "adjust_hue", each("uint8x3", "float32x3"), each(-0.5, 0, 0.2))
exact(apply, "to_grayscale", each("RGB", "uint8x3", "float32x3"), each(1, 2, 3))
exact("vision.transforms.hflip", [1, 2])

# Noise is the hardest image for a filter.
LARGE_SIZES = each((224, 224), (600, 700), (125, 250), (224, 700))
exact.using(slow=True)(apply, "resize", "large", LARGE_SIZES, each("nearest", "bilinear"))
exact.using(slow=True)(apply, each("to_grayscale", "hflip"), "large")
nearly.using(slow=True)(rounded, "resize", "large", LARGE_SIZES, each("area", "bicubic", "lanczos"))
nearly.using(slow=True)(rounded, "rotate", "large", 33, each("nearest", "bilinear", "bicubic"))
nearly.using(slow=True)(rounded, "perspective", "large", *CORNERS, each("bilinear", "bicubic"))
nearly.using(slow=True)(rounded, "adjust_hue", "large", 0.2)

F = "vision.transforms.functional."
IMAGE = uniform(3, 11, 14)
check(F + "to_tensor", IMAGE, each("CHW", "HWC"))
check(F + "normalize", each(IMAGE, uniform(2, 3, 4, 5)), [0.1, 0.2, 0.3], [0.4, 0.5, 0.6])
check(F + "normalize", uniform(4, 5, 3), [0.1, 0.2, 0.3], [0.4, 0.5, 0.6], "HWC")
check(F + "resize", IMAGE, SIZES, each("nearest", "bilinear", "bicubic"))
check(F + "resize", integers(3, 11, 14, high=256, dtype="uint8"), 7, "nearest")
check(F + "pad", IMAGE, PADDINGS, 0.5, each("constant", "edge", "reflect"))
check(F + "center_crop", IMAGE, 5)
check(each(F + "hflip", F + "vflip"), each(IMAGE, uniform(2, 3, 4, 5), uniform(4, 5)))
check(F + "erase", IMAGE, 1, 2, 3, 4, normal(3, 1, 1))
check(
    F + "rotate",
    IMAGE,
    each(33, -100),
    each("nearest", "bilinear"),
    BOTH,
    each(None, (3, 4)),
    each(0, (0.1, 0.2, 0.3)),
)
check(F + "rotate", uniform(1, 4, 6), 90, expand=True)
check(
    F + "affine",
    uniform(3, 9, 9),
    20,
    (1, -2),
    1.2,
    (10, -5),
    each("nearest", "bilinear"),
    1,
    each(None, (3, 4)),
)
check(F + "affine", uniform(2, 3, 6, 9), 20, (1, -2), 1.2, 10, "bilinear")
check(F + "perspective", each(IMAGE, uniform(2, 3, 11, 14)), *CORNERS, each("nearest", "bilinear"))
ADJUSTMENTS = each(F + "adjust_brightness", F + "adjust_contrast", F + "adjust_saturation")
check(
    ADJUSTMENTS,
    each(IMAGE, uniform(1, 4, 5), uniform(2, 3, 4, 5), uniform(2, 4, 5)),
    each(0.4, 1.7),
)
check(ADJUSTMENTS, IMAGE, -1)
check(F + "adjust_hue", each(IMAGE, uniform(1, 4, 5), uniform(2, 3, 4, 5)), each(-0.5, 0.2, 0.6))
check(F + "to_grayscale", each(IMAGE, uniform(2, 3, 4, 5)), each(1, 3))

exact(draws, "Resize", COLOURED, each(7, (1, 2, 3)))
exact(draws, "CenterCrop", COLOURED, 4)
exact(draws, "Pad", COLOURED, [1, 2], padding_mode=each("edge", "wrap"))
exact(draws, each("ToTensor", "Transpose", "Grayscale"), COLOURED)
exact(draws, "Transpose", "L")
exact(draws, "Normalize", each("L", "tensor"), 0.5, 2.0)
exact(draws, each("RandomHorizontalFlip", "RandomVerticalFlip"), COLOURED, each(0.5, 2))
exact(draws, "RandomCrop", COLOURED, each(5, (11, 14), (13, 20)), each(None, 1), BOTH)
exact(
    draws,
    "RandomResizedCrop",
    COLOURED,
    6,
    each((0.08, 1), (4, 5), (1, 0)),
    each((0.75, 1.3), (2, 3), (0.1, 0.2)),
)
exact(draws, "RandomRotation", COLOURED, each(40, (10, 20), -1, (1, 2, 3)))
exact(
    draws,
    "RandomAffine",
    each("RGB", "tensor"),
    30,
    each(None, (0.2, 0.3)),
    each(None, (0.8, 1.2)),
    each(None, 10, (1, 2, 3, 4)),
)
exact(draws, "RandomAffine", "RGB", 30, each(None, (0, 2)), (0, 1))
exact.using(tolerance=1e-4)(
    draws, "RandomPerspective", each("float32x3", "tensor"), 0.8, 0.4, "bilinear"
)
exact(draws, "RandomErasing", COLOURED, 0.8, value=each(0, (1, 0, 1), "noise"))
exact(draws, "RandomErasing", "float32x3", 0.8, value="random")
JITTERS = each("BrightnessTransform", "ContrastTransform", "SaturationTransform", "HueTransform")
exact(draws, JITTERS, each("RGB", "tensor"), each(0, 0.4, -1))
exact(
    draws,
    each("BrightnessTransform", "HueTransform"),
    "RGB",
    each((0.1, 0.3), (0.3, 0.1), (1, 2, 3)),
)
exact(draws, "ColorJitter", each("RGB", "tensor"), 0.4, each(0.4, None), 0.4, each(0, 0.2))
exact(draws, "ColorJitter", "uint8x3", 0.4, 0.4)


def with_keys(keys):
    class Doubling(T.BaseTransform):
        def _get_params(self, inputs):
            return len(inputs)

        def _apply_boxes(self, boxes):
            return boxes * self.params

        def _apply_image(self, image):
            return T.hflip(image)

    steps = T.Compose([Doubling(keys), T.CenterCrop(3, keys=["image"])])
    return shown(steps((picture("uint8x3"), np.arange(4), "label")))


exact(with_keys, each(None, ("image", "boxes"), ("image", "mask"), ("image", "sound"), 3))
