"""A graph traced at one size equals eager at the others, and needs no guard to say so."""

import math

import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.core.interpreter import interpret
from oarlock.core.mode import intercepting
from oarlock.core.op import TensorType
from oarlock.core.tensor import wrap
from oarlock.core.tracing import Tracer, trace
from oarlock.foundation.dims import UnknownSizeError
from oarlock.foundation.dtypes import FLOAT64
from oarlock.incubate.operators.resnet_unit import resnet_unit
from oarlock.nn import functional as F
from oarlock.static import InputSpec
from tests.autograd.helpers import assert_close, constant, random_variable
from tests.jit.support import Traces, check

# Every letter in an input's shape gets a symbol of its own.
SIZES = [
    {"n": 3, "m": 3, "h": 6, "w": 8},
    {"n": 1, "m": 1, "h": 1, "w": 1},
    {"n": 2, "m": 1, "h": 7, "w": 2},
    {"n": 1, "m": 4, "h": 3, "w": 5},
    {"n": 5, "m": 5, "h": 2, "w": 11},
    {"n": 0, "m": 0, "h": 4, "w": 3},
]


def weight(*shape):
    return (paddle.arange(1, math.prod(shape) + 1, dtype="float64") ** 2).sin().reshape(shape)


def conv_norm(x, filters, size, stride=1, training=True):
    y = F.conv2d(x, weight(filters, x.shape[1], size, size), None, stride, size // 2)
    mean, variance = paddle.zeros([filters], x.dtype), paddle.ones([filters], x.dtype)
    y = F.batch_norm(y, mean, variance, weight(filters), weight(filters) + 1, training)
    return y, mean, variance


def resnet(x, training=True):
    x = F.max_pool2d(F.relu(conv_norm(x, 4, 3, 2, training)[0]), 3, 2, 1)
    main, mean, variance = conv_norm(x, 4, 3, 2, training)
    shortcut = conv_norm(F.avg_pool2d(x, 2, 2, ceil_mode=True), 4, 1, 1, training)[0]
    features = F.adaptive_avg_pool2d(F.relu(main + shortcut), 1).flatten(1)
    return F.linear(F.dropout(features, 0.3, training=training), weight(4, 3)), mean, variance


def fused_unit(x, scale):
    def branch(size):
        statistics = paddle.zeros([4], x.dtype), paddle.ones([4], x.dtype)
        return weight(4, 2, size, size), scale, scale * 2, *statistics

    main, shortcut = branch(1), branch(1)
    settings = (2, 2, 0, 1, 1, 0.9, 1e-5, "NCHW", False, True, False, False, "relu")
    return resnet_unit(x, *main, x * x, *shortcut, *settings), *main[3:], *shortcut[3:]


def attention(x):
    batch, length, width = x.shape
    x = F.layer_norm(x + weight(16, width)[:length], width)
    heads = F.linear(x, weight(width, 3 * width)).reshape([batch, length, 3, 2, -1])
    q, k, v = heads.transpose([2, 0, 3, 1, 4]).unbind()
    scores = paddle.matmul(q, k, transpose_y=True) * length**-0.5
    allowed = paddle.tril(paddle.ones([length, length], "bool"))
    scores = scores.masked_fill(~allowed, -1e9) + paddle.arange(length) / length
    mixed = (F.softmax(scores) @ v).transpose([0, 2, 1, 3])
    return mixed.reshape([batch, length, -1]), mixed.contiguous().view([0, -1, width])[:, -1]


def unet(x):
    low = F.conv2d(x, weight(2, 2, 3, 3), stride=2, padding="SAME")
    up = F.interpolate(low, scale_factor=2)
    rows, columns = x.shape[2] - up.shape[2], x.shape[3] - up.shape[3]
    fitted = F.pad(up, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])
    resized = F.interpolate(low, size=x.shape[2:], mode="bilinear")
    return paddle.concat([x, fitted, resized], 1)


def labels_of(y):
    return (y > 0).astype("int64")


def written(x, y):
    x = x * 1
    x[:, 0] = 2
    x[1:, -1] = x[:-1, 0] * x.shape[0]
    x[:, ::2].add_(y)
    return x


def unpacked_shape(x):
    batch, channels, height, width = paddle.shape(x)
    rows = x.reshape([batch * channels, height, -1])
    return rows[:, : height // 2 + 1, width - 1] / width, paddle.zeros([batch + 1, 2])


def scaled_shape(x):
    size = (paddle.shape(x)[2:].astype("float32") * 1.7).astype("int32")
    return F.interpolate(x, size=size + paddle.to_tensor([1, 2], "int32"))


def edited_shape(x):
    shape = paddle.shape(x)
    shape[0] = shape[0] * 2
    return x.tile([2, 1]).reshape(shape), paddle.ones(paddle.concat([shape[1:], shape[:1]]))


def by_counter(x):
    position = (x[0, 0] > 0).astype("int64") - 1
    y = x * 1
    y[position] = x[position] * 2 + x[:, position].sum()
    y[0, position] = position
    return y, x[position, position], paddle.zeros([2]).fill_(position)


def counter_among_indices(x):
    position = (x.sum() > 0).astype("int64")
    y = x * 1
    y[:, position, :, [0, -1]] = x[:, 1 - position, :, [0, 0]]
    return y, x[:, position, [0, -1, 0]], x[[0, 0], position, [-1, 0]]


IMAGES, MATRIX = ["n 2 h w"], ["n w"]
PROGRAMS = {
    "resnet in training": (resnet, IMAGES),
    "resnet at inference": (lambda x: resnet(x, training=False), IMAGES),
    "resnet_unit": (fused_unit, ["n 2 h w", "4"]),
    "pools": (lambda x: (F.max_pool2d(x, 2), F.avg_pool2d(x, 3, 2, "SAME")), IMAGES),
    "adaptive pools": (lambda x: F.adaptive_max_pool2d(x, [None, x.shape[3] // 2 + 1]), IMAGES),
    "attention": (attention, ["n w 4"]),
    "unet": (unet, IMAGES),
    "scale factors": (
        lambda x: [F.interpolate(x, None, s, "bilinear") for s in (1.1, 2.3, 1.0)],
        IMAGES,
    ),
    "shrinking": (lambda x: F.interpolate(x, scale_factor=0.7, mode="bicubic"), IMAGES),
    "padding": (lambda x: [F.pad(x, [1, 1, 0, 1], m) for m in ("reflect", "replicate")], IMAGES),
    "cross_entropy": (lambda x, y: F.cross_entropy(x, labels_of(y)), ["n 3", "m"]),
    "weighted losses": (
        lambda x, y: (
            F.cross_entropy(x, labels_of(y), weight(3).abs(), 1, label_smoothing=0.1),
            F.cross_entropy(x, labels_of(y), reduction="none"),
            F.nll_loss(x, labels_of(y)),
        ),
        ["n 3", "m 1"],
    ),
    "binary loss": (
        lambda x, y: F.binary_cross_entropy_with_logits(x, (y > 0).astype(x.dtype)),
        ["n w", "m w"],
    ),
    "two batches": (lambda x, y: (F.mse_loss(x, y), (x * y).mean(0), x + y + x), ["n 2", "m 2"]),
    "batched products": (lambda x, y: (x @ y).flatten(), ["n 2 w", "m w 2"]),
    "bmm": (paddle.bmm, ["n 2 w", "m w 2"]),
    "stack": (lambda x, y: paddle.stack([x, y], 1), ["n 2", "m 2"]),
    "concat": (lambda x, y: paddle.concat([x, y])[x.shape[0] - 1 :], ["n w", "m w"]),
    "slices": (
        lambda x: (x[:, 1:] - x[:, :-1], x[: x.shape[0] // 2], x[::2], x[-2:, 4:1:-2], x[::-1]),
        MATRIX,
    ),
    "computed bounds": (lambda x: (x[: x.shape[0] - 2], x[:, 3 - x.shape[1] :: 3]), MATRIX),
    "positions": (lambda x: (x[:, -1], x[:, x.shape[1] // 2], x[:, x.shape[1] - 2]), MATRIX),
    "writes": (written, ["n w", "m 1"]),
    "chunk": (lambda x: paddle.chunk(x, 2, 1), MATRIX),
    "split": (lambda x: paddle.split(x, [1, -1, x.shape[1] // 3], 1), MATRIX),
    "repeats": (
        lambda x: (
            x[:, None].expand([-1, x.shape[1], -1]),
            x.tile([x.shape[1], 2]),
            x.repeat_interleave(x.shape[0], 1),
        ),
        MATRIX,
    ),
    "reordering": (lambda x: (x.roll(3, 1), x.flip(0), x.sort(), *x.topk(2)), MATRIX),
    "take_along_axis": (
        lambda x, y: paddle.take_along_axis(x, labels_of(y), 1),
        ["n 2", "m 3"],
    ),
    "statistics": (lambda x: (x.mean(0), x.var(1, False), x.logsumexp(1), x.cumsum(1)), MATRIX),
    "diagonals": (lambda x: (x.diagonal(1), x * paddle.eye(*x.shape, x.dtype)), MATRIX),
    "sizes as operands": (
        lambda x: (
            x / x.shape[1] + x.shape[0] * x,
            x.shape[1] ** x - x ** x.shape[1],
            (x > x.shape[0] - 2) | (x.shape[1] == x),
            labels_of(x).astype("int32") * x.shape[0],
            labels_of(x) * (x.shape[0] / 2),
            x.scale(1 / x.shape[1], x.shape[0]).clip(-x.shape[1], x.shape[0] * 0.5),
        ),
        MATRIX,
    ),
    "rounded sizes": (
        lambda x: (x[:, : math.ceil(x.shape[1] * 0.3)], x[:, round(x.shape[1] / 3) :]),
        MATRIX,
    ),
    "progressions": (
        lambda x: (
            paddle.arange(1, x.shape[1], 2),
            paddle.arange(0, x.shape[1] / 3, 0.1),
            paddle.linspace(0, x.shape[1], x.shape[0]),
            paddle.full([x.shape[0]], x.shape[1]),
        ),
        MATRIX,
    ),
    "to_tensor": (
        lambda x: (
            paddle.to_tensor(x.shape),
            paddle.to_tensor([[x.shape[0] / 2], [1]]),
            paddle.to_tensor([x.sum(), x.shape[1], 0.5]),
            paddle.to_tensor([x, x]),
            x.sum() / paddle.numel(x.sum(0)),
        ),
        MATRIX,
    ),
    "reshape by shape": (lambda x: paddle.reshape(x, [paddle.shape(x)[0], -1]), IMAGES),
    "resize by shape": (lambda x: F.interpolate(x[:, :, ::2], paddle.shape(x)[2:]), IMAGES),
    "unpacked shape": (unpacked_shape, IMAGES),
    "scaled shape": (scaled_shape, IMAGES),
    "edited shape": (edited_shape, MATRIX),
    "tensor counter": (by_counter, MATRIX),
    "tensor counter among indices": (counter_among_indices, IMAGES),
    "tensors as numbers": (
        lambda x: (x.scale(x.sum(), x[0, :1]), x.clip(x.mean()), paddle.full([2], x.max())),
        MATRIX,
    ),
    "masked reductions": (lambda x: (x[x > -9].mean(), x[x > 1].sum(), x[x > -9].max()), MATRIX),
    "masked rows": (
        lambda x, y: (x[y > 0].reshape([-1, 2, x.shape[1]]), x[y > 0][1:] / x[y > 0].shape[0]),
        ["n w", "m"],
    ),
    "masks joined": (
        lambda x: (
            paddle.concat([x[x > 0], paddle.masked_select(x, x < 0)]).reshape([-1, 1])[::2],
            paddle.stack([x[x > 0], (x * 2)[x > 0]]),
            x[x > 0] * x.exp()[x > 0],
        ),
        MATRIX,
    ),
    "nonzero": (
        lambda x: (paddle.gather_nd(x, paddle.nonzero(x > 0)), *paddle.where(x[:, 0] > 0)),
        MATRIX,
    ),
    "unique": (lambda x: paddle.unique(labels_of(x), True, True, True), MATRIX),
}


def inputs_at(shapes, sizes):
    return [
        random_variable(*(sizes[a] if a in sizes else int(a) for a in shape.split()), seed=seed)
        for seed, shape in enumerate(shapes)
    ]


def listed(function):
    def run(*inputs):
        results = function(*inputs)
        return list(results) if isinstance(results, list | tuple) else [results]

    return run


def with_gradients(function):
    def run(*inputs):
        results = function(*inputs)
        losses = [y.sin().sum() for y in results if not y.stop_gradient]
        grads = paddle.grad(losses, inputs, allow_unused=True) if losses else []
        return [*results, *(grad for grad in grads if grad is not None)]

    return run


def traced(function, shapes, sizes):
    axes = [(i, j) for i, s in enumerate(shapes) for j, a in enumerate(s.split()) if a in sizes]
    graph = trace(function, inputs_at(shapes, sizes), axes)
    graph.verify()
    return graph


def finished(function, inputs):
    """A GPU raises for a bad index only when it is waited for."""
    try:
        return function(*inputs)
    finally:
        paddle.device.synchronize()


def assert_agree(actual, expected, shapes):
    """Wherever one raises, so must the other."""
    compared = 0
    for sizes in SIZES:
        paddle.seed(0)
        try:
            wanted = finished(expected, inputs_at(shapes, sizes))
        except (ValueError, IndexError, ZeroDivisionError):
            with pytest.raises((ValueError, IndexError, ZeroDivisionError)):
                finished(actual, inputs_at(shapes, sizes))
            continue
        paddle.seed(0)
        for x, y in zip(actual(*inputs_at(shapes, sizes)), wanted, strict=True):
            assert x.dtype == y.dtype
            assert_close(x, y)
        compared += 1
    assert compared >= 2


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("example", [0, 1], ids=["typical", "all ones"])
def test_one_graph_serves_every_size(name, example):
    function, shapes = listed(PROGRAMS[name][0]), PROGRAMS[name][1]
    graph = traced(function, shapes, SIZES[example])
    assert list(map(str, graph.guards)) == []
    run = with_gradients(lambda *inputs: interpret(graph, inputs))
    assert_agree(run, with_gradients(function), shapes)


@pytest.mark.parametrize("name", PROGRAMS)
def test_so_does_a_traced_backward_pass(name):
    function, shapes = with_gradients(listed(PROGRAMS[name][0])), PROGRAMS[name][1]
    graph = traced(function, shapes, SIZES[0])
    assert list(map(str, graph.guards)) == []
    assert_agree(lambda *inputs: interpret(graph, inputs), function, shapes)


@pytest.mark.parametrize("name", ["resnet in training", "attention", "unet", "two batches"])
def test_a_graph_can_be_traced_again_and_needs_no_examples(name):
    function, shapes = listed(PROGRAMS[name][0]), PROGRAMS[name][1]
    inner, tracer = traced(function, shapes, SIZES[0]), Tracer()
    for shape in shapes:
        sizes = tuple(int(a) if a.isdigit() else tracer.new_size(None) for a in shape.split())
        tracer.graph.inputs.append(tracer.new_value(TensorType(sizes, FLOAT64)))
    with intercepting(tracer):
        outputs = interpret(inner, list(map(wrap, tracer.graph.inputs)))
    tracer.graph.outputs = list(map(tracer.value_of, outputs))
    assert_agree(lambda *inputs: interpret(tracer.graph, inputs), function, shapes)


def specs_of(shapes):
    sizes = ([int(a) if a.isdigit() else None for a in shape.split()] for shape in shapes)
    return [InputSpec(shape, "float64") for shape in sizes]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_saved_program_serves_every_size(name, tmp_path):
    function, shapes = listed(PROGRAMS[name][0]), PROGRAMS[name][1]
    paddle.jit.save(paddle.jit.to_static(function, specs_of(shapes)), str(tmp_path / "program"))
    assert_agree(listed(paddle.jit.load(str(tmp_path / "program"))), function, shapes)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_converted_function_is_traced_once(name):
    function, shapes = listed(PROGRAMS[name][0]), PROGRAMS[name][1]
    converted = paddle.jit.to_static(function, specs_of(shapes), full_graph=True)
    with Traces() as traces:
        assert_agree(with_gradients(converted), with_gradients(function), shapes)
    assert traces.count == 1


def test_a_bias_before_batch_norm_survives_a_single_value_per_channel():
    paddle.seed(0)
    bias = nn.initializer.Constant(0.5)
    model = nn.Sequential(nn.Conv2D(2, 3, 1, bias_attr=bias), nn.BatchNorm2D(3), nn.ReLU())
    batches = [paddle.randn([size, 2, 1, 1]) for size in (1, 4)]
    check(model, *batches, input_spec=[InputSpec([None, 2, None, None])])


def test_a_size_does_not_overflow_float16():
    graph = trace(lambda x: [x / x.shape[0]], [paddle.ones([2], "float16")], [(0, 0)])
    x = paddle.full([70_000], 700, "float16")
    assert interpret(graph, [x])[0][0].item() == pytest.approx(0.01, rel=1e-3)


def test_a_converted_function_does_not_bake_in_a_tensor_that_a_layer_reads():
    layer = nn.Dropout(0.5)
    layer.p = paddle.to_tensor(0.5)
    with pytest.raises(Exception, match="value of a traced tensor"):
        paddle.jit.to_static(lambda x: layer(x), full_graph=True)(paddle.ones([2]))


def test_second_derivatives_of_batch_norm_follow_a_single_value_per_channel():
    def function(x):
        (grad,) = paddle.grad(conv_norm(x, 3, 1)[0].sin().sum(), x, create_graph=True)
        return [grad]

    function = with_gradients(function)
    graph = traced(function, IMAGES, SIZES[0])
    assert graph.guards == []
    assert_agree(lambda x: interpret(graph, [x]), function, IMAGES)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.squeeze(),
        lambda x: x * len(x),
        lambda x: sum(row for row in x),
        lambda x: x / math.sqrt(x.shape[0]),
        lambda x: x * {3: 2.0}.get(x.shape[0], 1.0),
        lambda x: x * len(f"{x.shape[0] * 4}"),
        lambda x: x * 2 if paddle.shape(x)[0] > 2 else x,
        lambda x: x * float(paddle.shape(x).numpy()[0]),
        lambda x: x * int(paddle.shape(x).max()),
    ],
)
def test_a_real_decision_is_guarded(function):
    graph = traced(listed(function), ["n 2"], SIZES[0])
    x = random_variable(3, 2)
    assert_close(interpret(graph, [x])[0], function(x))
    with pytest.raises(ValueError, match="graph: needs"):
        interpret(graph, [random_variable(1, 2)])


@pytest.mark.parametrize(
    "function",
    [lambda y: y.squeeze(), lambda y: y * len(y), lambda y: y.unbind()],
)
def test_a_decision_on_a_size_that_data_decides_is_refused(function):
    with pytest.raises(UnknownSizeError):
        traced(listed(lambda x: function(x[x > 0])), MATRIX, SIZES[0])


@pytest.mark.parametrize("copied", [lambda x: x.reshape([-1]), lambda x: x.contiguous()])
def test_a_write_guards_a_copy_that_other_sizes_would_make_a_view(copied):
    def function(x):
        y = x * 1
        flat = copied(y.T)
        flat[0] = 5
        return [y, flat]

    graph = traced(function, ["n 2"], SIZES[0])
    batch = random_variable(4, 2)
    for x, y in zip(interpret(graph, [batch]), function(batch), strict=True):
        assert_close(x, y)
    with pytest.raises(ValueError, match="graph: needs"):
        interpret(graph, [random_variable(1, 2)])
    with pytest.raises(NotImplementedError, match="clone"):
        traced(function, ["n 2"], SIZES[1])


def test_a_write_through_a_position_that_data_decides_is_refused():
    def function(x):
        y = x * 1
        y[(x.sum() > 0).astype("int64")][0] = 5
        return [y]

    with pytest.raises(NotImplementedError, match="single subscript"):
        traced(function, MATRIX, SIZES[0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, outside: x[:: (x.sum() > 0).astype("int64") + 1],
        lambda x, outside: x.reshape([paddle.shape(x)[0] * outside, -1]),
        lambda x, outside: x * paddle.randint(0, 5, []).item(),
    ],
)
def test_only_literals_and_sizes_are_known(function):
    outside = paddle.to_tensor(1)
    with pytest.raises(NotImplementedError, match="reading the value of a traced tensor"):
        traced(lambda x: [function(x, outside)], MATRIX, SIZES[0])


def test_a_tensor_from_outside_stays_an_operand():
    position, factor = paddle.to_tensor(1), constant(2.0)
    graph = traced(lambda x: [x[position].scale(factor)], ["3 2"], {})
    for array in graph.constants.values():
        array *= 2
    x = random_variable(3, 2)
    assert_close(interpret(graph, [x])[0], x[2] * 4)


def test_a_long_chain_of_known_values_needs_no_recursion():
    def function(x):
        total = paddle.shape(x)[0]
        for _ in range(1500):
            total = total + 1
        return [paddle.zeros([total])]

    assert interpret(traced(function, ["n"], SIZES[0]), [random_variable(2)])[0].shape == [1502]


@pytest.mark.parametrize(
    "action", [lambda: paddle.seed(1), paddle.get_rng_state, lambda: nn.Linear(2, 2)]
)
def test_randomness_that_no_op_records_is_refused(action):
    with pytest.raises(NotImplementedError, match="inside a traced function"):
        traced(lambda x: [action(), x][1:], MATRIX, SIZES[0])
