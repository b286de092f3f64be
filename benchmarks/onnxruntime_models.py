"""Inference in ONNX Runtime, on PyTorch's export of the model."""

import functools
import os
import subprocess
import sys
import tempfile

import onnxruntime

from benchmarks import networks


def to_numpy(array):
    return array


def whole_model(model):
    # Another process exports, so that PyTorch's memory and threads stay out of this one.
    folder = tempfile.TemporaryDirectory()
    path = os.path.join(folder.name, "model.onnx")
    export = f"from benchmarks.torch_models import export_onnx; export_onnx({model!r}, {path!r})"
    subprocess.run([sys.executable, "-c", export], check=True)
    x, _ = networks.Model(*model).data()

    @functools.cache
    def session():
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
        with folder:
            return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    return lambda: session().run(None, {"x": x})
