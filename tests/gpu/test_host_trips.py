"""The ops that run on the CPU are exactly those that the manual names."""

import re
from pathlib import Path

import pytest

from oarlock.backends.cuda.kernels.host_trips import ON_HOST
from oarlock.core.op import Effect
from oarlock.core.registry import OPS
from tests.gpu.arrays import uploaded
from tests.gpu.kernel_pairs import gpu_kernel
from tests.ops.samples import all_rows


def test_the_manual_lists_the_ops_that_run_on_the_host():
    manual = (Path(__file__).parents[2] / "docs" / "gpu.md").read_text()
    section = manual.partition("## What runs on the host")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == set(ON_HOST)


@pytest.mark.simulated
def test_no_other_op_uploads_its_results(counting):
    found = set()
    for row in all_rows():
        op = OPS[row.op]
        if op.scalar is None and Effect.COLLECTIVE not in op.effects:
            kernel, arguments = gpu_kernel(row.op), op.map_inputs(uploaded, row.samples[0])
            kernel(*arguments)  # The first call may upload tables.
            with counting() as counts:
                kernel(*arguments)
            if counts["uploads"] and counts["downloads"]:
                found.add(row.op)
    assert found == set(ON_HOST)
