"""The ways to run each workload. The first is the one that the others are compared with."""

import json
import sys
from typing import NamedTuple

from benchmarks import problems

PARTS = {
    "bottleneck": "Bottleneck, forward and backward",
    "convolutions": "ResNet-50's convolutions",
    "ten_ops": "Ten elementwise ops on 16M elements",
    "conversion": "Converting ResNet-50",
    "small_add": f"{problems.CHAIN_LENGTH} of x + x on 4x4",
    "scalar_chain": f"{problems.CHAIN_LENGTH} scalar multiplies and backward",
    "mlp_adam": "Adam step of a 784-256-10 MLP",
    "import": "Import",
}
# These take milliseconds. Many short turns let every framework meet the same state of the machine.
SHORT = ("small_add", "scalar_chain", "mlp_adam")
# Cores can differ in speed, so workloads of one thread all get the same one.
SERIAL = ("small_add", "scalar_chain")

STATIC, EAGER, PEAK = "Oarlock, to_static", "Oarlock, eager", "FMA peak"
TORCH, COMPILED_TORCH = "PyTorch", "torch.compile"
# As `--peers` names them.
PEERS = {
    "torch": TORCH,
    "compile": COMPILED_TORCH,
    "torchscript": "TorchScript, frozen",
    "onnxruntime": "ONNX Runtime",
    "paddle": "Paddle",
}

# Keeps glibc from returning large buffers to the system, which spares the peers their page faults.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
_ONE_THREAD = {"OMP_NUM_THREADS": "1"}
_ONEDNN = {"FLAGS_use_onednn": "1"}

_OARLOCK = {
    "bottleneck": {
        "Oarlock, ResNetUnit": "fused_bottleneck",
        "Oarlock, plain layers": "bottleneck",
    },
    "ten_ops": {STATIC: "compiled_ten_ops", EAGER: "ten_ops"},
    "conversion": {"Oarlock": "conversion", "Oarlock, 10 times as deep": "tenfold_conversion"},
}
OARLOCK_PYTHON = (sys.executable, "-m", "oarlock", "run")


class Entry(NamedTuple):
    """Of the entries that share a label, the fastest counts."""

    label: str
    command: list
    environment: dict


def _worker(module, name, **arguments):
    return ["-m", "benchmarks.worker", module, name, json.dumps(arguments)]


_PEAK_ENTRY = Entry(PEAK, [sys.executable, *_worker("peak", "fma_peak")], {})


def model_entries(model, torch_python, paddle_python):
    def worker(framework, **arguments):
        return _worker(f"{framework}_models", "whole_model", model=model, **arguments)

    yield Entry(STATIC, [*OARLOCK_PYTHON, *worker("paddle", form="compiled")], {})
    yield Entry(EAGER, [*OARLOCK_PYTHON, *worker("paddle")], {})
    yield _PEAK_ENTRY
    if torch_python:

        def torch(form, channels_last=model.is_vision):
            return [torch_python, *worker("torch", form=form, channels_last=channels_last)]

        yield Entry(TORCH, torch("eager"), KEEP_MEMORY)
        yield Entry(TORCH, torch("eager"), {})
        if model.is_vision:
            yield Entry(TORCH, torch("eager", channels_last=False), KEEP_MEMORY)
        # On a CPU, Inductor makes convolutions channels-last whatever it is given.
        yield Entry(COMPILED_TORCH, torch("compiled"), KEEP_MEMORY)
        if not model.training:
            for channels_last in (False, True):
                yield Entry(PEERS["torchscript"], torch("frozen", channels_last), KEEP_MEMORY)
            yield Entry(PEERS["onnxruntime"], [torch_python, *worker("onnxruntime")], KEEP_MEMORY)
    if paddle_python:
        for settings in ({}, _ONEDNN):
            yield Entry(PEERS["paddle"], [paddle_python, *worker("paddle")], KEEP_MEMORY | settings)


def part_entries(workload, torch_python, paddle_python):
    for label, name in _OARLOCK.get(workload, {"Oarlock": workload}).items():
        command = [*OARLOCK_PYTHON, *_worker("paddle_workloads", name)]
        yield Entry(label, command, {"BENCHMARK_LAYOUT": "NHWC"})
    if workload in ("ten_ops", "conversion"):
        return
    if workload == "convolutions":
        yield _PEAK_ENTRY
    is_vision = workload in ("bottleneck", "convolutions")
    if torch_python:
        for settings in (KEEP_MEMORY, {} if is_vision else KEEP_MEMORY | _ONE_THREAD):
            yield Entry(TORCH, [torch_python, *_worker("torch_workloads", workload)], settings)
    if paddle_python:
        command = [paddle_python, *_worker("paddle_workloads", workload)]
        base = KEEP_MEMORY | {"BENCHMARK_LAYOUT": "NCHW"}
        for settings in ({}, _ONEDNN if is_vision else _ONE_THREAD):
            yield Entry(PEERS["paddle"], command, base | settings)
