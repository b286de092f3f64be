"""`paddle._legacy_C_ops`, where attributes follow the tensors as names and values in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid
from oarlock.vision.ops import raw

__all__ = [
    "anchor_generator",
    "argsort",
    "box_coder",
    "distribute_fpn_proposals",
    "generate_proposals_v2",
    "matrix_nms",
    "multiclass_nms3",
    "prior_box",
]


def _with_named_attributes(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def legacy(*arguments: Any) -> Any:
        is_name = [isinstance(argument, str) for argument in arguments]
        first = is_name.index(True) if any(is_name) else len(arguments)
        names, values = arguments[first::2], arguments[first + 1 :: 2]
        if len(names) != len(values) or not all(is_name[first::2]):
            raise invalid(name, "attributes as names and values in turn", arguments[first:])
        return function(*arguments[:first], **dict(zip(names, values, strict=True)))

    legacy.__name__ = legacy.__qualname__ = name
    legacy.__doc__ = f"The raw operator {name}, whose attributes are names and values in turn."
    return legacy


def _distribute(
    fpn_rois: Tensor, rois_num: Tensor | None, levels: int, counted: int, **attributes: Any
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    boxes, counts, restoring = raw.distribute_fpn_proposals(fpn_rois, rois_num, **attributes)
    if not levels == counted == len(boxes):
        raise invalid("distribute_fpn_proposals", f"{len(boxes)} outputs", [levels, counted])
    return boxes, restoring, counts


anchor_generator = _with_named_attributes("anchor_generator", raw.anchor_generator)
argsort = _with_named_attributes("argsort", raw.argsort)
box_coder = _with_named_attributes("box_coder", raw.box_coder)
matrix_nms = _with_named_attributes("matrix_nms", raw.matrix_nms)
multiclass_nms3 = _with_named_attributes("multiclass_nms3", raw.multiclass_nms3)
prior_box = _with_named_attributes("prior_box", raw.prior_box)
distribute_fpn_proposals = _with_named_attributes("distribute_fpn_proposals", _distribute)
generate_proposals_v2 = _with_named_attributes("generate_proposals_v2", raw.generate_proposals)
