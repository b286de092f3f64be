"""What programs use of Paddle's C++ library, `paddle.base.core`."""

from __future__ import annotations

from types import SimpleNamespace

from oarlock import tensor
from oarlock.backends import devices as _backends
from oarlock.core.tensor import Tensor
from oarlock.foundation.left_out import STATIC_GRAPHS
from oarlock.tensor import devices, residence, runtime
from oarlock.tensor.devices import *
from oarlock.tensor.runtime import *

__all__ = ["DataType", "Place", "Scope", "VarDesc", "eager", "get_cuda_device_count"]
__all__ += devices.__all__
__all__ += runtime.__all__

Place = devices.Place
Scope = STATIC_GRAPHS.stand_in("paddle.base.core.Scope")
eager = SimpleNamespace(Tensor=Tensor)

# Both of Paddle's enumerations of dtypes hold the public ones here, so comparisons work.
_DTYPES = {each.name: each for each in vars(tensor).values() if isinstance(each, tensor.dtype)}
DataType = SimpleNamespace(**_DTYPES)
VarDesc = SimpleNamespace(
    VarType=SimpleNamespace(
        DENSE_TENSOR=residence.VarType.DENSE_TENSOR,
        **{name.replace("BFLOAT", "BF").replace("FLOAT", "FP"): d for name, d in _DTYPES.items()},
    )
)


def get_cuda_device_count() -> int:
    """The number of GPUs that can be used."""
    return _backends.gpu_count()
