"""Paddle's `FLAGS_` settings."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from oarlock.autograd.anomaly import detect_anomaly, is_detecting
from oarlock.core.mode import current_mode
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.foundation.settings import GPU_FLAGS

__all__ = ["get_flags", "set_flags"]

Value: TypeAlias = bool | int | float | str

# These tune Paddle's allocator, kernels and logs, and change no result. Programs may set them.
_TUNING: dict[str, Value] = {
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_benchmark": False,
    "FLAGS_call_stack_level": 1,
    "FLAGS_cudnn_batchnorm_spatial_persistent": False,
    "FLAGS_eager_delete_scope": True,
    "FLAGS_eager_delete_tensor_gb": 0.0,
    # An embedding's gradient always adds in a fixed order.
    "FLAGS_embedding_deterministic": 0,
    "FLAGS_fraction_of_cpu_memory_to_use": 1.0,
    "FLAGS_fraction_of_gpu_memory_to_use": 0.92,
    "FLAGS_gpu_memory_limit_mb": 0,
    "FLAGS_initial_cpu_memory_in_mb": 500,
    "FLAGS_max_inplace_grad_add": 0,
    "FLAGS_memory_fraction_of_eager_deletion": 1.0,
    "FLAGS_sort_sum_gradient": False,
    "FLAGS_use_mkldnn": False,
    "FLAGS_use_onednn": False,
    "FLAGS_use_pinned_memory": True,
    "FLAGS_use_system_allocator": False,
}
# Another value would change what a program does.
_FIXED: dict[str, Value] = {
    "FLAGS_check_nan_inf_level": 0,
    "FLAGS_enable_pir_api": True,
    "FLAGS_set_to_1d": False,
    "FLAGS_use_stride_kernel": True,
}
_CHECK_NAN_INF = "FLAGS_check_nan_inf"

_values = _TUNING | _FIXED | GPU_FLAGS | {_CHECK_NAN_INF: False}
_detection = contextlib.ExitStack()


def get_flags(flags: str | Sequence[str]) -> dict[str, Value]:
    """The value of each named flag."""
    if not isinstance(flags, str | list | tuple):
        raise wrong_type("get_flags", "a name, or a list of names", type(flags).__name__)
    return {
        name: _value("get_flags", name) for name in ([flags] if isinstance(flags, str) else flags)
    }


def set_flags(flags: Mapping[str, Value]) -> None:
    """Set flags. `FLAGS_check_nan_inf` turns `autograd.detect_anomaly` on for this thread.

    The flags for cuDNN and cuBLAS choose the GPU's kernels. The others that tune Paddle's memory
    and kernels are kept for `get_flags`, and do nothing else.
    """
    if not isinstance(flags, dict):
        raise wrong_type("set_flags", "a dict", type(flags).__name__)
    changes = {name: _converted(name, value) for name, value in flags.items()}
    if changes.get(_CHECK_NAN_INF, _values[_CHECK_NAN_INF]) != _values[_CHECK_NAN_INF]:
        _switch_detection(bool(changes[_CHECK_NAN_INF]))
    _values.update(changes)
    GPU_FLAGS.update({name: _values[name] for name in GPU_FLAGS})  # type: ignore[misc]


def _value(op: str, name: str) -> Value:
    if name not in _values:
        raise invalid(op, f"one of {', '.join(sorted(_values))}", repr(name))
    return _values[name]


def _converted(name: str, value: Value) -> Value:
    kind = type(_value("set_flags", name))
    if not isinstance(value, str if kind is str else int | float):
        raise invalid("set_flags", f"a value of type {kind.__name__} for {name}", repr(value))
    if name in _FIXED and value != _FIXED[name]:
        raise unsupported("set_flags", f"{name}={value!r}")
    return kind(value)


def _switch_detection(is_on: bool) -> None:
    # Interceptors nest, so the end of an enclosing block would undo the switch.
    interceptor = current_mode().interceptor
    if interceptor is not None and (is_on or interceptor.outer is not None or not is_detecting()):
        raise unsupported("set_flags", f"changing {_CHECK_NAN_INF} inside auto_cast or to_static")
    if is_on:
        _detection.enter_context(detect_anomaly())
    else:
        _detection.close()
