"""`DistributedStrategy`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oarlock.foundation.errors import unsupported, wrong_type

_SETTINGS = {
    "find_unused_parameters": False,
    "fuse_all_reduce_ops": True,
    "fuse_grad_size_in_MB": 32,
    "last_comm_group_size_MB": 1.0,
    "sync_batch_norm": False,
}
# Other kinds of training. These can be read, and set to what they are.
_FIXED = {
    **dict.fromkeys(("a_sync", "amp", "asp", "auto", "dgc", "fp16_allreduce", "lamb"), False),
    **dict.fromkeys(("gradient_merge", "heter_ccl_mode", "lars", "localsgd", "pipeline"), False),
    **dict.fromkeys(("qat", "recompute", "semi_auto", "sharding", "tensor_parallel"), False),
    "nccl_comm_num": 1,
    "sync_nccl_allreduce": True,
    "without_graph_optimization": True,
}
_DEGREES = {"dp_degree": -1, "mp_degree": 1, "pp_degree": 1, "sharding_degree": 1, "sep_degree": 1}


class DistributedStrategy:
    """Settings for `fleet`. One that asks for more than data parallelism raises."""

    find_unused_parameters: bool
    fuse_all_reduce_ops: bool
    fuse_grad_size_in_MB: float
    last_comm_group_size_MB: float
    sync_batch_norm: bool
    hybrid_configs: dict[str, int]

    def __init__(self) -> None:
        vars(self).update(_SETTINGS, **_FIXED, hybrid_configs=dict(_DEGREES))

    def __setattr__(self, name: str, value: Any) -> None:
        op = "DistributedStrategy"
        if name == "hybrid_configs":
            if not isinstance(value, Mapping):
                raise wrong_type(op, "a dict for hybrid_configs", type(value).__name__)
            for key, degree in value.items():
                if key != "dp_degree" and not (key.endswith("_degree") and degree == 1):
                    raise unsupported(op, f"{key}={degree!r}, which is not data parallelism,")
            value = _DEGREES | dict(value)
        elif name not in _SETTINGS and (name not in _FIXED or value != _FIXED[name]):
            raise unsupported(op, f"{name}={value!r}")
        vars(self)[name] = value
