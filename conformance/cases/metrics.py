"""`metric`, and what `amp` does on a CPU."""

from conformance.language import check, each, integers, layer, normal, tensor, uniform
from conformance.subject import paddle

values = check.using(gradients=False)
program = check.using(gradients=False, static=False)

values(
    "metric.accuracy",
    normal(9, 5, dtype=each("float32", "float64"), grad=False),
    integers(9, 1, dtype=each("int32", "int64")),
    each(1, 3, 5),
)
values("metric.accuracy", normal(9, 5), integers(8, 1))
values(
    "metric.accuracy",
    tensor([[1.0, 1.0, 0.0], [2.0, 2.0, 2.0]], grad=False),
    tensor([[0], [2]]),
    each(1, 2),
)


def counted(scores, labels):
    correct, total = paddle.zeros([], "int32"), paddle.zeros([], "int32")
    return paddle.metric.accuracy(scores, labels, 2, correct, total), correct, total


program(counted, normal(9, 5, grad=False), integers(9, 1))


def accuracies(scores, labels, **options):
    metric = paddle.metric.Accuracy(**options)
    batches = [metric.compute(scores[part], labels[part]) for part in (slice(4), slice(4, None))]
    latest = [floats(metric.update(each)) for each in batches]
    overall = floats(metric.accumulate())
    metric.reset()
    return batches, latest, overall, floats(metric.accumulate()), metric.name()


def floats(value):
    return list(map(float, value)) if isinstance(value, list) else float(value)


LABELS = each(integers(9), integers(9, 1), integers(9, 1, dtype="int32"), uniform(9, 5))
program(accuracies, normal(9, 5), LABELS, topk=each((1,), (2,), (1, 3), (1, 7)))
program(accuracies, normal(9, 3, 5), integers(9, 3, 1), topk=(1, 2), name="hit")


def binary(name, scores, labels, as_arrays=False, **options):
    metric = getattr(paddle.metric, name)(**options)
    for part in (slice(3), slice(3, None)):
        batch = scores[part], labels[part]
        metric.update(*([each.numpy() for each in batch] if as_arrays else batch))
    overall = float(metric.accumulate())
    metric.reset()
    return overall, float(metric.accumulate()), metric.name()


RATES = each("Precision", "Recall")
program(
    binary,
    RATES,
    each(uniform(30), uniform(30, 1)),
    integers(30, 1, high=each(1, 2)),
    each(False, True),
)
program(binary, RATES, tensor([0.5, 0.5, 0.51, 0.49, 1.0, 0.0]), tensor([1, 0, 1, 1, 0, 1]))
program(
    binary,
    "Auc",
    uniform(30, 2),
    integers(30, 1, high=each(1, 2)),
    each(False, True),
    num_thresholds=each(3, 4095),
)
program(binary, "Auc", tensor([[0, 1.0], [1, 0], [0, 1], [0.5, 0.5]]), tensor([1, 0, 0, 1]))
program(binary, "Auc", uniform(6, 2, low=2, high=3), integers(6, high=2))
program(
    lambda name: getattr(paddle.metric, name)().update([0.5], [1]),
    each("Precision", "Recall", "Auc"),
)


def mixed(network, x, level, dtype):
    optimizer = paddle.optimizer.Momentum(0.1, parameters=network.parameters())
    network, optimizer = paddle.amp.decorate(network, optimizer, level, dtype)
    scaler = paddle.amp.GradScaler(init_loss_scaling=1024)
    for is_minimized in (False, True):
        with paddle.amp.auto_cast(level=level, dtype=dtype, custom_black_list={"reduce_sum"}):
            queries = paddle.is_autocast_enabled(), paddle.get_autocast_dtype()
            loss = scaler.scale(network(x).square().mean())
        loss.backward()
        if is_minimized:
            scaler.minimize(optimizer, loss)
        else:
            scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
        optimizer.clear_grad()
    return (
        loss,
        queries,
        scaler.is_enable(),
        scaler.get_init_loss_scaling(),
        len(scaler.state_dict()),
    )


def entered(**options):
    with paddle.amp.auto_cast(**options):
        return paddle.amp.is_autocast_enabled()


program(
    mixed,
    layer("nn.Linear", 3, 2),
    normal(4, 3),
    each("O1", "O2", "O3"),
    each("float16", "bfloat16", "float32"),
)
program(
    entered,
    enable=each(False, True),
    level=each("o1", "OD", "O0", "O4"),
    dtype="BFLOAT16",
)
program(entered, dtype="int8")
program(entered, custom_white_list=["exp"], custom_black_list=each(["exp"], ["log"]))
program(each("amp.is_float16_supported", "amp.is_bfloat16_supported"), each(None, "cpu"))
program(each("get_autocast_cpu_dtype", "get_autocast_gpu_dtype", "is_autocast_enabled"))
