"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import functools
from typing import Any

from oarlock import tensor as T
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.jit.paddle_exports.mappings.creation import in_dtype
from oarlock.jit.paddle_exports.mappings.table import (
    as_number,
    is_channels_last,
    map_plainly,
    maps,
    require,
)
from oarlock.nn import functional as F

map_plainly(
    T,
    1,
    """abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh digamma erf erfinv exp expm1
    floor isfinite isinf isnan lgamma log log10 log1p log2 logical_not reciprocal rsqrt sign sin
    sinh sqrt square tan tanh trunc""",
)
map_plainly(
    T,
    2,
    """add atan2 bitwise_and bitwise_or bitwise_xor divide equal equal_all floor_divide fmax fmin
    greater_equal greater_than less_equal less_than logical_and logical_or logical_xor maximum
    minimum multiply not_equal remainder subtract""",
)
map_plainly(T, 3, "lerp masked_fill where")
map_plainly(F, 1, "hardswish relu relu6 sigmoid silu softsign swish")

maps("add_n")(lambda terms: functools.reduce(T.add, terms))
maps("assign")(lambda x: x)
maps("assign_out_", writes=1)(lambda x, _: x)
maps("cast")(lambda x, *, dtype: x.astype(dtype))
maps("celu")(lambda x, *, alpha: F.celu(x, alpha))
maps("elementwise_pow")(lambda x, y: T.pow(x, y))
maps("elu")(lambda x, *, alpha: F.elu(x, alpha))
maps("gelu")(lambda x, *, approximate: F.gelu(x, approximate))
maps("hardshrink")(lambda x, *, threshold: F.hardshrink(x, threshold))
maps("hardsigmoid")(lambda x, *, slope, offset: F.hardsigmoid(x, slope, offset))
maps("hardtanh")(lambda x, *, t_min, t_max: F.hardtanh(x, t_min, t_max))
maps("increment")(lambda x, *, value: x + in_dtype(value, x.dtype))
maps("leaky_relu")(lambda x, *, negative_slope: F.leaky_relu(x, negative_slope))
maps("log_softmax")(lambda x, *, axis: F.log_softmax(x, axis))
maps("logit")(lambda x, *, eps: T.logit(x, eps or None))
maps("logsigmoid")(lambda x: F.log_sigmoid(x))
maps("maxout")(lambda x, *, groups, axis: F.maxout(x, groups, axis))
maps("round")(lambda x, *, decimals=0: T.round(x, decimals))
maps("selu")(lambda x, *, scale, alpha: F.selu(x, scale, alpha))
maps("share_data", "share_data_")(lambda x: x.detach())
maps("softmax")(lambda x, *, axis: F.softmax(x, axis))
maps("softplus")(lambda x, *, beta, threshold: F.softplus(x, beta, threshold))
maps("softshrink")(lambda x, *, threshold: F.softshrink(x, threshold))
maps("stanh")(lambda x, *, scale_a, scale_b: T.stanh(x, scale_a, scale_b))
maps("tanh_shrink")(lambda x: F.tanhshrink(x))
maps("thresholded_relu")(lambda x, *, threshold, value: F.thresholded_relu(x, threshold, value))


@maps("scale")
def _scale(x: Tensor, scale: Tensor, *, bias: float, bias_after_scale: bool) -> Tensor:
    """Spelled as arithmetic, which a trace can follow on sizes, and without idle steps."""
    factor, offset = in_dtype(as_number(scale), x.dtype), in_dtype(bias, x.dtype)
    if isinstance(factor, Tensor):
        factor = factor.detach().astype(x.dtype).reshape([])
    if offset and not bias_after_scale:
        x = x + offset
    if isinstance(factor, Tensor) or factor != 1:
        x = x * factor
    return x + offset if offset and bias_after_scale else x


@maps("pow")
def _pow(x: Tensor, *, y: float) -> Tensor:
    if x._data.dtype in dtypes.INTEGER:
        require("pow of integers", "y", y, int(y))
    return T.pow(x, in_dtype(y, x.dtype))


@maps("clip")
def _clip(x: Tensor, least: Tensor, most: Tensor) -> Tensor:
    return T.clip(x, in_dtype(as_number(least), x.dtype), in_dtype(as_number(most), x.dtype))


@maps("isclose")
def _isclose(x: Tensor, y: Tensor, rtol: Tensor, atol: Tensor, *, equal_nan: bool) -> Tensor:
    return T.isclose(x, y, as_number(rtol), as_number(atol), equal_nan)


@maps("mish")
def _mish(x: Tensor, *, lambda_: float) -> Tensor:
    require("mish", "lambda", lambda_, 20)
    return F.mish(x)


@maps("prelu")
def _prelu(x: Tensor, slopes: Any, *, data_format: str, mode: str) -> Tensor:
    require("prelu", "mode", mode, "all", "channel")
    return F.prelu(x, slopes, "NHWC" if is_channels_last("prelu", data_format) else "NCHW")
