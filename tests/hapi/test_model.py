import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import oarlock as paddle
from oarlock import callbacks, io, nn

POINTS = np.random.default_rng(0).standard_normal((10, 3)).astype("float32")
DATA = io.TensorDataset([paddle.to_tensor(POINTS), paddle.to_tensor(POINTS.argmax(1))])


def prepared(width=3, **options):
    paddle.seed(0)
    model = paddle.Model(nn.Sequential(nn.Linear(3, width), nn.Linear(width, 3)))
    optimizer = paddle.optimizer.Adam(0.1, parameters=model.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy(), **options)
    return model


def weights(model):
    return [parameter.tolist() for parameter in model.parameters()]


def fit(model, **options):
    model.fit(DATA, **{"batch_size": 4, "verbose": 0, "shuffle": False, **options})


def test_a_checkpoint_resumes_exactly(tmp_path):
    first, second = prepared(), prepared()
    fit(first, save_dir=tmp_path / "new")
    second.load(tmp_path / "new/final.pdparams")
    fit(first)
    fit(second)
    assert weights(first) == weights(second)


def test_a_checkpoint_that_does_not_fit(tmp_path):
    wide, narrow, path = prepared(5), prepared(), str(tmp_path / "v1.5")
    fit(wide)
    wide.save(path)
    before = weights(narrow)
    with pytest.raises(ValueError, match=r"none for \['0.weight'"):
        narrow.load(path)
    assert weights(narrow) == before
    with pytest.warns(UserWarning, match="skipped"):
        narrow.load(path, skip_mismatch=True)
    assert weights(narrow) == [*before[:3], weights(wide)[3]]


def test_a_saved_program_takes_any_batch_size(tmp_path):
    model, path = prepared(), str(tmp_path / "program")
    with pytest.raises(RuntimeError, match="'inputs'"):
        model.save(path, training=False)
    fit(model)
    model.save(path, training=False)
    (expected,) = model.predict(DATA, 3, stack_outputs=True, verbose=0)
    np.testing.assert_allclose(paddle.jit.load(path)(paddle.to_tensor(POINTS)), expected, 1e-5)


def test_an_iterable_dataset_and_a_converted_network_with_two_inputs():
    class Stream(io.IterableDataset):
        def __iter__(self):
            return (({"b": x, "a": 2 * x}, 2 * x) for x in POINTS)

    class Difference(nn.Layer):
        def __init__(self):
            super().__init__()
            self.scale = self.create_parameter([1], is_bias=True)

        @paddle.jit.to_static(full_graph=True)
        def forward(self, a, b):
            return (a - b) * self.scale

    model = paddle.Model(Difference())
    model.prepare(paddle.optimizer.SGD(0.3, model.parameters()), nn.MSELoss())
    model.fit(Stream(), batch_size=5, epochs=15, accumulate_grad_batches=3, verbose=0)
    assert model.network.scale.item() == pytest.approx(2, abs=1e-2)


def test_fit_can_follow_an_early_stop_and_prints_its_progress(capsys):
    model = prepared()
    fit(model, eval_data=DATA, epochs=5, callbacks=callbacks.EarlyStopping(verbose=0))
    fit(model, epochs=2, verbose=2, log_freq=2)
    starts = [line.partition(" - loss: ")[0] for line in capsys.readouterr().out.splitlines()]
    assert starts == ["Epoch 1/2", "step 2/3", "step 3/3", "Epoch 2/2", "step 2/3", "step 3/3"]


def test_mixed_precision(monkeypatch):
    monkeypatch.setenv("OARLOCK_EMULATE_AMP", "1")
    model = prepared(amp_configs={"level": "O2", "init_loss_scaling": 128})
    fit(model, epochs=15)
    assert model.parameters()[0].dtype == paddle.float16
    assert model.evaluate(DATA, verbose=0)["acc"] == 1


def test_no_batches_is_an_error():
    with pytest.raises(ValueError, match="at least one batch"):
        fit(prepared(), batch_size=11, drop_last=True)


def test_dashboards_get_each_step_and_each_evaluation(monkeypatch):
    writer, run = mock.Mock(), mock.Mock()
    monkeypatch.setitem(sys.modules, "visualdl", SimpleNamespace(LogWriter=lambda _: writer))
    monkeypatch.setitem(sys.modules, "wandb", SimpleNamespace(run=None, init=lambda **_: run))
    fit(prepared(), eval_data=DATA, callbacks=[callbacks.VisualDL("."), callbacks.WandbCallback()])
    points = [(call.kwargs["tag"], call.kwargs["step"]) for call in writer.add_scalar.mock_calls]
    training = [(f"train/{name}", step) for step in (1, 2, 3) for name in ("loss", "acc")]
    assert points == [*training, ("eval/loss", 0), ("eval/acc", 0)]
    assert set(run.log.call_args.args[0]) == {"epoch", "eval/loss", "eval/acc"}
    assert (run.log.call_count, run.finish.call_count, writer.close.call_count) == (4, 1, 1)


def test_summary_and_flops_leave_the_network_as_it_was(capsys):
    shared = nn.Linear(3, 3)
    shared._full_name = "[bold]shared"
    network = paddle.jit.to_static(nn.Sequential(shared, nn.BatchNorm1D(3), shared))
    network[0].eval()
    assert paddle.summary(network, (None, 3)) == {"total_params": 24, "trainable_params": 18}
    assert capsys.readouterr().out.count("[bold]shared") == 2
    assert paddle.flops(network, [2, 3]) == 2 * 2 * 9
    assert "Not counted: BatchNorm1D" in capsys.readouterr().out
    assert [layer.training for layer in network.sublayers(True)] == [True, False, True]
    assert network[1]._mean.tolist() == [0, 0, 0]
