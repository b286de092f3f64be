"""What dynamic-graph programs use of Paddle's static-graph package. The rest imports and raises."""

from oarlock.core.tensor import Tensor as _Tensor
from oarlock.foundation.left_out import STATIC_GRAPHS as _STATIC_GRAPHS
from oarlock.jit.input_spec import InputSpec
from oarlock.nn.parameter import create_parameter
from oarlock.static import amp, nn
from oarlock.static.scopes import cpu_places, device_guard, name_scope

__all__ = [
    "InputSpec",
    "Variable",
    "amp",
    "cpu_places",
    "create_parameter",
    "device_guard",
    "name_scope",
    "nn",
]

# In Paddle's dynamic mode, every tensor is an instance of it.
Variable = _Tensor

_LEFT_OUT = """
    BuildStrategy CompiledProgram Executor ExponentialMovingAverage IpuCompiledProgram IpuStrategy
    Operator Print Program Scope WeightNormParamAttr accuracy append_backward auc create_global_var
    ctr_metric_bundle cuda_places data default_main_program default_startup_program
    deserialize_persistables deserialize_program global_scope gradients ipu_shard_guard load
    load_from_file load_inference_model load_program_state load_vars normalize_program
    program_guard py_func save save_inference_model save_to_file save_vars scope_guard
    serialize_persistables serialize_program set_ipu_shard set_program_state xpu_places
"""

__getattr__ = _STATIC_GRAPHS.lookup("static", _LEFT_OUT)
