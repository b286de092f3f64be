"""What `onnx.export` takes, what it refuses, and the files that it leaves."""

import os
import sys

import numpy as np
import onnx
import pytest

import oarlock
from oarlock import nn
from oarlock.onnx import export, schemas, writing
from oarlock.static import InputSpec
from tests.onnx.runtime import assert_agrees, operators, run, session_of

SPEC = [InputSpec([None, 4])]
CALLS = [(np.linspace(-1, 1, rows * 4, dtype="float32").reshape(rows, 4),) for rows in (1, 5)]


@pytest.fixture
def prefix(tmp_path):
    return str(tmp_path / "model")


def network(width=8):
    return nn.Sequential(nn.Linear(4, width), nn.BatchNorm1D(width), nn.Dropout(), nn.ReLU())


def signature(prefix):
    session = session_of(prefix + ".onnx")
    return [(each.name, each.shape) for each in (*session.get_inputs(), *session.get_outputs())]


def test_a_training_layer_is_exported_in_eval_mode_and_left_alone(prefix):
    model = network()
    model(oarlock.randn([6, 4]))
    export(model, prefix, SPEC)
    assert all(layer.training for layer in model.sublayers(include_self=True))
    assert_agrees(prefix + ".onnx", model.eval(), *CALLS)
    names = {each.name for each in onnx.load(prefix + ".onnx").graph.initializer}
    assert names == set(model.state_dict())


@pytest.mark.parametrize("opset", range(schemas.OLDEST, schemas.NEWEST + 1))
def test_each_opset_is_written_as_asked(opset, prefix):
    model = nn.Sequential(network(), nn.ReLU6(), nn.LayerNorm(8), nn.GELU(), nn.Softmax(0)).eval()
    export(model, prefix, SPEC, opset)
    assert onnx.load(prefix + ".onnx").opset_import[0].version == opset
    assert_agrees(prefix + ".onnx", model, *CALLS)


def test_an_opset_that_is_too_old_is_raised_or_refused(prefix):
    with pytest.raises(ValueError, match="at least 11 for cumsum, got 9"):
        export(lambda x: x.cumsum(0), prefix, SPEC, auto_upgrade_opset=False)
    with pytest.warns(UserWarning, match="opset 11, since 9 cannot express cumsum"):
        export(lambda x: x.cumsum(0), prefix, SPEC)
    assert onnx.load(prefix + ".onnx").opset_import[0].version == 11


def test_converted_loaded_and_parallel_layers(prefix):
    model = network().eval()
    oarlock.jit.save(model, prefix, SPEC)
    for layer, spec in [
        (oarlock.jit.load(prefix), None),
        (oarlock.jit.load(prefix), SPEC),
        (oarlock.DataParallel(model), SPEC),
        (oarlock.jit.to_static(model, input_spec=SPEC), None),
    ]:
        export(layer, prefix, spec)
        assert_agrees(prefix + ".onnx", model, *CALLS)
        os.remove(prefix + ".onnx")


def test_names_and_order_of_inputs_and_outputs(prefix):
    def function(image, extras, factor):
        return {"b": image * factor, "a": extras["z"], "c": [extras["y"].sum(), extras["z"]]}

    extras = {"z": InputSpec([2], name="output_0"), "y": InputSpec([3])}
    export(function, prefix, [InputSpec([None, 4]), extras, 2.0])
    inputs, outputs = signature(prefix)[:3], signature(prefix)[3:]
    assert inputs == [("image", ["image_dim0", 4]), ("extras_0", [3]), ("output_0", [2])]
    assert [shape for _, shape in outputs] == [[2], ["image_dim0", 4], [], [2]]
    ones = [np.ones(shape, "float32") for shape in [(1, 4), 3, 2]]
    assert [x.sum() for x in run(session_of(prefix + ".onnx"), *ones)] == [2, 8, 3, 2]


def test_examples_leave_the_batch_open_if_the_model_allows(prefix):
    example = oarlock.ones([3, 4])
    export(lambda x: x * 2, prefix, [example])
    assert signature(prefix)[0] == ("x", ["x_dim0", 4])
    export(lambda x: x.unbind(0), prefix, [example])
    assert signature(prefix)[0] == ("x", [3, 4])


def test_a_size_is_never_fixed_silently(prefix):
    with pytest.raises(ValueError, match=r"x\[s0, 4\] that holds only if s0 - 224 == 0"):
        export(lambda x: x * len(str(x.shape[0])), prefix, SPEC)


def test_one_error_names_every_op_that_the_results_need(prefix):
    def function(x):
        oarlock.linalg.det(x)
        if x.sum() > 0:
            x = oarlock.lgamma(x)
        return oarlock.linalg.inv(x), oarlock.linalg.cholesky(x)

    with pytest.raises(NotImplementedError, match=r"ops: cholesky, inverse, lgamma \(.*\)$"):
        export(function, prefix, [InputSpec([4, 4])])
    assert not os.listdir(os.path.dirname(prefix))


def test_state_that_calls_change_is_refused(prefix):
    class Counter(nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", oarlock.zeros([1]))

        def forward(self, x):
            return x * self.calls.add_(oarlock.ones([1]))

    with pytest.raises(NotImplementedError, match=r"own state \(calls\)"):
        export(Counter(), prefix, SPEC)


def test_a_py_layer_is_its_forward_and_checks_are_left_out(prefix):
    class Double(oarlock.autograd.PyLayer):
        forward = staticmethod(lambda context, x: x * 2)
        backward = staticmethod(lambda context, grad: grad)

    def function(x):
        assert x.sum() < 9
        return Double.apply(x)

    export(function, prefix, SPEC)
    assert operators(prefix + ".onnx") == ["Mul"]


def test_an_unrolled_cell_stores_its_weights_once(prefix):
    cell = nn.GRUCell(32, 32)

    def unrolled(x):
        for _ in range(6):
            x, _ = cell(x, x)
        return x

    export(unrolled, prefix, [InputSpec([None, 32])])
    assert os.path.getsize(prefix + ".onnx") < 2 * sum(4 * x.size for x in cell.parameters())


def test_draws_stay_independent(prefix):
    export(lambda x: oarlock.randn(x.shape) - oarlock.randn(x.shape), prefix, SPEC)
    (difference,) = run(session_of(prefix + ".onnx"), np.zeros((2000, 4), "float32"))
    assert difference.var() == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize(
    "arguments, error",
    [
        ({"layer": nn.Linear}, TypeError),
        ({"layer": lambda x: 3}, ValueError),
        ({"path": "folder/"}, ValueError),
        ({"input_spec": None}, ValueError),
        ({"input_spec": SPEC[0]}, TypeError),
        ({"layer": lambda x, y: x + y, "input_spec": [InputSpec([1], name="x")] * 2}, ValueError),
        ({"opset_version": 8}, ValueError),
        ({"opset_version": "11"}, TypeError),
        ({"output_spec": []}, NotImplementedError),
        ({"colour": 1}, ValueError),
    ],
)
def test_bad_arguments(arguments, error, prefix):
    with pytest.raises(error, match=r"^onnx\.export: "):
        export(**{"layer": nn.ReLU(), "path": prefix, "input_spec": SPEC, **arguments})


def test_without_the_extra_it_says_what_to_install(prefix, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="pip install onnx"):
        export(nn.ReLU(), prefix, SPEC)


def test_large_weights_go_beside_the_model_and_a_failure_keeps_both(prefix, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "LARGEST_EMBEDDED", 4096)
    for _ in range(2):
        export(model := network(300).eval(), prefix, SPEC)
    files = sorted(tmp_path.iterdir())
    assert [path.suffix for path in files] == [".onnx", ".data"]
    assert files[0].stat().st_size < 2000

    def replace(source, target, replace=os.replace):
        if target.endswith(".onnx"):
            raise OSError(28, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        with pytest.raises(OSError, match="No space"):
            export(network(300), prefix, SPEC)
    assert sorted(tmp_path.iterdir()) == files
    assert_agrees(prefix + ".onnx", model, *CALLS)
    export(network(), prefix, SPEC)
    assert list(tmp_path.iterdir()) == files[:1]
