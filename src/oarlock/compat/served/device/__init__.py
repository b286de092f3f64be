"""Choosing a device, and asking what there is."""

import sys as _sys
import types as _types
import typing as _typing

from oarlock.compat.served.device import cuda
from oarlock.compat.served.device.choosing import *
from oarlock.compat.served.device.gpus import *
from oarlock.compat.served.device.streams import *
from oarlock.foundation import exports as _exports
from oarlock.tensor.constructors import BFloat16Tensor as BFloat16Tensor
from oarlock.tensor.constructors import BoolTensor as BoolTensor
from oarlock.tensor.constructors import ByteTensor as ByteTensor
from oarlock.tensor.constructors import CharTensor as CharTensor
from oarlock.tensor.constructors import DoubleTensor as DoubleTensor
from oarlock.tensor.constructors import FloatTensor as FloatTensor
from oarlock.tensor.constructors import HalfTensor as HalfTensor
from oarlock.tensor.constructors import IntTensor as IntTensor
from oarlock.tensor.constructors import LongTensor as LongTensor
from oarlock.tensor.constructors import ShortTensor as ShortTensor
from oarlock.tensor.devices import *
from oarlock.tensor.residence import Device as Device
from oarlock.tensor.runtime import *


class _CallableModule(_types.ModuleType):
    """`paddle.device("cpu")` names a device, as in PyTorch."""

    def __call__(self, type: str, index: int | None = None) -> Device:
        return Device(type, index)


_sys.modules[__name__].__class__ = _CallableModule

if not _typing.TYPE_CHECKING:
    __all__ = _exports.public_names(globals())
