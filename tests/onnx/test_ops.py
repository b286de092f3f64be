"""Every op that can be exported, on its row of samples, in ONNX Runtime against eager."""

import re

import numpy as np
import pytest

from oarlock.core.op import Effect, Fusion
from oarlock.core.registry import OPS
from oarlock.core.tracing import trace
from oarlock.foundation.dtypes import BFLOAT16, COMPLEX, FLOAT32, FLOAT64
from oarlock.onnx import programs, schemas, writing
from oarlock.onnx.translator import MAPPINGS
from tests.onnx.runtime import run, session_of
from tests.ops import harness
from tests.ops.samples import all_rows

# They have a scalar expression or a body, but ONNX lacks a function in it.
BEYOND_ONNX = {"erfinv", "gcd", "lcm", "left_shift", "lgamma", "right_shift"}


def is_exportable(op):
    has_formula = op.scalar is not None and op.fusion is Fusion.ELEMENTWISE
    is_training = op.name.endswith(("_update", "_direction", "_grad"))
    return op.name in MAPPINGS or (
        (op.is_composite or has_formula) and not is_training and op.name not in BEYOND_ONNX
    )


def samples_of(row, op):
    for sample in row.samples:
        arrays = harness.inputs_of(op, sample)
        if not any(x.dtype in COMPLEX or not x.size for x in arrays):
            yield op.map_inputs(lambda x: x.astype(FLOAT32) if x.dtype == FLOAT64 else x, sample)


ROWS = [row for row in all_rows() if is_exportable(op := OPS[row.op]) and any(samples_of(row, op))]


def exported(op, sample, opset, is_open, path):
    tensors = harness.tensors_of(op, sample)
    axes = [(at, axis) for at, x in enumerate(tensors) for axis in range(x.ndim) if is_open]

    def function(*inputs):
        results = harness.call(op, sample, inputs)[: op.differentiable_outputs]
        return [each for each in results if each is not None]

    graph = trace(function, tensors, axes)
    names = [f"x{at}" for at in range(len(tensors))]
    model = programs.translate(programs.Program(graph, names, [], len(graph.outputs)), opset)
    writing.write(model, str(path), is_checked=True)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.op)
@pytest.mark.parametrize("opset, is_open", [(schemas.OLDEST, False), (21, True)])
def test_runtime_agrees_with_eager(row, opset, is_open, tmp_path):
    op, path = OPS[row.op], tmp_path / "op.onnx"
    compared = 0
    for sample in samples_of(row, op):
        expected = [np.asarray(x._data) for x in harness.call(op, sample) if x is not None]
        if expected[0].dtype in {*COMPLEX, BFLOAT16}:  # The runtime hands out neither.
            continue
        try:
            # A recurrent node has its number of features as an attribute.
            exported(op, sample, opset, is_open and row.op != "recur", path)
        except NotImplementedError as error:
            # No runtime can repeat the draws of a seed, which dropout has too.
            assert re.search(r"ops: (drop|random_uniform \(.*seed\))$", str(error))
            continue
        compared += 1
        results = run(session_of(path), *map(np.array, harness.inputs_of(op, sample)))
        for actual, wanted in zip(results, expected, strict=False):
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
            if Effect.RANDOM not in op.effects:
                harness.assert_close(actual, wanted, 2e-5 * row.slack, str(sample))
    assert compared
