"""Replays against plain launches of the same compiled code, which must give the very same bits."""

import gc
import threading

import cupy
import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.backends.cuda import table
from oarlock.backends.cuda.graphs import recording, replayer
from oarlock.backends.cuda.runtime import replay
from oarlock.core import linking
from oarlock.foundation.settings import GPU_FLAGS
from oarlock.jit import to_static
from oarlock.nn import functional as F

pytestmark = pytest.mark.usefixtures("on_gpu")

# Forward replays from the third call, and backward from the fifth.
STEPS = 7


def batch(seed, *shape):
    return paddle.to_tensor(np.random.default_rng(seed).standard_normal(shape or (4, 6), "f"))


class Chain(nn.Layer):
    """Its reductions keep it from fusing into one launch."""

    def __init__(self, middle=lambda x: x):
        super().__init__()
        self.middle = middle
        self.weights = nn.ParameterList([self.create_parameter([6]) for _ in range(4)])

    def forward(self, x):
        for weight in self.weights:
            x = self.middle((x * weight + x.mean(0)).tanh())
            x = x - x.mean(1, keepdim=True)
        return x


def chain(*arguments):
    return to_static(Chain(*arguments), full_graph=True)


def gradients(layer):
    found = [each.grad for each in layer.parameters() if each.grad is not None]
    layer.clear_gradients(set_to_zero=False)
    return found


def train(layer, steps=STEPS, make_batch=batch):
    """All that the steps gave. It is read only at the end, so later steps must leave it alone."""
    seen = []
    for step in range(steps):
        y = layer(make_batch(step))
        (y * y).sum().backward()
        seen += [y.detach(), *gradients(layer)]
    return seen


@pytest.fixture
def replays(monkeypatch):
    """The recordings that have been replayed, once for each time."""
    made, original = [], recording.Recording.replay

    def noting(self, inputs):
        made.append(self)
        return original(self, inputs)

    monkeypatch.setattr(recording.Recording, "replay", noting)
    return made


@pytest.fixture
def check(monkeypatch, replays):
    """Runs a program with and without recording, and returns the count of replays."""

    def check(program, tolerance=0):
        runs = []
        for setting in "01":
            monkeypatch.setenv("OARLOCK_CUDA_GRAPHS", setting)
            assert not replays
            paddle.seed(0)
            runs.append([x.numpy() for x in program()])
        assert runs[0]
        for expected, got in zip(*runs, strict=True):
            assert np.isfinite(expected).all()
            np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance, strict=True)
        return len(replays)

    return check


def test_outputs_and_gradients_outlive_later_replays(check):
    assert check(lambda: train(chain())) == (STEPS - 2) + (STEPS - 4)


@pytest.mark.simulated
def test_a_replay_is_a_copy_in_a_graph_and_a_copy_out(counting):
    layer, x, grad = chain(), batch(0), batch(1)
    train(layer)
    with counting() as counts:
        layer(x).backward(grad)
    assert (counts["graph_launches"], counts["launches"]) == (2, 4)
    assert not any(counts[key] for key in ("synchronizations", "uploads", "cupy_launches"))


def test_inference_on_inputs_of_any_layout(check):
    def program():
        layer, wide = chain(), batch(9, 8, 13)
        inputs = [*map(batch, range(4)), batch(4, 6, 4).T, wide[::-2, 1::2], wide[:4, 1:7]]
        with paddle.no_grad():
            return [layer(x) for x in (*inputs, batch(5, 1, 6).expand([4, 6]))]

    assert check(program, tolerance=1e-6) == 6  # Sums follow the order of the memory.


def test_writes_to_parameters_and_to_a_fixed_input_are_seen(check):
    def program():
        layer, x, seen = chain(), batch(0), []
        optimizer = paddle.optimizer.SGD(0.1, parameters=layer.parameters())
        for step in range(STEPS):
            x.set_value(batch(step))
            seen.append(loss := layer(x).square().sum())
            loss.backward()
            optimizer.step()  # The gradients go on adding up.
        return [*seen, *layer.parameters()]

    assert check(program) == 8


def test_a_number_on_the_host_is_read_at_each_replay(check):
    def program():
        layer, scale, seen = Chain(), paddle.to_tensor(1.0, place="cpu"), []
        function = to_static(lambda x: layer(x * scale), full_graph=True)
        for step in range(5):
            scale.set_value(np.float32(step + 1))
            seen.append(function(batch(0)).detach())
        return seen

    assert check(program) == 3


def test_a_hook_may_give_a_gradient_on_the_host(check):
    def program():
        layer, seen = Chain(), []
        function = to_static(lambda x: layer(x).square().sum(), full_graph=True)
        for step in range(STEPS):
            loss = function(batch(0))
            loss.register_hook(lambda _, step=step: paddle.to_tensor(step + 1.0, place="cpu"))
            loss.backward()
            seen += gradients(layer)
        return seen

    assert check(program) == 8


def test_a_parameter_that_moves_is_recorded_again(check, replays):
    def program():
        layer, kept = chain(), []
        seen = train(layer)
        kept.append(layer.weights[1])
        layer.weights.add_parameter("1", layer.create_parameter([6]))
        return seen + train(layer, 12)

    check(program)
    assert len(set(replays)) == 4


def test_an_input_that_keeps_moving_is_copied(check, replays):
    def program():
        layer, inputs = chain(), [batch(seed) for seed in range(8)]
        with paddle.no_grad():
            return [layer(x) for x in inputs for _ in range(6)]

    assert check(program) > 30
    assert len(set(replays)) == 3


def test_two_forward_passes_before_backward(check):
    def program():
        layer, seen = chain(), []
        for step in range(STEPS):
            first, second = layer(batch(step)), layer(batch(step + 50))
            for y in (first, second) if step % 2 else (second, first):
                (y * y).sum().backward()
                seen += gradients(layer)
        return seen

    assert check(program) >= STEPS + 2


def test_a_retained_graph_keeps_its_values(check):
    def program():
        layer = chain()
        seen = train(layer)
        kept = layer(batch(20))
        for step in range(3):
            kept.backward(batch(step), retain_graph=True)
            seen += gradients(layer) + train(layer, 1)
        del kept
        return seen + train(layer, 1)

    assert check(program) == 8 + 1 + 3 + 2


def test_second_derivatives_keep_the_values_that_they_saved(check):
    def program():
        layer = chain()
        seen, weights = train(layer), layer.parameters()
        firsts = paddle.grad(layer(batch(20)).square().sum(), weights, create_graph=True)
        seen += train(layer, 2)
        return seen + paddle.grad(sum(each.square().sum() for each in firsts), weights)

    assert check(program) == 10


def test_running_statistics_move_at_each_replay(check):
    def program():
        layers = [each for _ in range(4) for each in (nn.BatchNorm1D(6), nn.Tanh())]
        layer = to_static(nn.Sequential(*layers), full_graph=True)
        return train(layer) + list(layer.state_dict().values())

    assert check(program) == 8


@pytest.mark.parametrize(
    "draw", [lambda x: F.dropout(x, 0.3), lambda x: x + paddle.rand(x.shape)], ids=["seed", "rand"]
)
def test_each_replay_draws_as_eager_code_does(check, replays, draw):
    def program(convert=to_static):
        x = batch(0)
        return train(convert(Chain(draw)), make_batch=lambda _: x)

    assert check(program) == 8
    assert sum(isinstance(each, cupy.cuda.Graph) for each in replays[0].actions) == 1
    paddle.seed(0)
    eager = program(lambda layer: layer)
    paddle.seed(0)
    for got, expected in zip(program(), eager, strict=True):
        np.testing.assert_allclose(got.numpy(), expected.numpy(), rtol=1e-4, atol=1e-5)


def test_an_assertion_is_made_at_each_replay(replays):
    layer = Chain()

    @to_static(full_graph=True)
    def function(x):
        y = layer(x)
        assert x.mean() < 10, "too large"
        return layer(y)

    with paddle.no_grad():
        expected, *_ = [function(batch(0)) for _ in range(4)]
        with pytest.raises(AssertionError, match="too large"):
            function(batch(0) + 100)
        np.testing.assert_array_equal(function(batch(0)).numpy(), expected.numpy())
    assert len(replays) == 4


def _says_so(x):
    replay.needs_host()
    return x


@pytest.mark.parametrize(
    "visit",
    [_says_so, lambda x: x * float(x.max()), lambda x: x + cupy.asarray(np.ones(6, "f"))],
    ids=["declared", "download", "upload"],
)
def test_a_kernel_that_needs_the_host_runs_between_graphs(check, monkeypatch, visit):
    calls = []

    def kernel(x, *attributes):
        result = visit(x)[::-1].copy()
        calls.append(None)
        return result * np.float32(1 + len(calls) / 100)

    monkeypatch.setitem(table.ENTRIES, "cumsum", table.Entry(kernel))

    def program():
        calls.clear()
        layer = Chain()
        function = to_static(lambda x: layer(layer(x).cumsum(0)), full_graph=True)
        with paddle.no_grad():
            return [function(batch(step)) for step in range(STEPS)]

    assert check(program) >= STEPS - 3


def test_a_users_op_is_never_recorded(check):
    calls = []

    def kernel(x):
        calls.append(None)
        return x + len(calls)

    @paddle.extend.primitive(kernel, infer=lambda x: (x.shape, x.dtype), grads=None)
    def count_calls(x: paddle.Tensor) -> paddle.Tensor:
        """Adds the number of its calls."""

    def program():
        calls.clear()
        layer = chain(count_calls)
        with paddle.no_grad():
            return [layer(batch(step)) for step in range(5)]

    assert check(program) == 3


def test_gradients_come_in_steps_and_a_listener_may_call_the_layer(check, monkeypatch, replays):
    monkeypatch.setattr(recording, "_DELIVERY_BYTES", 1)

    def program():
        layer, seen = chain(), []
        last = layer.weights[3]
        train(layer)
        last._edge.watchers = watchers = last._edge.watchers or paddle.core.node.Watchers()
        watchers.listeners = [lambda _: seen.extend([last.grad.clone(), layer(batch(30)).detach()])]
        return seen + train(layer, 2) + seen

    assert check(program) == 12
    assert sum(isinstance(each, cupy.cuda.Graph) for each in replays[-1].actions) >= 4


def test_another_threads_work_is_not_recorded(monkeypatch, replays):
    results, original = [], recording._Recorder._end_graph

    def end_graph(self):
        thread = threading.Thread(target=lambda: results.append(counter.add_(counter).numpy()))
        thread.start()
        thread.join()
        original(self)

    monkeypatch.setattr(recording._Recorder, "_end_graph", end_graph)
    counter = paddle.ones([2])
    train(chain())
    assert len(replays) == 8
    assert [each[0] for each in results] == [2, 4] and counter.tolist() == [4, 4]


def test_threads_share_a_function(replays):
    layer, inputs, results = chain(), [batch(seed) for seed in range(18)], {}

    def work(positions):
        for at in positions:
            results[at] = paddle.grad(layer(inputs[at]).square().sum(), layer.parameters())

    train(layer)
    threads = [threading.Thread(target=work, args=[range(at, 18, 3)]) for at in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(replays) > 8
    together = dict(results)
    work(range(18))
    for at in range(18):
        for got, expected in zip(together[at], results[at], strict=True):
            np.testing.assert_array_equal(got.numpy(), expected.numpy())


def test_a_recording_that_does_not_fit_is_given_up(check, monkeypatch):
    allocate, sizes = replayer._main_allocator(), []

    def scarce(size):
        sizes.append(size)
        if len(sizes) > 3:
            raise cupy.cuda.memory.OutOfMemoryError(size, 0)
        return allocate(size)

    monkeypatch.setattr(replayer, "_main_allocator", lambda: scarce)
    assert check(lambda: train(chain())) == 0
    assert len(sizes) == 4


def test_recordings_give_way_to_an_array_that_would_not_fit(replays):
    gc.collect()
    layer, x, pool = chain(), batch(0, 2**13, 6), cupy.get_default_memory_pool()
    pool.free_all_blocks()
    with paddle.no_grad():
        expected, *_ = [layer(x).numpy() for _ in range(3)]
        assert replays.pop() and not replays
        pool.free_all_blocks()
        pool.set_limit(pool.total_bytes())
        try:
            crowd = []
            while replayer._recorded:
                crowd.append(x + 1)
        finally:
            pool.set_limit(0)
        np.testing.assert_array_equal(layer(x).numpy(), expected)


def test_a_functions_recordings_go_with_it():
    train(chain())  # It fills the caches of kernels.
    gc.collect()
    before = paddle.device.cuda.memory_allocated()
    layer = chain()
    train(layer)
    assert paddle.device.cuda.memory_allocated() > before + 8192
    del layer
    gc.collect()
    assert paddle.device.cuda.memory_allocated() == before


def test_a_profiler_sees_each_kernel(replays):
    layer, seen = chain(), []
    train(layer)
    replays.clear()

    def watched(op):
        return lambda *arguments: (seen.append(op.name), linking.plain_kernel(op)(*arguments))[1]

    linking.wrap_kernels(watched)
    try:
        train(layer, 1)
    finally:
        linking.wrap_kernels(None)
    assert not replays and sum(name.startswith("fused") for name in seen) > 8
    train(layer, 1)
    assert len(replays) == 2


def test_a_change_of_flags_ends_a_recording(replays):
    layer = chain()
    train(layer)
    paddle.set_flags({"FLAGS_cudnn_deterministic": True})
    try:
        train(layer)
    finally:
        paddle.set_flags({"FLAGS_cudnn_deterministic": False})
    assert (len(replays), len(set(replays))) == (16, 4)


def test_one_launch_is_not_worth_a_graph(replays):
    function = to_static(lambda x: (x * x).tanh())
    assert all(function(batch(step)).shape == [4, 6] for step in range(4))
    assert not replays


class Tagger(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(20, 16), nn.Linear(16, 5)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, 0.1, "gelu")

    def forward(self, words):
        return self.head(self.encoder(self.words(words)))


def test_a_transformer_with_dropout_and_a_bad_index(check, replays):
    layers = []

    def program():
        layers.append(to_static(Tagger(), full_graph=True))
        return train(layers[-1], 6, lambda step: (batch(step).abs() * 4).astype("int64"))

    assert check(program, tolerance=1e-4) == 6  # cuDNN's attention may add in any order.
    with pytest.raises((IndexError, ValueError), match="embedding"):
        layers[-1](paddle.full([4, 6], 20, "int64")).numpy()
    assert len(replays) == 7


def test_a_mixed_precision_network_of_units(check, monkeypatch):
    monkeypatch.setitem(GPU_FLAGS, "FLAGS_cudnn_deterministic", True)

    def program():
        units = [
            each
            for _ in range(3)
            for each in (nn.Conv2D(8, 8, 3, 1, 1, bias_attr=False), nn.BatchNorm2D(8), nn.ReLU())
        ]
        layer = to_static(nn.Sequential(*units), full_graph=True)
        with paddle.amp.auto_cast():
            seen = train(layer, 6, lambda step: batch(step, 2, 8, 4, 4))
        return seen + list(layer.state_dict().values())

    assert check(program) == 6
