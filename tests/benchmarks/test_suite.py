"""The benchmarks' own arithmetic and checks. Nothing here is timed."""

import json
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import measuring, networks, report
from benchmarks.entries import COMPILED_TORCH, EAGER, STATIC, TORCH
from benchmarks.measuring import Result, Timing
from benchmarks.sweep.__main__ import agree
from benchmarks.sweep.worker import Side

COUNT_FLOPS = """
import json
from paddle import profiler
from benchmarks import networks, paddle_models

counts = []
for name, depth in [("resnet18", 18), ("transformer", 1), ("lstm", 2)]:
    model = networks.MODELS[name]._replace(batch=2, size=9, depth=depth)
    step = paddle_models.whole_model(model)
    with profiler.Profiler(on_trace_ready=lambda finished: finished.export("trace.json")):
        step()
    with open("trace.json") as file:
        events = json.load(file)["traceEvents"]
    counts.append([model.flops(), sum(event["args"].get("FLOP", 0) for event in events)])
print(json.dumps(counts))
"""


def test_the_models_do_the_arithmetic_that_they_state(write, python, pytestconfig):
    script = write(
        "count.py", f"import sys; sys.path.append({str(pytestconfig.rootpath)!r})\n{COUNT_FLOPS}"
    )
    for stated, profiled in json.loads(python("-m", "oarlock", "run", script).stdout):
        assert stated == profiled


@pytest.mark.parametrize(("name", "published"), [("resnet50", 4.089e9), ("mobilenet", 0.301e9)])
def test_the_networks_have_their_known_multiply_adds(name, published):
    model = networks.MODELS[name]._replace(batch=1, training=False)
    assert model.flops() / 2 == pytest.approx(published, rel=2e-3)


@pytest.mark.parametrize("wrong", [[2.0, 1.0], [1.0, np.nan]])
def test_results_that_differ_end_the_run(wrong):
    ours, close, theirs = (
        SimpleNamespace(label="", results=[each]) for each in ([1.0, 2.0], [1.0, 2.0001], wrong)
    )
    measuring.require_agreement("title", ours, close, [1e-3])
    with pytest.raises(SystemExit, match="differ"):
        measuring.require_agreement("title", ours, theirs, [1e-3])


def test_publishing_rewrites_only_its_part_and_marks_losses(tmp_path):
    seconds = {STATIC: 1.0, EAGER: 2.5, TORCH: 2.0, COMPILED_TORCH: 1.5}
    timings = {label: Timing([each] * 3, None, 10**8) for label, each in seconds.items()}
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- models -->\nstale\n<!-- /models -->\nafter\n")
    report.publish([Result("A & B", 2, timings, 10**11, 2e11)], page)
    text = page.read_text("utf-8").replace("\N{MULTIPLICATION SIGN}", "x")
    assert text.startswith("before\n") and text.endswith("\nafter\n") and "stale" not in text
    assert "| A & B, 2 threads | **0.80x** | 1.50x (torch.compile) |" in text
    assert "| 100 | 50% of 200 GFLOP/s |" in text
    assert "A & B, 2 threads" in ElementTree.parse(tmp_path / "page.svg").getroot().itertext()


def test_the_sweep_compares_results_across_layouts():
    side = Side("paddle")
    dense, conv = (side.prepare("avg_pool2d", layout) for layout in ("dense", "conv"))
    assert agree(dense["forward"], conv["forward"], is_random=False)
    assert agree(dense["backward"], conv["backward"], is_random=False)
    ((shape, norm, weighted_sum),) = dense["forward"]
    assert not agree(dense["forward"], [(shape, norm, weighted_sum + norm)], is_random=False)
