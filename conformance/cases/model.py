"""`Model`, its callbacks, `summary`, `flops` and `batch`."""

import contextlib
import io
import os
import tempfile
from unittest import mock

import numpy as np

from conformance.language import check, each, layer
from conformance.subject import nn, paddle

program = check.using(gradients=False, static=False, tolerance=1e-4)
callbacks = paddle.callbacks


class Points(paddle.io.Dataset):
    def __init__(self, count, seed):
        self.points = np.random.default_rng(seed).standard_normal((count, 3)).astype("float32")

    def __getitem__(self, index):
        return self.points[index], self.points[index].argmax(keepdims=True)

    def __len__(self):
        return len(self.points)


class Diary(callbacks.Callback):
    """Notes every call, and the numbers that the ends of batches bring."""

    def __init__(self):
        self.calls, self.numbers = [], []
        for name in vars(callbacks.Callback):
            if name.startswith("on_"):
                setattr(self, name, lambda *arguments, name=name: self.note(name, *arguments))

    def note(self, name, *arguments):
        self.calls.append(f"{name}{arguments[:-1]}")
        optimizer = self.model._optimizer
        if name == "on_epoch_begin" and isinstance(optimizer._learning_rate, float):
            # Paddle's ReduceLROnPlateau changes the rate that is reported, not the one in use.
            optimizer.set_lr(optimizer.get_lr())
        if name in ("on_train_batch_end", "on_eval_batch_end"):
            logs = arguments[-1]
            self.numbers += [*logs["loss"], logs["acc_top1"], logs["acc_top2"], logs["batch_size"]]
            self.numbers.append(optimizer.get_lr())


def prepared(network, rate=0.1):
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Momentum(rate, parameters=model.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy((1, 2)))
    return model


def quietly(function, *arguments, **options):
    with contextlib.redirect_stdout(io.StringIO()):
        return function(*arguments, **options)


def fitted(network, callback=None, scheduled=False, **options):
    model = prepared(network, paddle.optimizer.lr.StepDecay(0.1, 2, 0.5) if scheduled else 0.1)
    diary = Diary()
    extra = [getattr(callbacks, callback[0])(**callback[1])] if callback else []
    with tempfile.TemporaryDirectory() as folder:
        options = {"eval_data": Points(7, 1), "batch_size": 4, "epochs": 3, **options}
        quietly(model.fit, Points(10, 0), callbacks=[diary, *extra], save_dir=folder, **options)
        return " ".join(diary.calls), np.array(diary.numbers, "float64"), sorted(os.listdir(folder))


LINEAR = layer("nn.Linear", 3, 3)
program(fitted, LINEAR, shuffle=each(False, True), drop_last=each(False, True))
program(fitted, LINEAR, batch_size=(3, 7), eval_freq=2, save_freq=2, verbose=each(0, 1, 3))
program(fitted, LINEAR, accumulate_grad_batches=2, num_workers=each(0, 2))
program(fitted, LINEAR, eval_data=None, num_iters=each(2, 3, 7))
program(fitted, LINEAR, each(None, ("LRScheduler", {"by_step": False, "by_epoch": True})), True)
program(fitted, LINEAR, ("LRScheduler", {"by_epoch": True}))
program(
    fitted,
    LINEAR,
    (
        "EarlyStopping",
        {"monitor": each("loss", "acc_top1", "other"), "patience": each(0, 2), "min_delta": 0.2},
    ),
    epochs=8,
)
program(
    fitted,
    LINEAR,
    ("EarlyStopping", {"mode": "max", "patience": 2, "baseline": each(None, 50)}),
    epochs=8,
)
program(
    fitted,
    LINEAR,
    (
        "ReduceLROnPlateau",
        {
            "monitor": each("loss", "acc_top1"),
            "patience": each(1, 2),
            "cooldown": each(0, 2),
            "min_delta": 0.2,
            "factor": 0.5,
            "min_lr": 0.02,
        },
    ),
    epochs=8,
)


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    return value if isinstance(value, np.ndarray) else float(value)


def judged(network, **options):
    results = quietly(prepared(network).evaluate, Points(7, 1), **options)
    return {name: plain(value) for name, value in results.items()}


def predicted(network, **options):
    return quietly(prepared(network).predict, Points(7, 1), **options)


def by_batch(network, loss, metric):
    model, data = paddle.Model(network), Points(4, 0).points
    optimizer = paddle.optimizer.SGD(0.1, network.parameters())
    model.prepare(
        optimizer, nn.CrossEntropyLoss() if loss else None, [paddle.metric.Accuracy()] * metric
    )
    labels = [data.argmax(1, keepdims=True)]
    trained = [model.train_batch([data], labels, update) for update in (False, True) if loss]
    return plain([trained, model.eval_batch([data], labels), model.predict_batch([data])])


program(judged, LINEAR, batch_size=each(1, 3), num_iters=each(None, 2))
program(predicted, LINEAR, batch_size=3, stack_outputs=each(False, True))
program(by_batch, LINEAR, each(True, False), each(1, 0))
program(lambda network: paddle.Model(network).prepare(loss=3), LINEAR)
program(lambda network: paddle.Model(network).prepare(metrics=len), LINEAR)
program(lambda network: paddle.Model(network).prepare(amp_configs="O3"), LINEAR)
program(lambda network: prepared(network).fit(), LINEAR)


def convolutional():
    return nn.Sequential(
        nn.Conv2D(2, 4, 3, groups=2),
        nn.BatchNorm2D(4),
        nn.LeakyReLU(),
        nn.AvgPool2D(2),
        nn.Conv2D(4, 6, 1, bias_attr=False),
        nn.ReLU(),
        nn.AdaptiveAvgPool2D(2),
        nn.Flatten(),
        nn.Linear(24, 5),
        nn.LayerNorm(5),
    )


def summarized(*arguments):
    return {key: int(n) for key, n in quietly(paddle.summary, convolutional(), *arguments).items()}


def counted(is_custom):
    custom = {nn.LayerNorm: count_norm} if is_custom else None
    # Paddle's own conversion of a [1] tensor fails with recent NumPy.
    with mock.patch.object(paddle.Tensor, "__int__", lambda self: int(self.item())):
        return quietly(paddle.flops, convolutional(), [2, 2, 12, 12], custom, True)


def count_norm(layer, inputs, output):
    layer.total_ops += 3 * int(output.numel())


program(
    summarized,
    each(
        (2, 2, 12, 12),
        (None, 2, 12, 12),
        [(-1, 2, 12, 12)],
        None,
        (None, 2, None, 12),
        (0, 2, 12, 12),
    ),
)
program(counted, each(False, True))
program(
    lambda size, drop: list(paddle.batch(lambda: range(5), size, drop)()),
    each(0, 2, 5),
    each(False, True),
)
