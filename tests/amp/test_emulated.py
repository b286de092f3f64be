"""The mechanism, which on a CPU runs only when it is emulated."""

import contextlib
import copy

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import amp, nn
from oarlock.distributed.fleet.utils import recompute
from oarlock.incubate.operators import ResNetUnit

HALF, SINGLE = paddle.float16, paddle.float32


@pytest.fixture(autouse=True)
def emulated(monkeypatch):
    monkeypatch.setenv("OARLOCK_EMULATE_AMP", "1")
    paddle.seed(0)


def network():
    return nn.Sequential(
        nn.Conv2D(2, 4, 3),
        nn.BatchNorm2D(4),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16, 6),
        nn.GELU(),
        nn.LayerNorm(6),
        nn.Linear(6, 3),
    )


def dtypes_of_a_few_ops():
    x = paddle.ones([2, 2])
    product = x @ x
    results = product, F.relu(x), F.relu(product), product.exp(), paddle.concat([x, product])
    return [result.dtype for result in results]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [HALF, SINGLE, HALF, SINGLE, SINGLE]),
        ({"level": "OD"}, [HALF, SINGLE, SINGLE, SINGLE, SINGLE]),
        ({"level": "O2", "use_promote": False}, [HALF, HALF, HALF, SINGLE, SINGLE]),
        (
            {"custom_white_list": ["exp"], "custom_black_list": ["relu"]},
            [HALF, SINGLE, SINGLE, HALF, SINGLE],
        ),
        ({"custom_black_list": ["matmul_v2"]}, [SINGLE] * 5),
        ({"level": "O0"}, [SINGLE] * 5),
    ],
)
def test_ops_follow_their_class_the_level_and_the_lists(options, expected):
    with amp.auto_cast(**options):
        assert dtypes_of_a_few_ops() == expected
    assert dtypes_of_a_few_ops() == [SINGLE] * 5


def test_without_emulation_it_only_warns(monkeypatch):
    monkeypatch.delenv("OARLOCK_EMULATE_AMP")
    with pytest.warns(UserWarning, match="no effect on a CPU"), amp.auto_cast():
        assert dtypes_of_a_few_ops() == [SINGLE] * 5


def test_the_innermost_block_decides():
    x = paddle.ones([2, 2])
    with paddle.autocast("cpu", paddle.bfloat16), paddle.autograd.detect_anomaly():
        with amp.auto_cast(False):
            assert (x @ x).dtype == SINGLE
            assert not paddle.is_autocast_enabled()
        with amp.auto_cast():
            assert (x @ x).dtype == HALF
        assert paddle.get_autocast_dtype() == "bfloat16"
        assert (x @ x).dtype == paddle.bfloat16
        assert (x.astype("float64") @ x.astype("float64")).dtype == paddle.float64


def test_writes_and_views_keep_their_tensors():
    x = paddle.zeros([2], "float16")
    with amp.auto_cast(level="OD"):
        x.reshape([2, 1]).exp_()
        x[0] = 3
    assert (x.dtype, x.tolist()) == (HALF, [3, 1])


def outcome(model, call, backward_inside=False):
    model.clear_gradients(False)
    x = paddle.arange(96, dtype="float32").sin().reshape([3, 2, 4, 4])
    with contextlib.ExitStack() as stack:
        stack.enter_context(amp.auto_cast())
        result = call(x)
        loss = (result * paddle.to_tensor([1.0, -2.0, 3.0])).square().mean()
        if not backward_inside:
            stack.close()
        loss.backward()
    assert result.dtype == HALF
    return np.concatenate(
        [
            x.numpy().ravel()
            for x in [
                result,
                *(p.grad for p in model.parameters() if p.trainable and p.grad is not None),
            ]
        ]
    )


@pytest.mark.parametrize("backward_inside", [False, True])
def test_to_static_and_recompute_equal_eager(backward_inside):
    model = network()
    expected = outcome(model, model)
    assert np.array_equal(outcome(model, model, backward_inside), expected)
    assert np.array_equal(outcome(model, lambda x: recompute(model, x), backward_inside), expected)
    converted = paddle.jit.to_static(model.forward, full_graph=True)
    assert converted(paddle.ones([3, 2, 4, 4])).dtype == SINGLE
    np.testing.assert_allclose(outcome(model, converted, backward_inside), expected, 1e-2, 1e-2)
    assert converted(paddle.ones([3, 2, 4, 4])).dtype == SINGLE


def test_a_block_inside_a_converted_function():
    @paddle.jit.to_static(full_graph=True)
    def both(x):
        with amp.auto_cast(dtype="bfloat16"):
            low = x @ x if x.sum() > 0 else x @ -x
        return low, x @ x

    assert [each.dtype for each in both(paddle.ones([2, 2]))] == [paddle.bfloat16, SINGLE]


@pytest.mark.parametrize("convert", [lambda f: f, paddle.jit.to_static(full_graph=True)])
def test_a_py_layer_casts_in_forward_only(convert):
    class Square(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x @ x

        @staticmethod
        def backward(ctx, grad):
            return 2 * grad.astype("float32") @ ctx.saved_tensor()[0]

    x = paddle.to_tensor([[1.0001]], stop_gradient=False)
    with amp.auto_cast():
        square = convert(lambda x: Square.apply(x))(x)
        square.backward()
    assert (square.item(), x.grad.item()) == (1, 2 * x.item())


def test_a_fused_unit_keeps_its_statistics_in_float32():
    unit, x = ResNetUnit(2, 4, 3), paddle.randn([2, 4, 4, 2])
    exact = copy.deepcopy(unit)
    with amp.auto_cast():
        np.testing.assert_allclose(unit(x), exact(x), atol=0.02)
    assert unit.mean_x.dtype == SINGLE


def test_decorate_converts_only_a_units_filters():
    unit = amp.decorate(ResNetUnit(2, 4, 3, has_shortcut=True, num_channels_z=2), level="O2")
    halves = [name for name, each in unit.named_parameters() if each.dtype == HALF]
    assert halves == ["filter_x", "filter_z"]


def test_batch_norm_and_units_take_half_images_with_float32_vectors():
    norm, unit = nn.BatchNorm2D(1).eval(), ResNetUnit(1, 1, 1).eval()
    unit.filter_x.set_value(paddle.ones([1, 1, 1, 1]))
    # Float16 would round this mean to 2048.
    norm._mean.set_value(paddle.full([1], 2048.5))
    unit.mean_x.set_value(paddle.full([1, 1, 1, 1], 2048.5))
    x = paddle.full([1, 1, 1, 1], 2050.0)
    with amp.auto_cast():
        assert norm(x).dtype == SINGLE
        results = norm(x.astype(HALF)), unit(x)
    assert [(each.dtype, each.item()) for each in results] == [(HALF, 1.5)] * 2


@pytest.mark.parametrize(
    ("level", "dtype"), [("O1", "float16"), ("O2", "float16"), ("O2", "bfloat16")]
)
def test_training_learns(level, dtype):
    model, scaler = network(), amp.GradScaler()
    optimizer = paddle.optimizer.Adam(0.03, parameters=model.parameters())
    model, optimizer = amp.decorate(
        model, optimizer, level, dtype, save_dtype="float32", excluded_layers=model[7]
    )
    x, labels = paddle.randn([6, 2, 4, 4]), paddle.arange(6) % 3
    for _ in range(25):
        with amp.auto_cast(level=level, dtype=dtype):
            loss = F.cross_entropy(model(x), labels)
            scaler.scale(loss).backward()
            scaler.minimize(optimizer, loss)
        optimizer.clear_grad()
    assert loss.item() < 0.1
    low = SINGLE if level == "O1" else getattr(paddle, dtype)
    assert [model[n].weight.dtype for n in (0, 1, 4, 6, 7)] == [low, SINGLE, low, SINGLE, SINGLE]
    assert {value.dtype for value in model.state_dict().values()} == {SINGLE}
    assert ("master_weights" in optimizer.state_dict()) == (level == "O2")


def test_the_scaler_skips_overflows_and_adjusts(tmp_path):
    weights = [paddle.to_tensor([0.0], stop_gradient=False) for _ in range(2)]
    optimizers = [paddle.optimizer.SGD(1.0, [weight]) for weight in weights]
    scaler, scales = amp.GradScaler(init_loss_scaling=8, incr_every_n_steps=2), []
    for slope in (1, np.inf, 1, 1, np.nan):
        scaler.scale(weights[0] * slope + weights[1]).backward()
        for optimizer in optimizers:
            scaler.step(optimizer)
            optimizer.clear_grad()
        with pytest.raises(RuntimeError, match="between two steps"):
            scaler.step(optimizers[0])
        scaler.update()
        paddle.save(scaler.state_dict(), str(tmp_path / "state"))
        scaler = amp.GradScaler()
        scaler.load_state_dict(paddle.load(str(tmp_path / "state")))
        scales.append(scaler.scale(paddle.ones([])).item())
    assert scales == [8, 4, 4, 8, 4]
    assert [weight.item() for weight in weights] == [-3, -5]
