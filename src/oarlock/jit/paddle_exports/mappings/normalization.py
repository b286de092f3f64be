"""Normalisation and dropout."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.jit.paddle_exports.mappings.table import as_number, is_channels_last, maps, require
from oarlock.nn import functional as F


@maps("batch_norm", "batch_norm_", "sync_batch_norm_")
def _batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    *,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> Tensor:
    """By the batch's own statistics, it updates `mean` and `variance` in place."""
    training = not (use_global_stats or (is_test and not trainable_statistics))
    layout = "NHWC" if is_channels_last("batch_norm", data_format) else "NCHW"
    return F.batch_norm(x, mean, variance, weight, bias, training, momentum, epsilon, layout)


@maps("layer_norm")
def _layer_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *, epsilon: float, begin_norm_axis: int
) -> Tensor:
    return F.layer_norm(x, x.shape[begin_norm_axis:], weight, bias, epsilon)


@maps("group_norm")
def _group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    *,
    epsilon: float,
    groups: int,
    data_format: str,
) -> Tensor:
    layout = "NHWC" if is_channels_last("group_norm", data_format) else "NCHW"
    return F.group_norm(x, groups, epsilon=epsilon, weight=weight, bias=bias, data_format=layout)


@maps("instance_norm")
def _instance_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, *, epsilon: float
) -> Tensor:
    return F.instance_norm(x, weight=weight, bias=bias, eps=epsilon)


@maps("dropout")
def _dropout(
    x: Tensor,
    seed_tensor: Tensor | None,
    p: Tensor,
    *,
    is_test: bool,
    mode: str,
    seed: int,
    fix_seed: bool,
) -> Tensor:
    require("dropout", "mode", mode, "upscale_in_train", "downgrade_in_infer")
    if not is_test:
        require("dropout", "a seed of its own", fix_seed or seed_tensor is not None, False)
    ours = "downscale_in_infer" if mode == "downgrade_in_infer" else mode
    return F.dropout(x, as_number(p), training=not is_test, mode=ours)
