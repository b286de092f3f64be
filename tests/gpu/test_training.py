"""Layers, loaders, checkpoints, mixed precision and the libraries, on the GPU."""

import copy
from pathlib import Path

import cupy
import numpy as np
import pytest

import oarlock as paddle
from oarlock import Tensor, amp, device, extend, io, nn
from tests.test_docs import program_of

ROWS = np.random.default_rng(0).normal(size=(8, 4)).astype("float32")
LABELS = np.arange(8).reshape(8, 1) % 2


def small_model():
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2))


def train(model, optimizer):
    x = paddle.to_tensor(ROWS, place=model[0].weight.place)
    model(x).square().mean().backward()
    optimizer.step()
    optimizer.clear_grad()


def assert_same_weights(model, expected):
    for mine, theirs in zip(model.parameters(), expected.parameters(), strict=True):
        np.testing.assert_allclose(mine.numpy(), theirs.numpy(), rtol=2e-3, atol=2e-3)


def test_moving_a_layer_keeps_parameters_layouts_and_gradients():
    model = nn.Sequential(nn.Conv2D(3, 4, 3), nn.BatchNorm2D(4))
    model.register_buffer("steps", paddle.arange(3))
    weight = model[0].weight
    weight.grad = paddle.ones_like(weight)
    strides, values = weight._data.strides, weight.numpy()
    for place in (paddle.CUDAPlace(0), paddle.CPUPlace()):
        assert model.to(place)[0].weight is weight
        assert {x.place for x in (*model.state_dict().values(), weight.grad)} == {place}
        assert (weight._data.strides, weight.stop_gradient) == (strides, False)
        assert np.array_equal(weight.numpy(), values)
        assert (weight.grad.numpy() == 1).all()
    with device.device_guard("gpu"):
        assert nn.Conv2D(3, 4, 3).weight._data.strides == strides
    assert copy.deepcopy(model.cuda())[0].weight.is_cuda
    model.float16()
    assert (weight.dtype, model[1].weight.dtype) == (paddle.float16, paddle.float32)


def test_a_layer_that_does_not_fit_stays_whole_on_the_cpu():
    model, pool = (
        nn.Sequential(nn.Linear(2, 2), nn.Linear(2**13, 2**13)),
        cupy.get_default_memory_pool(),
    )
    device.empty_cache()
    pool.set_limit(pool.total_bytes() + 2**21)
    try:
        with pytest.raises(MemoryError, match="to: the GPU is out of memory"):
            model.cuda()
    finally:
        pool.set_limit(0)
    assert not any(x.is_cuda for x in model.parameters())


def test_lazy_parameters(on_gpu):
    with paddle.LazyGuard():
        layer = nn.Linear(1, 3, bias_attr=nn.initializer.Constant(2))
    assert not layer.bias._is_initialized()
    layer.bias.initialize()
    assert (layer.bias.is_cuda, layer.bias.tolist()) == (True, [2, 2, 2])


@pytest.mark.parametrize("name", ["Momentum", "Adam", "Lamb"])
def test_an_optimizers_state_follows_its_parameters(name):
    models = small_model(), small_model()
    for model, places in zip(models, (["cpu"] * 3, ["cpu", "gpu", "cpu"]), strict=True):
        optimizer = getattr(paddle.optimizer, name)(0.05, parameters=model.parameters())
        for place in places:
            train(model.to(place), optimizer)
    assert_same_weights(*models)


@pytest.mark.parametrize(("first", "second"), [("gpu", "cpu"), ("cpu", "gpu")])
def test_training_resumes_on_the_other_device(first, second, tmp_path):
    with device.device_guard(first):
        model = small_model()
        optimizer = paddle.optimizer.Adam(0.05, parameters=model.parameters())
        train(model, optimizer)
        paddle.save(model.state_dict(), tmp_path / "weights", safetensors=True)
        paddle.save(optimizer.state_dict(), tmp_path / "state")
        train(model, optimizer)
    with device.device_guard(second):
        resumed = small_model()
        optimizer = paddle.optimizer.Adam(0.05, parameters=resumed.parameters())
        weights = paddle.load(tmp_path / "weights")
        assert {x.is_cuda for x in weights.values()} == {second == "gpu"}
        resumed.set_state_dict(weights)
    optimizer.set_state_dict(paddle.load(tmp_path / "state"))
    train(resumed, optimizer)
    assert_same_weights(resumed, model)


def test_a_file_does_not_tell_its_device(tmp_path):
    model = nn.Conv2D(3, 4, 3).astype("bfloat16")
    for place in ("cpu", "gpu"):
        paddle.save(model.to(place).state_dict(), tmp_path / place)
    assert (tmp_path / "cpu").read_bytes() == (tmp_path / "gpu").read_bytes()


class MakesTensors(io.Dataset):
    def __len__(self):
        return len(ROWS)

    def __getitem__(self, index):
        row = paddle.to_tensor(ROWS[index]) + paddle.ones([4])
        return {"row": row, "was_on_gpu": row.is_cuda}


@pytest.mark.parametrize("workers", [0, 1])
def test_batches_arrive_on_the_current_device(on_gpu, workers):
    (batch,) = io.DataLoader(MakesTensors(), batch_size=8, num_workers=workers)
    assert batch["row"].is_cuda
    assert np.array_equal(batch["row"].numpy(), ROWS + 1)
    assert batch["was_on_gpu"].tolist() == [not workers] * 8
    (batch,) = io.DataLoader(MakesTensors(), places="cpu", batch_size=8, num_workers=workers)
    assert not batch["row"].is_cuda


def test_a_worker_refuses_tensors_on_the_gpu(on_gpu):
    with pytest.raises(RuntimeError, match="keep a dataset's tensors on the CPU"):
        list(io.DataLoader(io.TensorDataset([paddle.to_tensor(ROWS)]), num_workers=1))


def test_mixed_precision_concerns_only_the_gpu():
    on_cpu, on_gpu = small_model(), small_model().cuda()
    x = paddle.to_tensor(ROWS)
    with amp.auto_cast(dtype="bfloat16"):
        assert (on_cpu(x).dtype, on_gpu(x.cuda()).dtype) == (paddle.float32, paddle.bfloat16)
    amp.decorate([on_cpu, on_gpu], level="O2")
    assert (on_cpu[0].weight.dtype, on_gpu[0].weight.dtype) == (paddle.float32, paddle.float16)
    assert (amp.is_float16_supported(), amp.is_float16_supported("gpu")) == (False, True)


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_a_scaled_step_waits_once_and_skips_an_overflow(level, counting):
    expected, model = small_model(), small_model().cuda()
    train(expected, paddle.optimizer.Momentum(0.1, parameters=expected.parameters()))
    optimizer = paddle.optimizer.Momentum(0.1, parameters=model.parameters())
    amp.decorate(model, optimizer, level)
    scaler = amp.GradScaler(init_loss_scaling=2.0**30, decr_ratio=2.0**-23)
    x = paddle.to_tensor(ROWS).cuda()
    for _ in ("overflows", "steps"):
        with counting() as counts:
            with amp.auto_cast(level=level):
                loss = model(x).square().mean()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.clear_grad()
        assert counts["synchronizations"] <= 1
    assert scaler.state_dict()["scale"] == 128
    assert_same_weights(model, expected)


def test_a_model_fits_as_on_the_cpu():
    results = []
    for place in ("cpu", "gpu"):
        model = paddle.Model(small_model().to(place))
        optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
        model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy())
        data = io.TensorDataset([ROWS, LABELS])
        model.fit(data, batch_size=4, shuffle=False, verbose=0)
        logs = model.evaluate(data, batch_size=8, verbose=0)
        results.append([*logs["loss"], logs["acc"], model.summary((1, 4))["total_params"]])
    np.testing.assert_allclose(*results, rtol=5e-3)


def test_the_profiler_waits_for_each_op(on_gpu, counting, capsys):
    x = paddle.ones([256])
    targets = [paddle.profiler.ProfilerTarget.GPU]
    options = {"on_trace_ready": lambda _: None, "record_shapes": True, "profile_memory": True}
    with paddle.profiler.Profiler(targets=targets, **options) as profiler:
        x.tanh()
        assert device.current_stream().query()
    profiler.summary()
    assert "tanh" in capsys.readouterr().out


def test_anomalies_are_found(on_gpu):
    with paddle.autograd.detect_anomaly(), pytest.raises(Exception, match=r"log.*NaN"):
        paddle.to_tensor([-1.0]).log()


def test_recomputation_repeats_the_draws():
    gradients = []
    for run in (lambda f, x: f(x), paddle.distributed.fleet.utils.recompute):
        paddle.seed(1)
        x = paddle.to_tensor(ROWS, place="gpu", stop_gradient=False)
        run(lambda x: nn.functional.dropout(x).square(), x).sum().backward()
        gradients.append(x.grad.tolist())
    assert gradients[0] == gradients[1]


def test_a_py_layers_missing_gradient_is_on_the_gpu():
    class Twice(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            return x * 2, x * 3

        @staticmethod
        def backward(ctx, first, second):
            return first * 2 + second * 3

    x = paddle.to_tensor(ROWS, place="gpu", stop_gradient=False)
    Twice.apply(x)[0].sum().backward()
    assert (x.grad.is_cuda, set(x.grad.flatten().tolist())) == (True, {2})
    assert paddle.autograd.gradcheck(lambda x: x.sin(), [x[0].detach().double().requires_grad_()])


def test_ops_of_ones_own():
    @extend.elementwise(
        lambda x: np.sqrt(x * x + 1), grads={"x": lambda grad, x, out: grad * x / out}
    )
    def gpu_test_rule(x):
        """It can be compiled."""

    @extend.elementwise(np.i0, grads=None)
    def gpu_test_bessel(x):
        """It cannot."""

    @extend.primitive(np.flipud, infer=lambda x: x, grads=None)
    def gpu_test_flip(x: Tensor):
        """NumPy's array code."""

    x = paddle.to_tensor(ROWS)
    for op in (gpu_test_rule, gpu_test_bessel, gpu_test_flip):
        assert op(x.cuda()).is_cuda
        np.testing.assert_allclose(op(x.cuda()).numpy(), op(x).numpy(), rtol=1e-6)


def test_a_predictor_runs_where_its_config_says(tmp_path):
    model, prefix = small_model(), str(tmp_path / "model")
    expected = model(paddle.to_tensor(ROWS)).numpy()
    paddle.jit.save(model.cuda(), prefix, [paddle.static.InputSpec([None, 4])])
    config = paddle.inference.Config(tmp_path)
    config.enable_use_gpu(100, 0)
    for uses_gpu in (True, False):
        assert config.use_gpu() == uses_gpu
        (output,) = paddle.inference.create_predictor(config).run([paddle.to_tensor(ROWS)])
        assert output.is_cuda == uses_gpu
        np.testing.assert_allclose(output.numpy(), expected, atol=5e-3)
        config.disable_gpu()


def test_an_onnx_file_does_not_tell_its_device(tmp_path):
    pytest.importorskip("onnx")
    model = small_model()
    for place in ("cpu", "gpu"):
        with device.device_guard(place):
            path, spec = tmp_path / place / "model", [paddle.static.InputSpec([None, 4])]
            paddle.onnx.export(model.to(place), path, spec, opset_version=17)
    first, second = (path.read_bytes() for path in tmp_path.glob("*/model.onnx"))
    assert first == second


def test_the_manuals_examples_run(write, python):
    page = Path(__file__).parents[2] / "docs/gpu.md"
    python("-m", "oarlock", "run", write("examples.py", program_of(page.read_text("utf-8"))))
