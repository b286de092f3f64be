"""What `paddle.framework`, `paddle.base` and `common_ops_import` add to `paddle`'s own names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from oarlock import static
from oarlock.autograd import no_grad as no_grad_
from oarlock.compat.served.device.choosing import device_guard as _device_guard
from oarlock.foundation import dtypes as _dtypes
from oarlock.foundation import left_out as _left_out
from oarlock.foundation import structures as _structures
from oarlock.nn.parameter import ParamAttr, Parameter
from oarlock.static import Variable, cpu_places, device_guard, name_scope
from oarlock.tensor import devices as _devices
from oarlock.tensor import runtime as _runtime
from oarlock.utils import require_version

# What programs take with `from paddle.common_ops_import import *`.
__all__ = [
    "LayerHelper",
    "ParamAttr",
    "Variable",
    "check_dtype",
    "check_type",
    "check_variable_and_dtype",
    "convert_dtype",
    "convert_np_dtype_to_dtype_",
    "default_main_program",
    "device_guard",
    "in_dygraph_mode",
]

EagerParamBase = Parameter
in_dygraph_mode = in_dynamic_or_pir_mode = _runtime.in_dynamic_mode
enable_dygraph = _runtime.disable_static
convert_np_dtype_to_dtype_ = _dtypes.public_dtype

Executor, Program, Scope = static.Executor, static.Program, static.Scope
default_main_program = static.default_main_program
default_startup_program = static.default_startup_program
program_guard = static.program_guard
_manual_program_seed = _left_out.STATIC_GRAPHS.stand_in("paddle.framework._manual_program_seed")
Block = _left_out.STATIC_GRAPHS.stand_in("paddle.base.framework.Block")


class LayerHelper:
    """Adds ops to a static graph. Programs make one in either mode, and may ask it for a dtype."""

    def __init__(self, layer_type: str, **kwargs: Any) -> None:
        self.layer_type, self.kwargs = layer_type, kwargs

    def input_dtype(self, input_param_name: str = "input") -> _dtypes.DType:
        """The dtype of the tensor, or of the first of the tensors, that it was given by name."""
        given: Variable = _structures.flatten(self.kwargs[input_param_name])[0]
        return given.dtype

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"LayerHelper has no attribute {name!r}")
        return _left_out.STATIC_GRAPHS.stand_in(f"LayerHelper.{name}")


def in_pir_mode() -> bool:
    """Whether a static-graph program is being built: never."""
    return False


def use_pir_api() -> bool:
    """True, as in Paddle 3, where programs ask it to tell the release from Paddle 2."""
    return True


def _current_expected_place() -> _devices.Place:
    return _devices.place_of(_devices.resolved("place", None))


@contextmanager
def guard(place: _devices.Device = None) -> Iterator[None]:
    """Run a block in dynamic-graph mode, as all code runs, with new tensors at `place`."""
    with _device_guard(place):
        yield


def _no_check_dy2st_diff() -> nullcontext[None]:
    """Suspends a debugging mode of Paddle's `to_static`, which has no counterpart here."""
    return nullcontext()


def convert_dtype(dtype: _dtypes.DTypeLike) -> str:
    """NumPy's name for a dtype. As in Paddle, bfloat16's is `"uint16"`."""
    return _dtypes.numpy_dtype(dtype, "convert_dtype").name.replace("bfloat16", "uint16")


def check_type(
    input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = ""
) -> None:
    """A check for static-graph programs. As in Paddle's dynamic mode, everything passes."""


def check_dtype(
    input_dtype: Any, input_name: str, expected_dtype: Any, op_name: str, extra_message: str = ""
) -> None:
    """A check for static-graph programs. As in Paddle's dynamic mode, everything passes."""


def check_variable_and_dtype(
    input: Any, input_name: str, expected_dtype: Any, op_name: str, extra_message: str = ""
) -> None:
    """A check for static-graph programs. As in Paddle's dynamic mode, everything passes."""
