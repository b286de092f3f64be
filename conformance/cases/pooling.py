"""Pooling of every kind and rank, and unpooling."""

from conformance.language import check, each, integers, layer, normal, tensor, uniform
from conformance.subject import F, nn

BOTH = each(False, True)
SIGNALS, IMAGES, VOLUMES = normal(2, 3, 8), normal(2, 3, 6, 5), normal(2, 2, 5, 6, 5)
INPUTS = {1: SIGNALS, 2: IMAGES, 3: VOLUMES}
LAST = {1: "NLC", 2: "NHWC", 3: "NDHWC"}

for rank, x in INPUTS.items():
    largest, mean = f"nn.functional.max_pool{rank}d", f"nn.functional.avg_pool{rank}d"
    # No window lies wholly in the padding: there Paddle gives NaN, or corrupts its memory.
    strides = each(1, [2] * rank)
    check(each(largest, mean), x, 3, ceil_mode=BOTH)
    check(largest, x, 3, strides, each(0, 1), return_mask=BOTH, ceil_mode=BOTH)
    check(mean, x, 3, strides, each(0, 1), exclusive=BOTH, ceil_mode=BOTH)
    nested = [[0, 0], [0, 0], *[[1, 0]] * rank]
    paddings = each("same", "VALID", [1, 0, 1][:rank], [0, 1] * rank, nested, "other", [1] * 7)
    check(each(largest, mean), x, [3, 2, 3][:rank], 2, paddings)
    check(each(largest, mean), x, each(0, [2] * 4))
    check(each(largest, mean), x, 2, padding="valid", ceil_mode=True)
    sizes = [4] * rank
    check(each(largest, mean), each(normal(0, 2, *sizes), normal(2, *sizes)), 2)
    check(each(largest, mean), normal(1, 2, *sizes, dtype="float64"), each(3, 5))
    check(largest, integers(2, 2, *sizes, high=2, dtype="float32"), 3, 1, 1, return_mask=BOTH)

    outputs = each(1, 3, 7, [2, 4, 3][:rank])
    check(f"nn.functional.adaptive_avg_pool{rank}d", x, outputs)
    check(f"nn.functional.adaptive_max_pool{rank}d", x, outputs, BOTH)
    check(f"nn.functional.adaptive_max_pool{rank}d", input=x, output_size=2, return_indices=True)
    check(layer(each(f"nn.MaxPool{rank}D", f"nn.AvgPool{rank}D"), 3, 2, 1, BOTH, BOTH), x)
    check(layer(each(f"nn.AdaptiveAvgPool{rank}D", f"nn.AdaptiveMaxPool{rank}d"), 2), x)
    check(layer(f"nn.AdaptiveMaxPool{rank}D", 3, return_indices=True), x)
    if rank > 1:
        check(each(largest, mean), x, 2, 2, each(0, 1), data_format=each(LAST[rank], "NCL"))
        check(mean, x, 2, 2, each(0, 1), divisor_override=3)
        kept = [None, 2, None][:rank]
        check(f"nn.functional.adaptive_avg_pool{rank}d", x, each(2, kept), LAST[rank])
        check(f"nn.functional.adaptive_max_pool{rank}d", x, kept, True)
check("adaptive_avg_pool1d", input=SIGNALS, output_size=3)

for rank, x in ((1, uniform(2, 3, 8)), (2, uniform(2, 3, 6, 5))):
    lp = f"nn.functional.lp_pool{rank}d"
    check(lp, x, each(1, 2, 3.5, 0.5, float("inf")), 3, 2, each(0, 1), ceil_mode=BOTH)
    check(lp, x, 2, 2, padding=each(0, "same"), data_format=LAST[rank])
    check(lp, INPUTS[rank], each(1, 2), 3, 2, True)
    check(layer(f"nn.LPPool{rank}D", 2, 3, each(None, 2), each(1, True)), x)
check("nn.functional.lp_pool2d", IMAGES, 0, 2)

for rank, x in ((2, normal(2, 2, 9, 7)), (3, normal(1, 2, 7, 9, 8))):
    fractional = f"nn.functional.fractional_max_pool{rank}d"
    outputs, places = each(2, 5, [3, 4, 6][:rank]), each(0.05, 0.3, 0.5, 0.99)
    check(fractional, x, outputs, each(None, 2), places, True)
    check(fractional, x, [None, 3, None][:rank], random_u=each(0.4, 0, 1.5))
    check(fractional, x, each(1, 7, 10), each(None, 3), 0.6)
    check(fractional, integers(1, 2, *[6] * rank, high=2, dtype="float32"), 4, 2, 0.6, True)
    check(layer(f"nn.FractionalMaxPool{rank}D", 3, each(None, 3), 0.7, BOTH), x)


def unpooled(x, size, padding, output_size):
    rank = x.ndim - 2
    pooled, mask = getattr(F, f"max_pool{rank}d")(x, size, padding=padding, return_mask=True)
    function = getattr(F, f"max_unpool{rank}d")
    return function(pooled, mask, size, padding=padding, output_size=output_size)


check(
    unpooled, each(normal(2, 2, 6), normal(2, 2, 4, 6), normal(1, 2, 4, 2, 4)), 2, each(0, 1), None
)
check(unpooled, normal(2, 2, 7), 3, 0, each([2, 2, 7], (2, 2, 8), [2, 2, 9]))
check(unpooled, normal(1, 2, 5, 7), 2, 0, each([5, 7], [1, 2, 5, 7], [6, 7], [5]))
check(unpooled, normal(1, 2, 3, 5, 4), 2, 0, [3, 5, 4])
PLACES = tensor([[[1, 2]]], dtype="int32")
check(layer("nn.MaxUnPool1D", 2, data_format=each("NCL", "NLC")), normal(1, 1, 2), PLACES)
check(layer("nn.MaxUnpool2d", 2), normal(1, 1, 1, 2), tensor([[[[5, 2]]]]), each(None, [3, 4]))
check(layer("nn.MaxUnPool3D", 2), normal(1, 1, 1, 1, 1), tensor([[[[[6]]]]], dtype="int32"))


def described(name, *arguments):
    return repr(getattr(nn, name)(*arguments))


KINDS = ["MaxPool", "AvgPool", "AdaptiveAvgPool", "AdaptiveMaxPool", "MaxUnPool"]
eager = check.using(static=False)
eager(described, each(*(f"{kind}{rank}D" for kind in KINDS for rank in INPUTS)), 2)
eager(described, each("LPPool1D", "LPPool2D", "FractionalMaxPool2D"), 2, 3)
