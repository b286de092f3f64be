"""Interpolation, and sampling on a grid."""

from conformance.language import check, each, layer, normal, tensor, uniform

BOTH = each(False, True)
interpolate = "nn.functional.interpolate"
SIGNALS, IMAGES, VOLUMES = normal(2, 2, 7), normal(2, 2, 5, 6), normal(1, 2, 3, 5, 4)
ALIGNMENTS = ((False, 0), (False, 1), (True, 0), (True, 1))

for mode, x, sizes, last in (
    ("linear", SIGNALS, each([3], [12]), "NWC"),
    ("bilinear", IMAGES, each([3, 4], [9, 13], [5, 2]), "NHWC"),
    ("bicubic", IMAGES, each([3, 4], [9, 13], [5, 2]), "NHWC"),
    ("trilinear", VOLUMES, each([2, 3, 3], [5, 5, 9]), "NDHWC"),
    ("nearest", IMAGES, each([3, 4], [9, 13], [1, 1]), "NHWC"),
    ("nearest", VOLUMES, each([2, 3, 3], [5, 5, 9]), "NDHWC"),
):
    for corners, align_mode in ALIGNMENTS:
        check(interpolate, x, sizes, None, mode, corners, align_mode)
        check(interpolate, x, None, each(2, 0.7, 1.6), mode, corners, align_mode)
    check(interpolate, x, sizes, mode=mode, data_format=last)
    check(interpolate, x, scale_factor=1.6, mode=mode, recompute_scale_factor=True)
for x, size in ((SIGNALS, [3]), (IMAGES, [3, 8]), (VOLUMES, [2, 2, 3])):
    check(interpolate, x, size, mode="area")

SMOOTH = each("bilinear", "bicubic")
check(
    interpolate, normal(1, 2, 9, 11), each([2, 4], [7, 15], [9, 3]), None, SMOOTH, BOTH, None, True
)
check(interpolate, IMAGES, scale_factor=each(0.45, 1.5), mode=SMOOTH, antialias=True)
check(interpolate, IMAGES, [2, 2], mode=SMOOTH, data_format="NHWC", antialias=True)
check(interpolate, IMAGES, [2, 2], mode=each("nearest", "linear", "other"), antialias=BOTH)
check(interpolate, IMAGES, each(None, [2], [2, 3]), each(None, [2, 1.5], -1))
check(
    interpolate, each(normal(0, 2, 3, 3), normal(1, 2, 3, 3, dtype="float64")), [4, 2], mode=SMOOTH
)
check.using(static=False)(interpolate, IMAGES, each(tensor([3, 7]), [tensor(3), tensor([7])]))
# Large enough for the generated kernel.
check(interpolate, normal(2, 5, 22, 19), [31, 12], mode=each("nearest", "bilinear", "bicubic"))
check("nn.functional.upsample", IMAGES, [3, 7], mode="bilinear", align_mode=1)
check(layer("nn.Upsample", None, [2, 1.5], each("nearest", "BILINEAR")), IMAGES)
check(layer(each("nn.UpsamplingNearest2D", "nn.UpsamplingBilinear2d"), [7, 4]), IMAGES)

sample = "nn.functional.grid_sample"
OPTIONS = each("bilinear", "nearest"), each("zeros", "border", "reflection"), BOTH
for reach in (1.2, 4):
    check(sample, IMAGES, uniform(2, 3, 4, 2, low=-reach, high=reach), *OPTIONS)
    check(sample, VOLUMES, uniform(1, 2, 3, 2, 3, low=-reach, high=reach), *OPTIONS)
check(sample, normal(1, 2, 1, 3), uniform(1, 2, 2, 2, low=-2, high=2), *OPTIONS)
TIES = tensor([[[[-0.5, -1.0], [0.0, 1.0], [0.5, 0.0], [1.0, 0.5], [-1.0, -0.5]]]])
check.using(gradients=False)(sample, normal(1, 2, 4, 4), TIES, *OPTIONS)
check(sample, normal(1, 1, 3, 3, dtype="float64"), uniform(1, 2, 2, 2, dtype="float64"))
check(sample, IMAGES, each(uniform(2, 0, 3, 2), uniform(1, 2, 2, 2), uniform(2, 2, 2, 3)))
check(sample, input=IMAGES, grid=uniform(2, 1, 1, 2), mode=each("bilinear", "bicubic"))
check(sample, IMAGES, uniform(2, 1, 1, 2), padding_mode="wrap")

affine = "nn.functional.affine_grid"
check(affine, normal(2, 2, 3), each([2, 1, 3, 4], (2, 5, 2, 2), [2, 1, 3]), BOTH)
check(affine, normal(2, 3, 4, dtype=each("float32", "float64")), [2, 1, 2, 3, 4], BOTH)
check(affine, normal(1, 2, 3), [1, 1, 1, 3], False)
check(affine, normal(1, 2, 2), [1, 1, 2, 3])
check.using(static=False)(affine, normal(1, 2, 3), tensor([1, 1, 2, 3], dtype="int32"))
