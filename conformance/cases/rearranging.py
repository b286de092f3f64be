"""Padding, unfolding and shuffles: what only moves an image's elements."""

from conformance.language import check, each, integers, layer, normal, tensor
from conformance.subject import F, nn

eager = check.using(static=False)
pad = "nn.functional.pad"
MODES = each("constant", "reflect", "replicate", "circular")
SIGNALS, IMAGES, VOLUMES = normal(2, 3, 4), normal(2, 3, 4, 3), normal(1, 3, 3, 4, 3)

for rank, x, formats in (
    (1, SIGNALS, each(None, "NLC")),
    (2, IMAGES, each(None, "NHWC")),
    (3, VOLUMES, each("NCDHW", "NDHWC")),
):
    amounts = [1, 2, 0, 1, 2, 0][: 2 * rank]
    check(pad, x, each(amounts, [0] * 2 * rank), MODES, 1.5, formats)
    check(pad, x, [5, 4] * rank, MODES)
    check(layer(f"nn.Pad{rank}D", each(1, amounts), MODES, 2.0), x)
    kinds = (f"nn.{kind}Pad{rank}D" for kind in ("Zero", "Reflection", "Replication", "Circular"))
    check(layer(each(*kinds), each(2, amounts)), input=x)
    check(layer(f"nn.ConstantPad{rank}d", amounts, -1.0), x)
check(pad, IMAGES, each([1, 2], [1, 0, 0, 1, 2, 0], [1, 0, 0, 1, 2, 0, 0, 3]), value=2)
check(pad, normal(2, 3), [1, 0, 0, 2], pad_from_left_axis=each(False, True))
check(pad, IMAGES, [-1, 2, 1, -2])
check(pad, IMAGES, [1, 1, 1, 1], each("zeros", "constant"), data_format=each("NCL", "nhwc"))
check(
    pad,
    each(integers(1, 2, 2, 2), normal(0, 2, 2, 2), normal(1, 1, 2, 2, dtype="float64")),
    [1] * 4,
)
eager(pad, IMAGES, tensor([1, 0, 2, 1], dtype="int32"), MODES)
check("nn.functional.zeropad2d", IMAGES, [1, 0, 2, 1], each("NCHW", "NHWC"))

PADDINGS = each(0, 1, [1, 0], [1, 0, 2, 1])
check(
    "nn.functional.unfold",
    normal(2, 2, 5, 6),
    each(2, [3, 2]),
    each(1, [2, 3]),
    PADDINGS,
    each(1, 2),
)
check("nn.functional.unfold", each(IMAGES, normal(0, 2, 4, 4), normal(2, 4, 4)), each(3, 5))
check("nn.functional.unfold", normal(1, 1, 3, 3, dtype="float64"), 2, paddings=each(0, [1, 1, 1]))
check(layer("nn.Unfold", [2, 3], 1, 1, 2), IMAGES)


def refolded(x, *window):
    return F.fold(F.unfold(x, *window) ** 2, x.shape[2:], *window)


check(refolded, normal(2, 2, 5, 6), each(2, [3, 2]), each(1, [2, 3]), each(0, [1, 2]), each(1, 2))
check("nn.functional.fold", normal(each(1, 0), each(8, 7), each(6, 5)), [3, 4], 2)
check(
    "nn.functional.fold", input=normal(1, 4, 4), output_size=3, kernel_size=2, padding=1, stride=3
)
check(layer("nn.Fold", [4, 5], 2, 2, 0, 1), normal(2, 8, 6))
check(layer("nn.Fold", output_size=4, kernel_size=2, stride=2), normal(2, 8, 4))

FORMATS = each("NCHW", "NHWC")
SHUFFLES = each(
    *(f"nn.functional.{n}" for n in ("pixel_shuffle", "pixel_unshuffle", "channel_shuffle"))
)
check(SHUFFLES, normal(2, 8, 4, 12), each(1, 2, 5), FORMATS)
check(SHUFFLES, each(normal(0, 4, 2, 2), normal(4, 2, 2), normal(1, 4, 2, 2, dtype="float64")), 2)
check(SHUFFLES, normal(1, 4, 2, 2), each(2.0, 0))
check(SHUFFLES, normal(1, 4, 2, 2), 2, "NCL")
LAYERS = each("nn.PixelShuffle", "nn.PixelUnshuffle", "nn.ChannelShuffle")
check(layer(LAYERS, 2, FORMATS), normal(1, 4, 2, 4))

shift = "nn.functional.temporal_shift"
check(shift, normal(6, 10, 2, 7), each(1, 3, 4), each(0.25, 0.1, 0.35, 0.5), data_format=FORMATS)
check(layer("nn.Unflatten", each(1, -2), each([2, 3], (-1, 2), [4, 2])), normal(2, 6, 2))


def described(name, *arguments):
    return repr(getattr(nn, name)(*arguments))


eager(described, each("Pad2D", "ZeroPad1D", "ReflectionPad3D", "Unfold", "PixelShuffle"), 2)
eager(described, each("PixelUnshuffle", "ChannelShuffle"), 2, "NHWC", "shuffle")
eager(described, each("Fold", "ConstantPad1D", "Unflatten"), 2, 3)
