"""The real cuDNN front end, planning for an H100 that is only described, with NumPy to execute.

The real library validates every graph. If cuBLASLt is installed, without which its heuristics end
the process, they choose real engines for convolutions. Any other valid graph gets imaginary ones.
"""

import ctypes
import functools
import json
import math

import ml_dtypes
import numpy as np

from tests.gpu.simulator import memory, streams
from tests.gpu.simulator.building import SimulatorError
from tests.gpu.simulator.cudnn_nodes import NODES

# A test may name node types, such as "CONV_FPROP", whose graphs are to have no engine.
without_engine = set()
# The node types and the plan's name, for each graph that has been executed or recorded.
executed = []
has_real_engines = False

_H100 = {
    "deviceName": "NVIDIA H100 80GB HBM3",
    "deviceVer": 900,
    "driverVer": 13000,
    "cudaDeviceId": 0,
    "pciDeviceId": 0x2330,
    "isTccDriver": 0,
    "supportCoopLaunch": 1,
    "multiProcessorCount": 132,
    "warpSize": 32,
    "regsPerBlock": 65536,
    "maxRegistersPerSM": 65536,
    "maxCtasPerSM": 32,
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "maxGridSize": [2**31 - 1, 65535, 65535],
    "maxBlockSize": [1024, 1024, 64],
    "maxSharedMemoryPerBlock": 49152,
    "maxSharedMemoryPerBlockOptin": 232448,
    "reservedSharedMemoryPerBlock": 1024,
    "totalGlobalMem": 81559 * 2**20,
    "l2CacheSize": 50 * 2**20,
    "smClockRateKHz": 1980000,
    "memClockRateKHz": 2619000,
    "memoryBusWidth": 5120,
}
_DTYPES = {
    "HALF": np.dtype(np.float16),
    "BFLOAT16": np.dtype(ml_dtypes.bfloat16),
    "FLOAT": np.dtype(np.float32),
    "DOUBLE": np.dtype(np.float64),
}
# Other graphs need engines that are compiled at run time, and so the driver.
_PRECOMPILED = ({"CONV_FPROP"}, {"CONV_DGRAD"}, {"CONV_WGRAD"})
_IMAGINARY_PLANS, _IMAGINARY_WORKSPACE = 3, 1000


def to_tf32(x):
    bits = np.ascontiguousarray(x, np.float32).view(np.uint32)
    return np.where(np.isfinite(x), ((bits + 0x1000) & 0xFFFFE000).view(np.float32), x)


def _unless_imaginary(answer):
    """A method of the real graph, which gives `answer(...)` for imaginary engines."""

    def method(self, *arguments):
        if self.is_imaginary:
            return answer(self, *arguments)
        return getattr(super(_Simulated, self), answer.__name__)(*arguments)

    return method


class _Simulated:
    """Goes before `cudnn.pygraph` among a class's bases."""

    is_imaginary = False
    may_use_tf32 = True
    built = None

    def __init__(self, *, handle, **options):
        import cudnn

        assert isinstance(handle, cudnn.Handle)
        super().__init__(device_property=_properties(), sm_version=90, **options)

    def create_execution_plans(self, modes):
        import cudnn

        streams.refuse_in_capture_of(streams.current())
        kinds = {node.node_type.name for node in self.nodes}
        if kinds & without_engine:
            raise cudnn.cudnnGraphNotSupportedError("the test took its engines away")
        if has_real_engines and (kinds in _PRECOMPILED or _finds_driver()):
            super().create_execution_plans(modes)
            super().check_support()
        else:
            self._lower_backend_graph()
        self.is_imaginary = not (has_real_engines and kinds in _PRECOMPILED)

    def deselect_numeric_notes(self, notes):
        self.may_use_tf32 &= all(note.name != "TENSOR_CORE" for note in notes)
        return self if self.is_imaginary else super().deselect_numeric_notes(notes)

    def build_plan_at_index(self, index):
        if not self.is_imaginary:
            super().build_plan_at_index(index)
        self.built = index

    @_unless_imaginary
    def get_execution_plan_count(self):
        return _IMAGINARY_PLANS

    @_unless_imaginary
    def get_plan_name_at_index(self, index):
        return f"eng{index}_imaginary"

    @_unless_imaginary
    def get_behavior_notes_for_plan_at_index(self, index):
        return []

    @_unless_imaginary
    def get_workspace_size_plan_at_index(self, index):
        return _IMAGINARY_WORKSPACE

    def execute(self, pack, workspace, handle):
        # The front end's own checks of what is bound.
        self._normalize(self._uid_to_data(pack), workspace)
        views = {uid: _view(self.find_tensor(uid), address) for uid, address in pack.items()}
        size = self.get_workspace_size_plan_at_index(self.built)
        kinds = tuple(node.node_type.name for node in self.nodes)
        executed.append((kinds, self.get_plan_name_at_index(self.built)))

        def work():
            if size:
                memory.require_allocated(workspace, size)
                ctypes.memset(workspace, memory.POISON, size)
            self.evaluate(views)

        streams.enqueue(handle.stream, work)

    def evaluate(self, views):
        values = {}

        def value_of(tensor):
            if tensor.uid in values:
                return values[tensor.uid]
            x = _read(views[tensor.uid], tensor)
            rounds = self.may_use_tf32 and x.dtype == np.float32 and kind.startswith("CONV")
            return (to_tf32(x) if rounds else x).astype(np.float64)

        for node in self.nodes:
            kind = node.node_type.name
            outputs = {port: tensor for port, tensor in node.outputs.items() if tensor is not None}
            shapes = {port: tuple(tensor.dim) for port, tensor in outputs.items()}
            inputs = {port: value_of(tensor) for port, tensor in node.inputs.items()}
            with np.errstate(all="ignore"):
                results = NODES[kind](shapes, **inputs, **node.params)
                for port, tensor in outputs.items():
                    result = values[tensor.uid] = results[port]
                    if result.shape != shapes[port]:
                        raise SimulatorError(f"{kind} gives {result.shape}, not {shapes[port]}")
                    if kind == "GENSTATS":  # Nothing promises that an engine clears its sums.
                        result = result + views[tensor.uid]
                    if not tensor.is_virtual:
                        _write(views[tensor.uid], tensor, result)


def _view(tensor, address):
    dtype = _DTYPES.get(tensor.data_type.name)
    if tensor.is_pass_by_value:
        return np.frombuffer(ctypes.string_at(address, dtype.itemsize), dtype).reshape(tensor.dim)
    if address % 16:
        raise SimulatorError(f"cuDNN was promised that {tensor.name} is aligned to 16 bytes")
    if tensor.data_type.name == "BOOLEAN":
        return memory.view(address, [-(-math.prod(tensor.dim) // 8)], [1], np.uint8)
    return memory.view(address, tensor.dim, [n * dtype.itemsize for n in tensor.stride], dtype)


def _laid_out(bits, tensor):
    """Booleans are bits, lowest first."""
    return np.ndarray(tensor.dim, bool, bits, 0, tensor.stride)


def _read(view, tensor):
    if tensor.data_type.name == "BOOLEAN":
        return _laid_out(np.unpackbits(_checked(view, tensor), bitorder="little"), tensor)
    return _checked(view, tensor)


def _write(view, tensor, values):
    if tensor.data_type.name == "BOOLEAN":
        bits = np.zeros(view.size * 8, bool)
        _laid_out(bits, tensor)[...] = values
        values = np.packbits(bits, bitorder="little")
    _checked(view, tensor)[...] = values


def _checked(view, tensor):
    if not tensor.is_pass_by_value:
        low, high = np.lib.array_utils.byte_bounds(view)
        memory.require_allocated(low, high - low)
    return view


@functools.cache
def _finds_driver():
    """With the CUDA toolkit's stub of it, cuDNN says which graphs it would compile."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@functools.cache
def _properties():
    import cudnn

    return cudnn.create_device_properties(json.dumps(_H100))


def install(finds_cublas_lt):
    global has_real_engines
    import cudnn
    from cudnn import _device
    from cudnn.frost import device

    has_real_engines = finds_cublas_lt
    # What these answer when there is no driver, without the package that asks it.
    _device._driver = device._driver = lambda: None
    cudnn.create_handle = lambda: cudnn.Handle(None, 0, 0)
    cudnn.pygraph = type("pygraph", (_Simulated, cudnn.pygraph), {})
