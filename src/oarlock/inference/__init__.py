"""Running a saved or exported model from a deployment script."""

from oarlock.inference.config import Config
from oarlock.inference.handles import Tensor
from oarlock.inference.kinds import DataType, PlaceType, PrecisionType, get_num_bytes_of_data_type
from oarlock.inference.predictor import Predictor, PredictorPool, create_predictor
from oarlock.inference.versions import get_trt_compile_version, get_trt_runtime_version, get_version

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_trt_compile_version",
    "get_trt_runtime_version",
    "get_version",
]
