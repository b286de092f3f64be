"""Which model a predictor runs, and how."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import NoReturn, TypeAlias

from oarlock.backends import devices
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.inference.kinds import PrecisionType
from oarlock.jit.paddle_exports.files import (
    LEGACY_SUFFIX,
    PROGRAM_SUFFIX,
    WEIGHTS_SUFFIX,
    is_program,
)
from oarlock.jit.saving.api import load_files
from oarlock.jit.saving.files import SUFFIX
from oarlock.jit.saving.translated_layer import TranslatedLayer
from oarlock.tensor.arguments import integer

Path: TypeAlias = "str | os.PathLike[str]"


def _refusal(name: str, what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise unsupported(f"Config.{name}", what)

    refuse.__name__, refuse.__doc__ = name, f"Raises: {what} is not supported."
    return refuse


class Config:
    """Takes a program's file and its weights' file, a folder and a prefix, a folder, or a Config.

    The switches that choose among Paddle's engines and passes are remembered. Oarlock has one
    compiler and one set of kernels, whose results meet either choice.
    """

    Precision = PrecisionType
    _gpu: int | None = None

    def __init__(self, first: Path | Config | None = None, second: Path | None = None, /) -> None:
        self._folder = self._program = self._weights = ""
        self._threads: int | None = None
        self._ir_optim = self._onednn = True
        self._glog_disabled = self._new_ir = self._feed_fetch_ops = self._input_names = False
        if isinstance(first, Config) and second is None:
            vars(self).update(vars(first))
        elif first is not None:
            self.set_model(first, second)  # type: ignore[arg-type]

    def set_model(self, first: Path, second: Path | None = None, /) -> None:
        """Name the model, in any of the ways that `Config` takes."""
        self._folder, self._program, self._weights = "", _text(first), ""
        if second is None:
            self._folder, self._program = self._program, ""
        elif os.path.isdir(self._program):
            prefix = os.path.join(self._program, _text(second))
            self._program, self._weights = prefix + PROGRAM_SUFFIX, prefix + WEIGHTS_SUFFIX
        else:
            self._weights = _text(second)

    def set_prog_file(self, path: Path, /) -> None:
        """Name the program's file."""
        self._program = _text(path)

    def set_params_file(self, path: Path, /) -> None:
        """Name the weights' file."""
        self._weights = _text(path)

    def model_dir(self) -> str:
        """The folder, if one was given alone."""
        return self._folder

    def prog_file(self) -> str:
        """The program's file."""
        return self._program

    def params_file(self) -> str:
        """The weights' file."""
        return self._weights

    def summary(self) -> str:
        """The model and the device, as lines of text."""
        model, threads = self._program or self._folder, self.cpu_math_library_num_threads()
        device = self._device_name()
        return f"model: {model}\nweights: {self._weights}\ndevice: {device}\nthreads: {threads}\n"

    def set_cpu_math_library_num_threads(self, count: int, /) -> None:
        """The most threads to use. They are the whole process's, so set this before any work."""
        if not isinstance(count, int) or count < 1:
            raise invalid("set_cpu_math_library_num_threads", "a positive integer", repr(count))
        self._threads = count

    def cpu_math_library_num_threads(self) -> int:
        """The limit that was set, or else the size of the process's pool."""
        return self._threads or thread_count()

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        """Run on a GPU. With none, warn and stay on the CPU, as Paddle's CPU build does.

        The pool of memory grows on demand, whatever its first size.
        """
        if not devices.gpu_count():
            warnings.warn("Config.enable_use_gpu: the predictor runs on the CPU", stacklevel=2)
            return
        if precision_mode is not PrecisionType.Float32:
            raise unsupported("Config.enable_use_gpu", "lowering the precision")
        self._gpu = integer("Config.enable_use_gpu", "device_id", device_id)

    def disable_gpu(self) -> None:
        """Run on the CPU."""
        self._gpu = None

    def use_gpu(self) -> bool:
        """Whether the predictor runs on a GPU."""
        return self._gpu is not None

    def gpu_device_id(self) -> int:
        """The number of the GPU that was chosen, or 0."""
        return self._gpu or 0

    def use_xpu(self) -> bool:
        """False."""
        return False

    tensorrt_engine_enabled = onnxruntime_enabled = use_xpu

    def _device_name(self) -> str:
        return "cpu" if self._gpu is None else f"gpu:{self._gpu}"

    def switch_ir_optim(self, x: bool = True) -> None:
        """Remembered. The model is compiled either way."""
        self._ir_optim = bool(x)

    def ir_optim(self) -> bool:
        """What `switch_ir_optim` was given."""
        return self._ir_optim

    def enable_onednn(self) -> None:
        """Remembered. Oarlock's own kernels run either way."""
        self._onednn = True

    def disable_onednn(self) -> None:
        """Remembered. Oarlock's own kernels run either way."""
        self._onednn = False

    def onednn_enabled(self) -> bool:
        """False after `disable_onednn`."""
        return self._onednn

    def set_onednn_cache_capacity(self, capacity: int = 0) -> None:
        """Has nothing to limit: one compiled program serves all sizes."""

    enable_mkldnn, disable_mkldnn, mkldnn_enabled = enable_onednn, disable_onednn, onednn_enabled
    set_mkldnn_cache_capacity = set_onednn_cache_capacity

    def disable_glog_info(self) -> None:
        """Remembered. Oarlock logs nothing either way."""
        self._glog_disabled = True

    def glog_info_disabled(self) -> bool:
        """True after `disable_glog_info`."""
        return self._glog_disabled

    def enable_new_ir(self, x: bool = True) -> None:
        """Remembered. The program's file decides how it is read."""
        self._new_ir = bool(x)

    def new_ir_enabled(self) -> bool:
        """What `enable_new_ir` was given."""
        return self._new_ir

    def switch_use_feed_fetch_ops(self, x: bool = True) -> None:
        """Remembered. Handles work either way."""
        self._feed_fetch_ops = bool(x)

    def use_feed_fetch_ops_enabled(self) -> bool:
        """What `switch_use_feed_fetch_ops` was given."""
        return self._feed_fetch_ops

    def switch_specify_input_names(self, x: bool = True) -> None:
        """Remembered. Handles go by name either way."""
        self._input_names = bool(x)

    def specify_input_name(self) -> bool:
        """What `switch_specify_input_names` was given."""
        return self._input_names

    def enable_memory_optim(self, x: bool = True) -> None:
        """Accepted. Memory is reused either way."""

    def enable_new_executor(self, x: bool = True) -> None:
        """Accepted. There is one executor."""

    def set_optimization_level(self, opt_level: int = 2) -> None:
        """Accepted. It chooses among Paddle's passes, of which none runs."""

    def delete_pass(self, name: str, /) -> None:
        """Accepted. None of Paddle's passes runs."""

    enable_tensorrt_engine = _refusal("enable_tensorrt_engine", "TensorRT")
    set_trt_dynamic_shape_info = _refusal("set_trt_dynamic_shape_info", "TensorRT")
    enable_tuned_tensorrt_dynamic_shape = _refusal(
        "enable_tuned_tensorrt_dynamic_shape", "TensorRT"
    )
    collect_shape_range_info = _refusal("collect_shape_range_info", "TensorRT")
    enable_xpu = _refusal("enable_xpu", "an XPU")
    enable_ipu = _refusal("enable_ipu", "an IPU")
    enable_custom_device = _refusal("enable_custom_device", "a custom device")
    enable_onnxruntime = _refusal("enable_onnxruntime", "ONNX Runtime")
    enable_openvino_engine = _refusal("enable_openvino_engine", "OpenVINO")
    enable_onednn_bfloat16 = _refusal("enable_onednn_bfloat16", "lowering the precision")
    enable_mkldnn_bfloat16 = _refusal("enable_mkldnn_bfloat16", "lowering the precision")
    enable_onednn_int8 = _refusal("enable_onednn_int8", "quantization")
    enable_mkldnn_int8 = _refusal("enable_mkldnn_int8", "quantization")
    enable_profile = _refusal("enable_profile", "a report of Paddle's ops")
    set_model_buffer = _refusal("set_model_buffer", "a model in memory")

    def _load(self) -> TranslatedLayer:
        program = self._program or _only_program(self._folder)
        return load_files("create_predictor", program, self._weights or None)


def _text(path: Path) -> str:
    if not isinstance(path, str | os.PathLike):
        raise wrong_type("Config", "a path", type(path).__name__)
    return os.fspath(path)


def _only_program(folder: str) -> str:
    if not os.path.isdir(folder):
        needs = "a Config with a model's two files, a folder and a prefix, or a folder"
        raise invalid("create_predictor", needs, repr(folder))
    paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    programs = [
        path
        for path in paths
        if path.endswith(SUFFIX) or (path.endswith(PROGRAM_SUFFIX) and is_program(path))
    ] or [path for path in paths if path.endswith((LEGACY_SUFFIX, "__model__"))]
    if len(programs) != 1:
        raise invalid("create_predictor", f"one program in {folder!r}", programs or "none")
    return programs[0]
