"""The default boxes of a feature map, and boxes expressed relative to them. No gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.errors import failed_assertion, invalid, wrong_type
from oarlock.tensor import arange, concat, full, stack
from oarlock.tensor.arguments import as_dtype, shape_of, widened
from oarlock.vision.ops.arguments import constant_like, floating, layout, real, reals

__all__ = ["box_coder", "prior_box"]

_IMAGES = ("images", "channels", "height", "width")


@beside_inputs
def _tiled(
    features: Tensor, steps: Sequence[float], first: Sequence[float], sizes: Sequence[object]
) -> Tensor:
    """[height, width, box, 4]: boxes of `sizes` about each cell's centre. Pairs are (x, y)."""
    like = widened(features[:0].detach())
    height, width = features.shape[2:]
    x, y = (
        arange(cells, dtype=like.dtype) * step + start
        for cells, step, start in zip((width, height), steps, first, strict=True)
    )
    centres = stack([x.expand([height, width]), y[:, None].expand([height, width])], -1)[:, :, None]
    halves = constant_like(like, sizes) / 2
    return concat([centres - halves, centres + halves], -1)


def _with_variances(
    features: Tensor, boxes: Tensor, variance: list[float]
) -> tuple[Tensor, Tensor]:
    boxes = as_dtype(boxes, features._data.dtype)
    return boxes, constant_like(boxes, variance).expand(boxes.shape)


def _require_positive(op: str, what: str, values: list[float]) -> None:
    if not values or min(values) <= 0:
        raise invalid(op, f"positive {what}", values)


@beside_inputs
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Sequence[float] | float,
    max_sizes: Sequence[float] | float | None = None,
    aspect_ratios: Sequence[float] | float = [1.0],
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = [0.0, 0.0],
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """SSD's default boxes, as fractions of `image`, and their variances: [H, W, boxes, 4] each.

    `steps` is the (width, height) of a cell of `input`; zeros work it out from the two sizes.
    """
    op = "prior_box"
    _, _, height, width = floating(op, "features", input, *_IMAGES)
    _, _, image_height, image_width = layout(op, "an image", image, *_IMAGES)
    least = reals(op, "min_sizes", min_sizes)
    most = [] if max_sizes is None else reals(op, "max_sizes", max_sizes)
    if most and (len(most) != len(least) or any(map(float.__le__, most, least))):
        raise invalid(op, f"one of max_sizes above each of {least}", most)
    ratios = [1.0]
    given_ratios = reals(op, "aspect_ratios", aspect_ratios)
    _require_positive(op, "sizes and ratios", least + given_ratios)
    for ratio in given_ratios:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sizes = []
    for position, side in enumerate(least):
        shapes = [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios]
        if most:
            middling = math.sqrt(side * most[position])
            shapes.insert(1 if min_max_aspect_ratios_order else len(shapes), (middling, middling))
        sizes += shapes
    cell = reals(op, "steps", steps, 2)
    if 0 in cell:
        cell = [image_width / width, image_height / height]
    boxes = _tiled(input, cell, [real(op, "offset", offset) * step for step in cell], sizes)
    boxes = boxes / stack([full([], size, boxes.dtype) for size in (image_width, image_height) * 2])
    boxes = boxes.clip(0, 1) if clip else boxes
    return _with_variances(input, boxes, reals(op, "variance", variance, 4))


def anchor_generator(
    input: Tensor,
    anchor_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    variances: Sequence[float],
    stride: Sequence[float] = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Faster R-CNN's anchors, in pixels, and their variances: [H, W, anchors, 4] each."""
    op = "anchor_generator"
    floating(op, "features", input, *_IMAGES)
    sides, ratios = reals(op, "anchor_sizes", anchor_sizes), reals(op, "ratios", aspect_ratios)
    cell = reals(op, "stride", stride, 2)
    for what, values in (("anchor_sizes", sides), ("aspect_ratios", ratios), ("strides", cell)):
        _require_positive(op, what, values)
    sizes = []
    for ratio in ratios:
        width = math.floor(math.sqrt(cell[0] * cell[1] / ratio) + 0.5)
        height = math.floor(width * ratio + 0.5)
        sizes += [(side / cell[0] * width - 1, side / cell[1] * height - 1) for side in sides]
    boxes = _tiled(input, cell, [real(op, "offset", offset) * (step - 1) for step in cell], sizes)
    return _with_variances(input, boxes, reals(op, "variances", variances, 4))


def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float],
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Encode [N, 4] boxes against each of M priors as [N, M, 4] deltas, or decode such deltas.

    With "decode_center_size" and `axis=1`, the priors run along the deltas' first axis.
    """
    op = "box_coder"
    count, _ = floating(op, "priors", prior_box, "priors", 4)
    priors = prior_box.detach()
    if isinstance(prior_box_var, Tensor):
        floating(op, "variances", prior_box_var, count, 4)
        variances = prior_box_var.detach()
    elif not isinstance(prior_box_var, list | tuple):
        raise wrong_type(op, "a Tensor or a list for prior_box_var", type(prior_box_var).__name__)
    elif len(prior_box_var) != 4:
        raise failed_assertion(op, "4 numbers for prior_box_var", prior_box_var)
    else:
        variances = constant_like(priors, [reals(op, "prior_box_var", prior_box_var)])
    shape_of(op, target_box)
    targets, offset = target_box.detach(), 0 if box_normalized else 1
    sizes = priors[:, 2:] - priors[:, :2] + offset
    centres = priors[:, :2] + sizes / 2

    if code_type == "encode_center_size":
        floating(op, "boxes to encode", targets, "boxes", 4)
        low, high = targets[:, None, :2], targets[:, None, 2:]
        shifts, growths = ((low + high) / 2 - centres) / sizes, (high - low + offset) / sizes
        return concat([shifts, growths.abs().log()], -1) / variances
    if code_type != "decode_center_size":
        raise invalid(op, "code_type 'encode_center_size' or 'decode_center_size'", repr(code_type))
    if axis not in (0, 1):
        raise invalid(op, "axis 0 or 1", axis)
    floating(op, "deltas", targets, *((count, "boxes") if axis else ("boxes", count)), 4)
    sizes, centres, variances = (part.unsqueeze(axis) for part in (sizes, centres, variances))
    deltas = targets * variances
    centres, sizes = centres + deltas[..., :2] * sizes, sizes * deltas[..., 2:].exp()
    return concat([centres - sizes / 2, centres + sizes / 2 - offset], -1)
