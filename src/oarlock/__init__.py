"""Oarlock: runs PaddlePaddle 3 dynamic-graph programs, fast, on a CPU."""

import os as _os
import typing as _typing

from oarlock import (
    amp,
    autograd,
    distributed,
    extend,
    fft,
    incubate,
    io,
    linalg,
    metric,
    nn,
    optimizer,
    regularizer,
    signal,
    utils,
)
from oarlock.amp import autocast as autocast
from oarlock.amp import get_autocast_cpu_dtype as get_autocast_cpu_dtype
from oarlock.amp import get_autocast_dtype as get_autocast_dtype
from oarlock.amp import get_autocast_gpu_dtype as get_autocast_gpu_dtype
from oarlock.amp import is_autocast_enabled as is_autocast_enabled
from oarlock.autograd import enable_grad as enable_grad
from oarlock.autograd import grad as grad
from oarlock.autograd import is_grad_enabled as is_grad_enabled
from oarlock.autograd import no_grad as no_grad
from oarlock.autograd import set_grad_enabled as set_grad_enabled
from oarlock.compat import alias as _alias
from oarlock.compat import as_paddle as as_paddle
from oarlock.compat.flags import get_flags as get_flags
from oarlock.compat.flags import set_flags as set_flags
from oarlock.core.tensor import Size as Size
from oarlock.core.tensor import Tensor as Tensor
from oarlock.distributed import DataParallel as DataParallel
from oarlock.foundation import exports as _exports
from oarlock.foundation import release as _release
from oarlock.linalg import cholesky as cholesky
from oarlock.linalg import eigvalsh as eigvalsh
from oarlock.linalg import matrix_transpose as matrix_transpose
from oarlock.linalg.solving import inverse as inverse
from oarlock.nn.functional import adaptive_avg_pool1d as adaptive_avg_pool1d
from oarlock.nn.functional import conv1d as conv1d
from oarlock.nn.functional import conv2d as conv2d
from oarlock.nn.functional import conv3d as conv3d
from oarlock.nn.functional import group_norm as group_norm
from oarlock.nn.functional import layer_norm as layer_norm
from oarlock.nn.initializer.defaults import LazyGuard as LazyGuard
from oarlock.nn.parameter import ParamAttr as ParamAttr
from oarlock.nn.parameter import create_parameter as create_parameter
from oarlock.serialization import async_save as async_save
from oarlock.serialization import clear_async_save_task_queue as clear_async_save_task_queue
from oarlock.serialization import load as load
from oarlock.serialization import save as save
from oarlock.tensor import *

# Programs choose their code paths by `paddle.__version__`. `oarlock info` shows our own release.
__version__ = _release.FOLLOWED_PADDLE

# Names that load on first use, to keep the import quick: "module", or "module:attribute".
_LAZY: dict[str, str] = {
    "Model": "oarlock.hapi:Model",
    "batch": "oarlock.hapi:batch",
    "callbacks": "oarlock.callbacks",
    "flops": "oarlock.hapi:flops",
    "hapi": "oarlock.hapi",
    "summary": "oarlock.hapi:summary",
    "cuda": "oarlock.compat.served.cuda",
    "device": "oarlock.compat.served.device",
    "distribution": "oarlock.distribution",
    "jit": "oarlock.jit",
    "static": "oarlock.static",
    "profiler": "oarlock.profiler",
    "onnx": "oarlock.onnx",
    "inference": "oarlock.inference",
    "version": "oarlock.compat.served.version",
    "vision": "oarlock.vision",
    # e.g. "vision": "oarlock.vision", "Model": "oarlock.hapi:Model"
}

if _typing.TYPE_CHECKING:
    from oarlock import callbacks as callbacks
    from oarlock import inference as inference
    from oarlock import jit as jit
    from oarlock import static as static
    from oarlock.compat.served import cuda as cuda
    from oarlock.compat.served import device as device
    from oarlock.compat.served import version as version
    from oarlock.hapi import Model as Model
    from oarlock.hapi import batch as batch
    from oarlock.hapi import flops as flops
    from oarlock.hapi import summary as summary

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals()) + [name for name in _LAZY if ":" in _LAZY[name]]

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'oarlock' has no attribute {name!r}")
        module, _, attribute = _LAZY[name].partition(":")
        loaded = _alias.load(module)
        globals()[name] = getattr(loaded, attribute) if attribute else loaded
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})

    # Taken out of the environment, so that the program's children are not profiled too.
    if _profile_folder := _os.environ.pop("OARLOCK_PROFILE", None):
        _alias.load("oarlock.profiler.whole_program").profile_until_exit(_profile_folder)
