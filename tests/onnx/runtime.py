"""Running exported files in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

import oarlock


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def run(session, *arrays):
    names = [each.name for each in session.get_inputs()]
    return session.run(None, dict(zip(names, arrays, strict=True)))


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def flat(results):
    if isinstance(results, oarlock.Tensor):
        return [results.numpy()]
    return [array for each in results for array in flat(each)]


def assert_agrees(path, function, *calls, tolerance=2e-5):
    """For each tuple of arrays, the file gives what `function` does, relative to its largest."""
    onnx.checker.check_model(path, full_check=True)
    session = session_of(path)
    for arrays in calls:
        with oarlock.no_grad():
            expected = flat(function(*map(oarlock.to_tensor, arrays)))
        for ours, theirs in zip(expected, run(session, *arrays), strict=True):
            scale = np.abs(ours[np.isfinite(ours)].astype(float)).max(initial=0)
            np.testing.assert_allclose(theirs, ours, 0, tolerance * scale, strict=True)
