import json
import re
import threading
import time

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn, profiler
from oarlock.core.engine import _Run
from oarlock.core.registry import OPS
from oarlock.profiler import ProfilerState, RecordEvent, SortedKeys, SummaryView, recording

CONVOLUTION_FLOPS = 2 * (4 * 16 * 16 * 16) * (8 * 3 * 3)


def quiet(**options):
    return profiler.Profiler(on_trace_ready=lambda finished: None, **options)


@pytest.fixture
def spans_of(tmp_path):
    def spans_of(finished):
        finished.export(tmp_path / "trace.json")
        events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        return [event for event in events if event["ph"] == "X"]

    return spans_of


def flops_by_op(spans):
    return {
        (span["name"], span["args"]["phase"]): span["args"].get("FLOP", 0)
        for span in spans
        if span["cat"] == "op"
    }


def rows(text):
    lines = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line] for line in lines]


def training_step(convert=lambda model: model):
    paddle.seed(0)
    model = nn.Sequential(nn.Conv2D(8, 16, 3, padding=1, bias_attr=False), nn.BatchNorm2D(16))
    optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    x, model = paddle.randn([4, 8, 16, 16]), convert(model)

    def step():
        loss = model(x).abs().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return float(loss)

    return step


def test_eager_ops_are_told_apart_by_phase(spans_of):
    step = training_step()
    with quiet() as finished:
        step()
    spans = spans_of(finished)
    flops = flops_by_op(spans)
    assert flops["conv2d", "forward"] == CONVOLUTION_FLOPS
    assert flops["conv2d_weight_grad", "backward"] == CONVOLUTION_FLOPS
    assert any(phase == "optimizer" and "sgd" in name for name, phase in flops)
    assert "gemm" in {span["name"] for span in spans if span["cat"] == "kernel"}


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_compiled_graph_stays_compiled(spans_of, is_warm):
    plain, step = (training_step(paddle.jit.to_static) for _ in range(2))
    losses = [step()] if is_warm else []
    with quiet() as finished:
        losses.append(step())
    assert [*losses, step()] == [plain() for _ in range(len(losses) + 1)]
    spans = spans_of(finished)
    flops = flops_by_op(spans)
    assert flops["resnet_unit", "forward"] == CONVOLUTION_FLOPS
    assert flops["conv2d_weight_grad", "backward"] == CONVOLUTION_FLOPS
    assert ("conv2d", "forward") not in flops
    assert is_warm != any(span["cat"] == "compiling" for span in spans)


def test_products_count_their_arithmetic(spans_of):
    layer = nn.Conv2D(8, 16, 3, padding=1)
    layer.eval()
    with quiet() as finished, paddle.no_grad():
        paddle.matmul(paddle.ones([2, 5, 3]), paddle.ones([5, 7]), transpose_x=True)
        nn.LSTM(3, 5)(paddle.ones([2, 4, 3]))
        paddle.jit.to_static(layer)(paddle.ones([4, 8, 16, 16]))
    flops = flops_by_op(spans_of(finished))
    assert flops["matmul", "forward"] == 2 * 2 * 3 * 5 * 7
    assert flops["linear", "forward"] == 2 * 8 * 3 * 20
    assert flops["recur", "forward"] == 2 * 8 * 5 * 20
    assert flops["packed_conv2d", "forward"] == CONVOLUTION_FLOPS


def test_nothing_is_left_behind_even_by_an_error():
    execute = _Run.execute
    with pytest.raises(ValueError, match="add"), quiet():
        assert _Run.execute is not execute
        paddle.ones([2]) + paddle.ones([3])
    assert _Run.execute is execute
    for op in OPS.values():
        assert op.launch is op.kernel is op.forward.__globals__.get("kernel", op.kernel)


def test_the_summary_adds_up(capsys):
    step, x = training_step(), paddle.ones([1000, 250])
    with quiet(with_flops=True, profile_memory=True) as finished:
        for _ in range(3):
            with RecordEvent("[bold]mine"):
                step()
            x.tanh()
    finished.summary(time_unit="us")
    text = capsys.readouterr().out
    table = {row[0]: row for row in rows(text)}
    assert table["conv2d"][1:3] == ["forward", "3"]
    assert float(table["conv2d"][8]) == pytest.approx(3 * CONVOLUTION_FLOPS / 1e9, rel=1e-3)
    assert table["tanh"][-1] == "3.0"
    assert table["[bold]mine"][1] == "3"
    phases = ("forward and the rest", "backward", "optimizer", "compiling")
    assert sum(float(table[each][2]) for each in phases if each in table) == pytest.approx(
        100, 0.01
    )


def test_the_optimizers_one_launch_is_time_in_ops(capsys):
    step = training_step()
    step()
    with quiet() as finished:
        step()
    finished.summary(time_unit="ns")
    table = rows(capsys.readouterr().out)
    names = [row[0] for row in table]
    (update,) = (row for row in table if row[1] == "optimizer" and "sgd" in row[0])
    assert float(table[names.index("optimizer")][3]) >= float(update[3])
    assert names[table.index(update) + 1] == "update"


def test_memory_counts_results_for_as_long_as_any_view_lives(capsys):
    x = paddle.ones([1000, 1000])
    with quiet(profile_memory=True) as finished:
        corner = x.tanh()[0]
        for _ in range(3):
            x.reshape([-1]).exp()
        del corner
        x.tanh()
    finished.summary(views=SummaryView.MemoryView)
    assert "Peak memory of op results: 8.0 MB" in capsys.readouterr().out


def test_rows_split_by_shape_and_thread_and_sort(capsys):
    with quiet(record_shapes=True) as finished:
        paddle.ones([2, 3]).tanh()
        thread = threading.Thread(target=paddle.ones([4]).tanh, name="other")
        thread.start()
        thread.join()
    finished.summary(SortedKeys.CPUMin, thread_sep=True, views=SummaryView.OperatorView)
    _, *table = rows(capsys.readouterr().out)
    found = {(row[2].split()[0], row[3]) for row in table if row[0] == "tanh"}
    assert found == {(threading.current_thread().name, "2x3"), ("other", "4")}
    shortest = [float(row[9]) for row in table]
    assert shortest == sorted(shortest)


def test_spans_nest_on_each_track(spans_of):
    step, straddler = training_step(), RecordEvent('"quoted"\n')
    with quiet(profile_memory=True) as finished:
        straddler.begin()
        finished.step()
        step()
        straddler.end()
    spans = spans_of(finished)
    assert '"quoted"\n' in [span["name"] for span in spans]
    open_ends = {}
    for span in spans:
        start, ends = round(span["ts"] * 1e3), open_ends.setdefault(span["tid"], [])
        ends[:] = [end for end in ends if end > start]
        ends.append(start + round(span["dur"] * 1e3))
        assert ends == sorted(ends, reverse=True)


def test_a_schedule_hands_over_each_cycle(tmp_path):
    scheduler = profiler.make_scheduler(closed=1, ready=1, record=2, repeat=2, skip_first=1)
    assert [scheduler(step).value for step in range(11)] == [0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 0]
    handler = profiler.export_chrome_tracing(str(tmp_path / "new"), "worker")
    with profiler.Profiler(scheduler=scheduler, on_trace_ready=handler) as running:
        for _ in range(11):
            running.step()
    traces = [path.read_text() for path in sorted(tmp_path.glob("new/worker_time_*.json"))]
    assert [re.findall(r"ProfileStep#(\d+)", text) for text in traces] == [["3", "4"], ["7", "8"]]
    assert [quiet(scheduler=(2, 4)).scheduler(step).value for step in range(5)] == [0, 1, 2, 3, 0]
    assert running.current_state is ProfilerState.CLOSED


def test_step_info_times_the_loader(tmp_path, monkeypatch):
    class Slow(paddle.io.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            time.sleep(0.002)
            return np.float32(index)

    monkeypatch.chdir(tmp_path)
    with profiler.Profiler(timer_only=True) as timer:
        assert OPS["add"].launch is OPS["add"].kernel
        for _ in paddle.io.DataLoader(Slow(), batch_size=2):
            timer.step(2)
        form = r" reader_cost: (\S+) s batch_cost: (\S+) s ips: (\S+) images/s"
        reading, batch, rate = map(float, re.fullmatch(form, timer.step_info("images")).groups())
        assert 0.004 <= reading <= batch == pytest.approx(2 / rate, rel=0.01)
        assert timer.step_info() == ""
        timer.step()  # It holds the loader's last, empty answer.
        timer.step_info()
        timer.step()
        assert re.fullmatch(r" batch_cost: \S+ s ips: \S+ steps/s", timer.step_info())
    assert not list(tmp_path.iterdir())


def test_a_long_recording_keeps_totals_but_not_every_span(monkeypatch, spans_of, capsys):
    monkeypatch.setattr(recording, "MOST_SPANS", 5)
    x = paddle.ones([2])
    with quiet() as finished:
        for _ in range(20):
            x.tanh()
    finished.summary()
    text = capsys.readouterr().out
    assert len(spans_of(finished)) == 5
    assert "lacks the last 16 spans" in text
    assert ["tanh", "forward", "20"] in [row[:3] for row in rows(text)]


def test_an_event_decorates_and_converts(spans_of):
    @RecordEvent("level")
    def recurse(depth):
        return depth and recurse(depth - 1)

    @paddle.jit.to_static(full_graph=True)
    def converted(x):
        with RecordEvent("inside"):
            return x + 1

    with quiet() as finished:
        recurse(2)
        assert [float(converted(paddle.ones([]))) for _ in range(2)] == [2, 2]
    assert [span["name"] for span in spans_of(finished)].count("level") == 3


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: quiet(scheduler=(3, 3)), AssertionError, "start < end"),
        (lambda: quiet(scheduler=lambda step: 2), TypeError, "ProfilerState"),
        (lambda: quiet(emit_nvtx=True), NotImplementedError, "emit_nvtx"),
        (lambda: quiet(targets=["cpu"]), TypeError, "ProfilerTarget"),
        (lambda: quiet().step(), RuntimeError, "started"),
        (lambda: quiet().export("a.pb", "pb"), NotImplementedError, "protobuf"),
        (lambda: quiet().summary(time_unit="h"), ValueError, "time unit"),
        (lambda: profiler.make_scheduler(closed=0, ready=0, record=0), AssertionError, "record"),
        (lambda: profiler.export_chrome_tracing(f"{__file__}/x"), RuntimeError, "folder"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_run_profiles_a_whole_program(write, python):
    script = write(
        "program.py",
        "import os, sys, paddle\n"
        "with paddle.profiler.Profiler(on_trace_ready=lambda finished: None):\n"
        "    paddle.ones([2]).tanh()\n"
        "print(sys.argv[1:], 'OARLOCK_PROFILE' in os.environ)\n"
        "sys.exit(3)\n",
    )
    result = python("-m", "oarlock", "run", "--profile", script, "--profile", check=False)
    assert (result.returncode, result.stdout) == (3, "['--profile'] False\n")
    assert ["tanh", "forward", "1"] in [row[:3] for row in rows(result.stderr)]
    with open(re.search(r"Trace: (.*)", result.stderr)[1]) as file:
        assert json.load(file)["otherData"]["version"] == 1
