"""Large float32 tensors take generated loops, which the small samples of the table never reach."""

from itertools import chain

import numpy as np
import pytest

import oarlock
from oarlock.backends.cpu.copies import LARGE
from oarlock.core import fused_rules
from oarlock.core.registry import OPS
from oarlock.foundation.dtypes import FLOAT32, FLOAT64
from tests.ops import harness
from tests.ops.harness import TOLERANCE, assert_close, inputs_of, results_and_gradients
from tests.ops.samples import all_rows

ROWS = [
    row
    for row in all_rows()
    if OPS[row.op].fuses_rules
    and OPS[row.op].rules
    and FLOAT32 in row.dtypes
    and inputs_of(OPS[row.op], row.samples[0])[0].dtype == FLOAT64
]


def enlarged(op, sample):
    shape = np.broadcast(*inputs_of(op, sample)).shape
    size = LARGE + 3
    return op.map_inputs(lambda x: np.resize(np.broadcast_to(x, shape), size), sample)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.op)
def test_results_and_fused_gradients_agree_with_float64(row):
    op = OPS[row.op]
    sample = harness.narrowed(op, enlarged(op, row.samples[0]), FLOAT32)
    actual = results_and_gradients(op, sample)
    expected = results_and_gradients(op, harness.widened(op, sample))
    for mine, exact in zip(chain(*actual), chain(*expected), strict=True):
        if exact is not None:
            assert_close(mine, exact, TOLERANCE[FLOAT32] * row.slack)


@pytest.fixture
def loops(monkeypatch):
    """The results of the fused rules that have run."""
    results, try_map = [], fused_rules.try_map

    def spy(*arguments):
        results.append(try_map(*arguments))
        return results[-1]

    monkeypatch.setattr(fused_rules, "try_map", spy)
    return results


def test_a_fused_rule_gives_the_bits_of_its_ops(loops):
    oarlock.seed(0)
    x, y = oarlock.randn([4, LARGE]).round(), oarlock.randn([4, 1]).round()
    x.stop_gradient = y.stop_gradient = False
    out = oarlock.maximum(x, y).sigmoid() / (x * x + 1)
    fused = oarlock.grad(out, [x, y], retain_graph=True)
    assert [each is not None for each in loops] == [True] * 4
    for mine, plain in zip(fused, oarlock.grad(out, [x, y], create_graph=True), strict=True):
        np.testing.assert_array_equal(mine, plain.detach())
    assert len(loops) == 4


def test_each_exponent_gets_its_own_rule():
    x = oarlock.linspace(1, 2, LARGE)
    x.stop_gradient = False
    for exponent in (3, 1.5, 0, 0.3, 3):
        (slope,) = oarlock.grad(x**exponent, x)
        np.testing.assert_allclose(slope, exponent * x.numpy() ** (exponent - 1), 1e-6)
