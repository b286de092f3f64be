"""The fused units in each of the ways that they can run, and the choice among those."""

import copy

import cupy
import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.backends import devices
from oarlock.backends.cuda.channels import sums
from oarlock.backends.cuda.cudnn import engines, plans, units, variants
from oarlock.backends.cuda.runtime import replay
from oarlock.foundation.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, UINT8
from oarlock.foundation.windows import Window
from oarlock.incubate.operators import ResNetUnit
from tests.gpu.kernel_calls import assert_near, checked, in_float64, on_gpu
from tests.gpu.kernel_pairs import assert_replays, flags, normal, uploaded

SUMS, NORM, NORM_GRAD = "convolution with sums", "batch norm", "batch norm's gradient"
FOLDED = "convolution, scale and shift"
SAME = Window((1, 1), (1, 1), (1, 1))


@pytest.fixture
def prefer(monkeypatch):
    """`prefer(*names)` tries those fused graphs first, and lists whether each try ran."""

    def prefer(*names):
        ran = []

        def run_best(key, elements, own, fused):
            for name in set(names) & set(fused):
                results = fused[name]()
                ran.append(results is not None)
                if results is not None:
                    return results
            return own()

        monkeypatch.setattr(variants, "run_best", run_best)
        return ran

    return prefer


@pytest.fixture
def fresh_choices(monkeypatch):
    monkeypatch.setattr(variants, "_choices", {})
    monkeypatch.setattr(variants, "_seconds_spent", 0.0)
    monkeypatch.setattr(variants, "LEAST_ELEMENTS", 1)


def require(ran):
    assert ran, "the graph was never tried"
    if not any(ran):
        pytest.skip("cuDNN has no engine for this graph here")


def arguments(dtype, residual, filters=32, from_batch=True, relu=True):
    wide = FLOAT64 if dtype == FLOAT64 else FLOAT32

    def branch(size, seed):
        scale, bias, mean, deviation = normal((4, filters), wide, seed)
        weight = (normal((filters, 32, 3, 3), FLOAT32, seed) / 16).astype(dtype)
        given = (None, None) if from_batch else (mean, deviation**2 + 0.5)
        return normal((2, size, size, 32), dtype, seed), weight, scale, bias, *given

    z, window_z = [None] * 6, None
    if residual == "add":
        z[0] = normal((2, 6, 6, filters), dtype, 1)
    elif residual == "shortcut":
        z, window_z = branch(12, 1), SAME._replace(stride=(2, 2))
    return *branch(6, 0), *z, SAME, window_z, 1, True, 1e-5, relu


@pytest.mark.parametrize("residual", [None, "add", "shortcut"])
@pytest.mark.parametrize(("dtype", "filters"), [(FLOAT16, 24), (FLOAT32, 3)])
def test_our_own_kernels(residual, dtype, filters):
    for from_batch, relu in ((True, True), (False, True), (True, False)):
        checked("resnet_unit", *arguments(dtype, residual, filters, from_batch, relu))


def test_relu6_masks_both_ends():
    x, weight, scale, bias = arguments(FLOAT16, None, 24)[:4]
    y, mask, *_ = checked("relu6_unit", x, weight, scale * 5, bias, None, None, SAME, 1, True, 1e-5)
    bits = np.unpackbits(mask, axis=1, bitorder="little")
    assert (y == 6).any()
    assert not bits[:, 24:].any()
    assert np.mean(bits[:, :24].ravel() != ((y > 0) & (y < 6)).ravel()) < 0.002


def test_the_last_step_can_be_made_again_bit_for_bit():
    given = arguments(FLOAT32, "shortcut", 3)
    y, _, conv_x, mean_x, variance_x, conv_z, *moments_z = on_gpu("resnet_unit", *given)
    branches = conv_x, [*given[2:4], mean_x, variance_x], conv_z, [*given[8:10], *moments_z]
    assert on_gpu("normalize_and_rectify", *branches, 3, 1e-5)[0].tobytes() == y.tobytes()


@pytest.mark.parametrize(
    ("name", "residual", "dtype", "relu"),
    [
        (SUMS, None, FLOAT16, True),
        (SUMS, "shortcut", FLOAT16, True),
        (NORM, None, FLOAT16, False),
        (NORM, None, BFLOAT16, True),
        (NORM, "add", FLOAT16, True),
    ],
)
def test_fused_graphs_of_the_forward_pass(prefer, name, residual, dtype, relu):
    ran, given = prefer(name), arguments(dtype, residual, relu=relu)
    checked("resnet_unit", *given, slack=2)
    require(ran)
    assert_replays("resnet_unit", given, -given[0])


@pytest.mark.parametrize(("has_mask", "keep_masked"), [(False, False), (True, False), (True, True)])
def test_the_fused_graph_of_the_gradient(prefer, has_mask, keep_masked):
    given = arguments(FLOAT16, "add")
    y, mask, conv, *moments = on_gpu("resnet_unit", *given)[:5]
    ran, dy, mask = prefer(NORM_GRAD), normal(y.shape, FLOAT16, 5), mask if has_mask else None
    checked("batch_norm_grad", dy, mask, conv, given[2], *moments, 3, 1e-5, True, keep_masked)
    require(ran)


@pytest.mark.parametrize("shape", [(50, 16), (3, 16, 4, 5)])
def test_plain_batch_norm_in_cudnn(prefer, shape):
    ran = prefer(NORM)
    checked("batch_norm", normal(shape, FLOAT16), *normal((2, 16)), None, None, 1, 1e-5)
    require(ran)


def test_timing_the_engines_does_not_add_to_the_sums(monkeypatch):
    monkeypatch.setattr(engines, "LEAST_TIMED_BYTES", 0)
    plans.clear()
    x, weight = uploaded(normal((2, 6, 6, 32), FLOAT16) + 1, np.ones((32, 3, 3, 32), FLOAT16) / 256)
    both = units.convolve_with_sums(x, weight, SAME)
    require([both is not None])
    y, totals = (devices.on_host(each).astype(FLOAT64) for each in both)
    np.testing.assert_allclose(totals, [y.sum((0, 1, 2)), (y * y).sum((0, 1, 2))], 2e-3)


def test_raw_sums_that_cancel_are_not_used(prefer):
    ran, means = prefer(SUMS), np.zeros(32)
    means[[3, 17, 18]] = 500, -100, 7 / 4
    x = (normal((8, 16, 16, 32)) / 4 + means).astype(FLOAT16)
    identity = np.eye(32, dtype=FLOAT16)[..., None, None]
    given = x, identity, *normal((2, 32)), *[None] * 8, Window(), None, 1, True, 1e-5, True
    variance = checked("resnet_unit", *given)[4]
    assert_near([variance * 16], [in_float64("resnet_unit", *given)[4] * 16], 1e-3)
    require(ran)


@pytest.mark.simulated
@pytest.mark.parametrize("has_engines", [True, False])
def test_a_trial_takes_a_faster_graph_if_there_is_one(fresh_choices, monkeypatch, has_engines):
    from tests.gpu.simulator import cudnn_graphs

    missing = set() if has_engines else {"GENSTATS", "BATCHNORM"}
    monkeypatch.setattr(cudnn_graphs, "without_engine", missing)
    times = iter([3.0, 1.0, 2.0])
    monkeypatch.setattr(variants, "milliseconds", lambda variant: next(times))
    plans.clear()
    for _ in range(2):
        cudnn_graphs.executed.clear()
        checked("resnet_unit", *arguments(FLOAT16, "add"))
    plans.clear()
    expected = ("CONV_FPROP", "GENSTATS") if has_engines else ("CONV_FPROP",)
    assert [kinds for kinds, _ in cudnn_graphs.executed] == [expected]


def test_a_variant_must_agree_and_be_faster(fresh_choices, monkeypatch):
    def results(offset, bits):
        return cupy.full(9000, 1 + offset, FLOAT64), cupy.full(9, bits, UINT8)

    def failing():
        raise RuntimeError("CUDNN_STATUS_EXECUTION_FAILED")

    def own():
        return results(0, 1)

    fused = {
        "absent": lambda: None,
        "failing": failing,
        "wrong": lambda: results(1, 1),
        "other bit order": lambda: results(0.001, 128),
        "right": lambda: results(0.002, 1),
        "slow": lambda: results(0.003, 1),
    }
    assert variants.milliseconds(own) >= 0
    times = {own: 5, fused["right"]: 3, fused["slow"]: 4}
    monkeypatch.setattr(variants, "milliseconds", lambda variant: times.get(variant, 1))

    def winner(key):
        return devices.on_host(variants.run_best(key, 1, own, fused)[0])[0]

    visits = replay.thread.host_visits
    variants.run_best("first", 1, own, fused)
    assert replay.thread.host_visits == visits, "a trial must not keep the op out of CUDA graphs"
    assert winner("first") == 1.002
    with flags(cudnn_deterministic=True):
        assert winner("first") == 1
    monkeypatch.setattr(variants, "MOST_SECONDS", -1)
    assert (winner("first"), winner("second")) == (1.002, 1)


class Block(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = ResNetUnit(16, 32, 3, stride=2)
        self.second = ResNetUnit(32, 32, 1, has_shortcut=True, num_channels_z=16, stride_z=2)
        self.third = ResNetUnit(32, 32, 1, fuse_add=True)

    def forward(self, x):
        y = self.second(self.first(x), x)
        return self.third(y, y)


def trained_once(block, x, call):
    x.stop_gradient = False
    with paddle.amp.auto_cast(x.dtype == paddle.float16):
        y = call(x)
    assert y.dtype == x.dtype
    y.astype("float32").square().sum().backward()
    grads = [each.grad for each in block.parameters() if each.trainable]
    assert {each.dtype for each in [*grads, *block.parameters()]} == {paddle.float32}
    parts = (y, *block.parameters()), (x.grad, *grads)
    return [[each.numpy().astype(FLOAT64) for each in part] for part in parts]


@pytest.mark.parametrize("names", [(), (SUMS,), (NORM, NORM_GRAD)], ids=str)
@pytest.mark.parametrize("is_static", [False, True])
def test_the_layer_trains_in_mixed_precision(prefer, names, is_static):
    paddle.seed(0)
    on_cpu, x = Block(), paddle.to_tensor(normal((4, 8, 8, 16), FLOAT16))
    block = copy.deepcopy(on_cpu).to("gpu")
    expected_state, expected_grads = trained_once(on_cpu, x.astype("float32"), on_cpu)
    prefer(*names)
    call = paddle.jit.to_static(block, full_graph=True) if is_static else block
    state, grads = trained_once(block, x.cuda(), call)
    assert_near(state, expected_state, 3e-3)
    # Each ReLU that rounding turns moves these by a few percent.
    for got, wanted in zip(grads, expected_grads, strict=True):
        assert np.linalg.norm(got - wanted) <= 0.1 * np.linalg.norm(wanted)


def test_a_step_with_trials_becomes_one_graph_each_way(fresh_choices, counting):
    paddle.seed(0)
    block = Block().to("gpu")
    twin, call = copy.deepcopy(block), paddle.jit.to_static(block, full_graph=True)
    for seed in range(6):
        x = paddle.to_tensor(normal((4, 8, 8, 16), FLOAT16, seed)).cuda()
        with counting() as counts:
            state, _ = trained_once(block, x, call)
        assert_near(state, trained_once(twin, x, twin)[0], 3e-3)
    assert counts["graph_launches"] == (2 if counts else 0)


@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize(("filters", "dtype"), [(24, "float16"), (3, "float32")])
def test_a_compiled_fork_adds_its_gradients_in_the_first_sweep(
    monkeypatch, is_frozen, filters, dtype
):
    paddle.seed(0)
    layers = [
        ResNetUnit(filters, filters, 1, has_shortcut=True, num_channels_z=filters),
        ResNetUnit(filters, filters, 1, fuse_add=True),
        ResNetUnit(filters, filters, 1, fuse_add=True),
    ]
    model = nn.LayerList(layers).to("gpu")
    if is_frozen:
        model.eval()

    def chain(x):
        for unit in model:
            x = unit(x, x)
        return x

    additions, gradients = [], sums.gradients
    monkeypatch.setattr(
        sums, "gradients", lambda *given: additions.append(len(given) > 5) or gradients(*given)
    )
    x = paddle.to_tensor(normal((3, 9, 9, filters))).astype(dtype)
    with flags(cudnn_deterministic=True):
        _, expected = trained_once(model, x.cuda(), chain)
        model.clear_gradients(False)
        _, grads = trained_once(model, x.cuda(), paddle.jit.to_static(chain, full_graph=True))
    assert sum(additions) == 2
    assert_near(grads, expected, 2e-3 if dtype == "float16" else 1e-5)


@pytest.mark.parametrize("names", [(), (FOLDED,)], ids=str)
@pytest.mark.parametrize("is_mixed", [False, True])
def test_compiled_inference_writes_only_results(prefer, names, is_mixed):
    paddle.seed(0)
    last = nn.Conv2D(32, 16, 1, data_format="NHWC"), nn.BatchNorm2D(16, data_format="NHWC")
    model, x = nn.Sequential(Block(), *last, nn.ReLU6()), paddle.randn([4, 8, 8, 16])
    model(x + 1)
    last[1].weight.set_value(paddle.full([16], 4.0))
    expected = model.eval()(x).numpy()
    assert (expected == 6).any()
    ran, converted = prefer(*names), paddle.jit.to_static(model.to("gpu"), full_graph=True)
    with paddle.no_grad(), paddle.amp.auto_cast(is_mixed):
        assert_near([converted(x.cuda()).numpy()], [expected], 1e-2 if is_mixed else 1e-4)
    if names:
        require(ran)
