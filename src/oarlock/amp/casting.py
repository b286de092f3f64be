"""Blocks in which ops choose their own precision."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager

from oarlock.amp.support import half_dtype, may_take_effect, warn_of_no_effect
from oarlock.core.autocast import Policy, autocasting, current_policy
from oarlock.core.op import Autocast
from oarlock.core.registry import OPS
from oarlock.foundation import settings
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid, wrong_type

_OP = "auto_cast"

# The lists name Paddle's kernels. These are the ones whose ops have other names.
_OPS_BY_KERNEL: dict[str, tuple[str, ...]] = {
    "bce_loss": ("binary_cross_entropy",),
    "depthwise_conv2d": ("conv2d",),
    "elementwise_add": ("add",),
    "elementwise_div": ("divide",),
    "elementwise_max": ("maximum",),
    "elementwise_min": ("minimum",),
    "elementwise_mul": ("multiply",),
    "elementwise_pow": ("pow",),
    "elementwise_sub": ("subtract",),
    "gelu": ("gelu", "gelu_tanh"),
    "hard_sigmoid": ("hardsigmoid",),
    "hard_swish": ("hardswish",),
    "linear_v2": ("linear",),
    "matmul": ("matmul", "linear"),
    "matmul_v2": ("matmul", "linear"),
    "pool2d": ("max_pool2d", "avg_pool2d"),
    "pow": ("pow", "fixed_power"),
    "reduce_mean": ("mean",),
    "reduce_sum": ("sum",),
    "sigmoid_cross_entropy_with_logits": ("logistic_loss",),
    "softmax_with_cross_entropy": ("cross_entropy",),
    "swish": ("silu",),
    **{
        f"{mode}_interp_v2": ("resample",)
        for mode in ("nearest", "linear", "bilinear", "bicubic", "trilinear")
    },
}


@contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """A block or function whose products and convolutions run in `dtype`, on a GPU.

    Sums, norms, softmaxes and losses run in float32. Other ops follow their inputs, except that
    level "OD" runs them in float32, and "O2" without `use_promote` in `dtype`. The white list
    names more ops to run in `dtype`, and the black list more to run in float32.
    """
    level = str(level).upper()
    if level not in ("O0", "OD", "O1", "O2"):
        raise invalid(_OP, "'O0', 'OD', 'O1' or 'O2' for level", repr(level))
    white, black = _names(custom_white_list), _names(custom_black_list)
    if both := white & black:
        raise invalid(_OP, "each op in one list at most", sorted(both))
    policy = None
    low = half_dtype(_OP, dtype if enable else "float16")
    if enable and not may_take_effect():
        warn_of_no_effect(_OP)
    elif enable and level != "O0":
        others = Autocast.FULL if level == "OD" else Autocast.FOLLOW_INPUTS
        if level == "O2" and not use_promote:
            others = Autocast.LOW
        policy = Policy(low, others, _ops_for(white), _ops_for(black), settings.emulates_amp())
    with autocasting(policy):
        yield


def _names(listed: Collection[str] | None) -> set[str]:
    if isinstance(listed, str):
        raise wrong_type(_OP, "a list of op names", repr(listed))
    return set(listed or ())


def _ops_for(kernels: set[str]) -> frozenset[str]:
    names = frozenset(name for kernel in kernels for name in _OPS_BY_KERNEL.get(kernel, [kernel]))
    if unknown := names - OPS.keys():
        warnings.warn(f"{_OP}: no op is called any of {sorted(unknown)}", stacklevel=1)
    return names


def autocast(
    device_type: str | None,
    dtype: DTypeLike = "float16",
    enabled: bool = True,
    cache_enabled: bool = True,
) -> AbstractContextManager[None]:
    """`auto_cast` as PyTorch spells it, for whichever device is in use. No casts are cached."""
    return auto_cast(enabled, dtype=dtype)


def is_autocast_enabled(device_type: str | None = None) -> bool:
    """Whether this code runs in an `auto_cast` that has an effect. It holds for all devices."""
    return current_policy() is not None


def get_autocast_dtype(device_type: str | None = None) -> str:
    """The half-precision dtype of the present `auto_cast`, and "float16" outside one."""
    policy = current_policy()
    return "float16" if policy is None else policy.low.name


get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype
