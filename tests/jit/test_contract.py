"""What happens when a function cannot convert, and the switches around conversion."""

import gc
import inspect
import os
import random
import signal
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oarlock as paddle
from oarlock.foundation import settings
from oarlock.jit import ConversionError, ConversionWarning, to_static
from oarlock.jit.locking import TRACE_LOCK
from oarlock.static import InputSpec
from tests.jit.support import Traces

REFUSED = {}


def refused(reason):
    return lambda function: REFUSED.setdefault(function, reason) and function


@refused("reading the value of a traced tensor")
def reads_a_value(x):
    return x * x.sum().item()  # here


@refused("'y' is None on one path and a Tensor on another")
def mixes_kinds(x):
    y = None if x.ndim == 0 else x
    if x.sum() > 0:
        y = None
    return x if y is None else y  # here


@refused("float32.* on one path and int64")
def mixes_dtypes(x):
    return x if x.sum() > 0 else x.astype("int64")  # here


@refused("another one on some paths only")
def writes_to_a_possible_alias(x):
    y = x if x.sum() > 0 else -x
    y.scale_(2.0)  # here
    return x


@refused("backward")
def runs_backward(x):
    x.stop_gradient = False
    (x * x).sum().backward()  # here
    return x.grad


@refused("random number from Python")
def draws_from_python(x):
    return x + random.uniform(1, 1)  # here


@refused("Both paths are traced")
def raises_in_a_branch(x):
    if x.sum() < 0:
        raise ValueError("negative")  # here
    return x


@refused("reading the value")
def hides_the_failure(x):
    try:
        factor = float(x.sum())  # here
    except Exception:
        factor = 0.0
    return x * factor


@refused("gradient through its own control flow")
def differentiates_a_branch(x):
    y = x.detach()
    y.stop_gradient = False
    z = y * y if x.sum() > 0 else y * 2
    return paddle.grad(z, y)[0]  # here


@refused("hook")
def hooks_a_tensor(x):
    y = x.detach()
    y.stop_gradient = False
    z = y * 2
    z.register_hook(lambda grad: grad * 2)  # here
    return z.detach()


@pytest.mark.parametrize("function", REFUSED)
def test_full_graph_names_the_line(function):
    lines, first = inspect.getsourcelines(function)
    line = first + next(number for number, text in enumerate(lines) if "# here" in text)
    with pytest.raises(ConversionError, match=f"test_contract.py:{line}: .*{REFUSED[function]}"):
        to_static(function, full_graph=True)(paddle.ones([2]))


@pytest.mark.parametrize("function", REFUSED)
def test_by_default_it_warns_once_and_runs_eagerly(function):
    converted, expected = to_static(function), function(paddle.ones([2])).tolist()
    with pytest.warns(ConversionWarning, match=REFUSED[function]):
        assert converted(paddle.ones([2])).tolist() == expected
    assert converted(paddle.ones([2])).tolist() == expected


def test_a_failed_trace_leaves_everything_as_it_was():
    norm, log = paddle.nn.BatchNorm1D(2), []

    def fails_late(x):
        x.add_(paddle.rand([3, 2]))
        norm.note = norm(x)
        log.append("ran")
        return x.numpy()

    x = paddle.ones([3, 2])
    paddle.seed(0)
    with pytest.raises(ConversionError):
        to_static(fails_late, full_graph=True)(x)
    drawn = paddle.rand([1]).item()
    paddle.seed(0)
    assert drawn == paddle.rand([1]).item()
    assert (x.tolist(), x.inplace_version, norm._mean.tolist()) == ([[1, 1]] * 3, 0, [0, 0])
    assert not log and not hasattr(norm, "note")


def test_the_functions_own_errors_stay_its_own():
    for full_graph in (True, False):
        converted = to_static(lambda x, y: x + y, full_graph=full_graph)
        with pytest.raises(ValueError, match="broadcast"):
            converted(paddle.ones([2]), paddle.ones([3]))
        assert converted(paddle.ones([2]), paddle.ones([2])).tolist() == [2, 2]
        assert "add" in converted.graph_text()


def test_a_tensor_left_behind_is_refused():
    hidden = set()
    with pytest.raises(ConversionError, match="outlives the call"):
        to_static(lambda x: hidden.add(x * 2), full_graph=True)(paddle.ones([2]))


def test_writing_to_overlapping_arguments_is_refused():
    x = paddle.ones([2, 2])
    with pytest.raises(ConversionError, match="shares memory"):
        to_static(lambda x, row: x.scale_(2.0) + row, full_graph=True)(x, x[0])
    assert x.tolist() == [[1, 1], [1, 1]]


def test_a_strided_argument_can_be_written():
    def update(columns):
        first = columns[0]
        columns[1] = columns[2] * 2
        return columns.scale_(3.0).sum() + first.sin().sum()

    def outcome(function):
        x = paddle.arange(6.0).reshape([2, 3]).requires_grad_()
        y = x * 1
        (function(y.T) + (y * y).sum()).backward()
        return y.numpy(), x.grad.numpy()

    converted = to_static(update, full_graph=True)
    for _ in range(2):
        np.testing.assert_allclose(outcome(converted), outcome(update), 1e-6)


@pytest.mark.parametrize("method", ["flatten", "contiguous"])
def test_a_write_that_strides_would_redirect_is_refused(method):
    converted = to_static(lambda x: getattr(x, method)().scale_(2.0), full_graph=True)
    x = paddle.ones([2, 3])
    converted(x)
    with pytest.raises(ConversionError, match="strided view"):
        converted(x.T)
    assert x.tolist() == [[2, 2, 2]] * 2


def test_source_that_is_missing_is_refused():
    with pytest.raises(ConversionError, match="source of <lambda> is not available"):
        to_static(eval("lambda x: x"), full_graph=True)(paddle.ones([1]))


class Counting(paddle.nn.Layer):
    step = 0

    def forward(self, x):
        self.step += 1
        return x * self.step


def test_a_function_that_keeps_retracing_names_the_cause():
    layer, one = to_static(Counting()), paddle.ones([1])
    with pytest.warns(ConversionWarning, match=r"Counting.step changed from \d+ to \d+"):
        assert [layer(one).item() for _ in range(20)] == list(range(1, 21))
    layer = to_static(Counting(), full_graph=True)
    with pytest.raises(ConversionError, match="keeps being traced again"):
        for _ in range(20):
            layer(one)


def test_the_cache_is_bounded_and_says_why_it_missed():
    converted = to_static(lambda x, factor: x * factor, full_graph=True)
    for size in range(1, 50):
        for _ in range(3):
            converted(paddle.ones([size]), factor=2)
    converted(paddle.ones([49]), factor=3)
    assert len(converted._replays) == 32
    assert converted.retrace_reasons[-2:] == [
        "argument [0] changed from float32[48] to float32[49]",
        "argument [1] changed from 2 to 3",
    ]


def test_the_debug_switch_prints_why_it_missed(monkeypatch, capsys):
    monkeypatch.setattr(settings, "_debug_topics", {"guards"})
    converted = to_static(lambda x: x * 2, full_graph=True)
    for size in (1, 2):
        converted(paddle.ones([size]))
    assert "changed from float32[1] to float32[2]" in capsys.readouterr().err


def test_plain_side_effects_happen_once_and_tensors_are_stored_each_time():
    calls, outputs = [], []

    @to_static(full_graph=True)
    def logged(x):
        calls.append("traced")
        outputs.append(x * 2)

    for value in (1.0, 2.0, 3.0):
        logged(paddle.full([1], value))
    assert calls == ["traced"]
    assert [each.item() for each in outputs] == [2, 4, 6]


def test_conversion_can_be_switched_off():
    converted = to_static(reads_a_value, full_graph=True)
    paddle.jit.enable_to_static(False)
    try:
        assert converted(paddle.ones([2])).tolist() == [2, 2]
    finally:
        paddle.jit.enable_to_static(True)


def test_marked_functions_and_modules_are_traced_as_they_are(monkeypatch):
    module = types.ModuleType("no_source")
    monkeypatch.setitem(sys.modules, "no_source", module)
    exec("def double(x): return x * 2", vars(module))
    triple = paddle.jit.not_to_static(eval("lambda x: x * 3"))
    paddle.jit.ignore_module([module])
    assert (
        to_static(lambda x: triple(module.double(x)), full_graph=True)(paddle.ones([1])).item() == 6
    )


def test_the_source_and_the_graphs_can_be_seen():
    @to_static(full_graph=True)
    def gate(x):
        if x.sum() > 0:
            return (x * 2 + 1).tanh()
        return x

    gate(paddle.ones([2**16]))
    assert "_jit.choose(" in gate.code
    assert "cond(" in gate.graph_text() and "tanh(" in gate.graph_text()
    assert "fused" in gate.graph_text(compiled=True)
    assert gate.graph_dot().startswith("digraph") and gate.graph_dot(compiled=True).startswith(
        "digraph"
    )


def test_arguments_are_checked():
    with pytest.raises(ValueError, match="fits InputSpec"):
        to_static(lambda x: x, [InputSpec([None, 3])])(paddle.ones([2, 2]))
    with pytest.raises(NotImplementedError, match="backend"):
        to_static(lambda x: x, backend="other")
    with pytest.raises(TypeError, match="a function or a Layer"):
        to_static(3)
    assert to_static(lambda x: x + 1)(np.ones(1, "float32")).item() == 2


def test_threads_share_a_converted_layer():
    layer = paddle.nn.Linear(2, 2)
    expected = {rows: layer(paddle.ones([rows, 2])).tolist() for rows in range(1, 5)}
    to_static(layer, full_graph=True)
    with ThreadPoolExecutor(4) as executor:
        sizes = [1, 2, 3, 4] * 30
        for rows, result in zip(
            sizes, executor.map(lambda n: layer(paddle.ones([n, 2])), sizes), strict=True
        ):
            np.testing.assert_allclose(result.numpy(), expected[rows], 1e-6)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("is_tracing", [False, True])
def test_a_forked_child_does_not_wait_for_its_parents_other_threads(is_tracing):
    inside, may_leave = threading.Event(), threading.Event()

    def stay_inside():
        with TRACE_LOCK.alone() if is_tracing else TRACE_LOCK:
            inside.set()
            may_leave.wait()

    other = threading.Thread(target=stay_inside)
    other.start()
    inside.wait()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(10)
            os._exit(int(to_static(lambda x: x * 3, full_graph=True)(paddle.ones([1])).item()))
        finally:
            os._exit(1)
    may_leave.set()
    other.join()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


def test_a_trace_keeps_no_argument_alive():
    converted, x = to_static(lambda x: x * 2, full_graph=True), paddle.ones([2])
    with Traces() as traces:
        converted(x)
        argument = weakref.ref(x)
        del x
        gc.collect()
        assert argument() is None
        converted(paddle.ones([2]))
    assert traces.count == 1
