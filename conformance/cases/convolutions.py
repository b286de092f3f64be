"""Convolutions and their transposes, of every rank."""

from conformance.language import check, each, layer, normal, tensor
from conformance.subject import nn

BOTH = each(False, True)
conv1d, conv2d, conv3d = (f"nn.functional.conv{rank}d" for rank in (1, 2, 3))
up1d, up2d, up3d = (f"{name}_transpose" for name in (conv1d, conv2d, conv3d))
SIGNALS, IMAGES, VOLUMES = normal(2, 4, 7), normal(2, 4, 5, 4), normal(2, 4, 4, 5, 4)
W1, W2, W3 = normal(4, 4, 3), normal(4, 4, 3, 2), normal(4, 4, 2, 3, 2)
PADS1 = each(0, 2, [1], [0, 2], "same", "VALID", [[0, 0], [0, 0], [1, 2]])
PADS2 = each(0, 1, [1, 0], [0, 1, 2, 0], "SAME", "valid", [[0, 0], [0, 0], [1, 2], [0, 1]])
PADS3 = each(0, 1, [1, 0, 1], [1, 0, 0, 1, 2, 0], "same", [[0, 0], [0, 0], [0, 1], [1, 1], [0, 0]])

check(each(conv1d, up1d), SIGNALS, W1, normal(4), each(1, 2, [3]), PADS1)
check(each(conv2d, up2d), IMAGES, W2, normal(4), each(1, 2, [1, 3]), PADS2)
check(each(conv3d, up3d), VOLUMES, W3, normal(4), each(1, 2, [3, 1, 2]), PADS3)

# Groups, dilations and formats. The inputs have 4 channels at either end.
GROUPED = {"stride": each(1, 2), "padding": 1, "dilation": each(1, 2)}
for name, x, window, formats in (
    (conv1d, normal(2, 4, 4), (2,), each("NCL", "NLC")),
    (conv2d, IMAGES, (3, 2), each("NCHW", "NHWC")),
    (conv3d, VOLUMES, (2, 2, 2), each("NCDHW", "NDHWC")),
):
    for groups, filters in ((2, 6), (4, 4), (4, 8)):
        rest = {"groups": groups, "data_format": formats, **GROUPED}
        check(name, x, normal(filters, 4 // groups, *window), normal(filters), **rest)
        check(f"{name}_transpose", x, normal(4, filters // groups, *window), None, **rest)

for name, x, weight in ((up1d, SIGNALS, W1), (up2d, IMAGES, W2), (up3d, VOLUMES, W3)):
    check(name, x, weight, stride=3, padding=each(0, 1), output_padding=each(1, 2, 3))
check(up1d, SIGNALS, W1, stride=2, output_size=each(14, 15, [16], 17), output_padding=each(0, 1))
check(up2d, IMAGES, W2, stride=2, output_size=each([11, 9], (12, 8), 11, [13, 8], [11]))
check(up3d, VOLUMES, W3, stride=2, output_size=each([9, 11, 9], [8, 12, 8], 9))
check.using(static=False)(up2d, IMAGES, W2, stride=2, output_size=tensor([12, 9]))
check(up2d, IMAGES, W2, stride=[2, 3], output_padding=[1, 2])

for name, weight, sizes in (
    (each(conv1d, up1d), (4, 4, 3), (7,)),
    (each(conv2d, up2d), (4, 4, 3, 2), (5, 4)),
    (each(conv3d, up3d), (4, 4, 2, 3, 2), (2, 3, 3)),
):
    x, w = normal(1, 4, *sizes), normal(*weight)
    check(name, normal(1, 4, *sizes, dtype="float64"), normal(*weight, dtype="float64"))
    check(name, each(normal(0, 4, *sizes), normal(1, 3, *sizes), normal(4, *sizes)), w)
    check(name, x, w, normal(3))
    check(name, x, w, groups=each(0, 3))
    check(name, x, w, padding=each(-1, "full", [1] * 7))
    check(name, x, w, stride=each(0, [1] * 4))
    check(name, x, w, data_format="CN")
check(each(conv2d, up2d), IMAGES, W2, normal(1, 4, 1, 1))
check("conv1d", input=SIGNALS, weight=W1)
check("conv2d", input=IMAGES, weight=W2)
check("conv3d", input=VOLUMES, weight=W3)

MODES = each("zeros", "reflect", "replicate", "circular", "other")
for rank, x, last in ((1, normal(2, 4, 4), "NLC"), (2, IMAGES, "NHWC"), (3, VOLUMES, "NDHWC")):
    plain, transposed = f"nn.Conv{rank}D", f"nn.Conv{rank}DTranspose"
    check(layer(plain, 4, 6, 3, padding=each(1, [1] * rank), padding_mode=MODES), x)
    check(layer(f"nn.Conv{rank}d", 4, 2, 2, 2, 1, 2, 2, bias=BOTH, data_format=last), input=x)
    check(layer(transposed, 4, 6, 3, 2, 1, each(0, 1), bias_attr=each(None, False)), x)
    check(layer(transposed, 4, 6, 2, 2, groups=2, dilation=2, data_format=last), x)
    check(layer(each(plain, transposed), 4, 2, 1, weight_attr=False), x)
    check(layer(plain, 4, 6, 1, groups=3), x)
check(layer("nn.Conv2DTranspose", 4, 2, 2, 2, output_padding=1), IMAGES, [10, 9])


def settings(name):
    made = getattr(nn, name)(4, 6, 3, 2, 1, groups=2)
    names = "_in_channels _out_channels _kernel_size _stride _padding _dilation _groups"
    names += " _padding_mode _data_format _channel_dim output_padding _bias_attr _param_attr"
    return repr(made), [getattr(made, name) for name in names.split()]


KINDS = (f"Conv{rank}D{kind}" for rank in (1, 2, 3) for kind in ("", "Transpose"))
check.using(static=False)(settings, each(*KINDS))
