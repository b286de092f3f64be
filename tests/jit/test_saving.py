"""`jit.save` and `jit.load`, as programs use them."""

import copy
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock import extend, jit, nn
from oarlock.core.registry import CUSTOM_OPS
from oarlock.static import InputSpec
from tests.jit.fixtures.make import Network, inputs

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = [InputSpec([None, 4])]


@pytest.fixture
def reload(tmp_path):
    def reload(target, *args, **kwargs):
        jit.save(target, tmp_path / "m", *args, **kwargs)
        return jit.load(tmp_path / "m")

    oarlock.seed(0)
    return reload


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def assert_same_state(loaded, original):
    state = original.state_dict()
    assert list(loaded.state_dict()) == list(state)
    for key, tensor in loaded.state_dict().items():
        assert_close(tensor, state[key])


def train(layer, x, steps=2):
    oarlock.seed(1)
    layer.train()
    optimizer = oarlock.optimizer.SGD(0.1, parameters=layer.parameters())
    for _ in range(steps):
        layer(x).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()


def mlp():
    return nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1D(4), nn.Dropout(0.3), nn.Linear(4, 2))


@pytest.mark.parametrize("version", ["version-1", "version-2"])
def test_each_release_of_the_format_loads(version):
    layer = jit.load(FIXTURES / version / "network")
    expected = json.loads((FIXTURES / version / "expected.json").read_text())
    x = inputs()
    assert_close(layer(x), expected["forward"])
    assert_close(layer(-x), expected["forward of negated"])
    assert_close(layer.features(x), expected["features"])
    train(layer, x, steps=1)
    assert_close(layer.eval()(x), expected["forward after a step"])


def test_it_runs_without_the_source_at_any_size(tmp_path, python):
    network = Network()
    jit.save(network, tmp_path / "deep" / "m")
    x = oarlock.randn([1, 2, 11, 9])
    np.save(tmp_path / "x.npy", x.numpy())
    program = """if True:
        import numpy, paddle
        layer = paddle.jit.load("deep/m")
        print(layer(numpy.load("x.npy")).tolist())
    """
    (tmp_path / "use.py").write_text(program)
    printed = python("-m", "oarlock", "run", "use.py").stdout
    assert_close(json.loads(printed), network.eval()(x))


def test_saving_leaves_the_layer_alone_and_loading_starts_in_eval_mode(reload):
    model = mlp()
    model[2].eval()
    before, random_state = copy.deepcopy(model), oarlock.get_rng_state()
    loaded = reload(model, ROWS)
    draw = oarlock.rand([2])
    oarlock.set_rng_state(random_state)
    assert draw.tolist() == oarlock.rand([2]).tolist()
    assert [each.training for each in model] == [True, True, False, True]
    assert_same_state(model, before)
    assert isinstance(loaded, jit.TranslatedLayer) and not loaded.training
    x = oarlock.randn([3, 4])
    assert_close(loaded.train()(x), model(x))
    for rows in (0, 1, 7):
        x = oarlock.randn([rows, 4])
        assert_close(loaded.eval()(x), model.eval()(x))


def test_fine_tuning_equals_eager_and_can_be_saved_again(reload, tmp_path):
    model, x = mlp().eval(), oarlock.randn([6, 4])
    model[0].bias.stop_gradient = True
    loaded = reload(model, ROWS)
    assert [p.stop_gradient for p in loaded.parameters()] == [
        p.stop_gradient for p in model.parameters()
    ]
    for _ in range(2):
        train(loaded, x)
        train(model, x)
        loaded = reload(loaded)
        assert_same_state(loaded, model)
    assert len(os.listdir(tmp_path)) == 2


def test_methods_share_weights_and_tied_weights_stay_tied(reload):
    class Coder(nn.Layer):
        def __init__(self):
            super().__init__()
            self.first, self.second, self.unused = (nn.Linear(4, 4) for _ in range(3))
            self.second.weight = self.first.weight

        @jit.to_static(input_spec=ROWS)
        def encode(self, x):
            return self.first(x)

        @jit.to_static(input_spec=ROWS)
        def decode(self, x):
            return self.second(x)

    coder, x = Coder(), oarlock.randn([3, 4])
    loaded = reload(reload(coder))
    assert loaded.first.weight is loaded.second.weight and len(loaded.parameters()) == 3
    for layer in (coder, loaded):
        layer.decode(layer.encode(x)).sum().backward()
    assert_close(loaded.first.weight.grad, coder.first.weight.grad)
    with pytest.raises(ValueError, match="a saved method"):
        loaded(x)


def test_a_loaded_layer_is_a_sublayer_of_a_converted_and_saved_model(reload):
    network, head, x = Network(), nn.Linear(3, 2), inputs()
    eager = nn.Sequential(network, copy.deepcopy(head))
    model = jit.to_static(nn.Sequential(reload(network), head), full_graph=True)
    train(model, x)
    train(eager, x)
    assert_same_state(model, eager)
    assert_close(model.eval()(x), eager.eval()(x))
    assert_close(reload(model)(-x[:1]), eager(-x[:1]))


def test_inputs_and_results_are_flat_as_in_paddle(reload):
    def function(pair, named, factor):
        return {
            "z": pair[0] - pair[1],
            "a": (named["b"] * factor - named["a"], None, pair[0].shape[0]),
        }

    spec = InputSpec([None])
    loaded = reload(function, [[spec, spec], {"b": spec, "a": spec}, 10])
    results = loaded(*(oarlock.full([2], value) for value in (1, 2, 3, 4)))
    assert [result.tolist() for result in results] == [[37, 37], 2, [-1, -1]]
    assert reload(lambda x: (x,), ROWS)(np.ones((1, 4), "f4")).shape == [1, 4]


def test_examples_leave_the_batch_open_if_the_function_does(reload):
    @jit.to_static
    def function(x, scale=2, b=None, a=None):
        return x * scale + b - a

    one = oarlock.ones([2, 4])
    function(a=one, x=one, b=one)
    assert reload(function)(*(oarlock.full([5, 4], n) for n in (1, 10, 100))).mean().item() == -88
    fixed = reload(lambda x: sum(x.unbind()), [one])
    assert fixed(one).tolist() == [2] * 4
    with pytest.raises(ValueError, match=r"saved for, \(float32\[2, 4\]\), got \(float32\[3, 4\]"):
        fixed(oarlock.ones([3, 4]))


def test_a_py_layer_keeps_its_own_backward(reload):
    class Reversed(oarlock.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            return -grad * ctx.saved_tensor()[0]

    x = oarlock.to_tensor([1.0, 3.0], stop_gradient=False)
    y = reload(lambda x: Reversed.apply(x), [InputSpec([None])])(x)
    y.backward()
    assert (y.tolist(), x.grad.tolist()) == ([2, 6], [-1, -3])


def test_loops_on_tensors_keep_their_gradients(reload):
    def function(x):
        while x.sum() < 20:
            x = x * 2
        return x

    loaded = reload(function, [InputSpec([None])])
    for start, factor in ((3.0, 8), (30.0, 1)):
        x = oarlock.to_tensor([start], stop_gradient=False)
        loaded(x).backward()
        assert x.grad.item() == factor


def test_buffers_and_inputs_are_updated(reload):
    class Counter(nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", oarlock.zeros([]))
            self.scale = oarlock.full([], 2.0)

        def forward(self, x, y):
            self.total = self.total + y.sum()
            x[0] = self.total * self.scale
            return y * y

    loaded = reload(Counter(), [InputSpec([2])] * 2)
    x, y = oarlock.zeros([2]), oarlock.ones([2], requires_grad=True)
    loaded(oarlock.zeros([2]), y)
    loaded(x, y)
    x.sum().backward()
    assert (x.tolist(), y.grad.tolist(), list(loaded.state_dict())) == ([8, 0], [4, 4], ["total"])
    with pytest.raises(ValueError, match="in memory of its own"):
        loaded(x, x)


def test_hooks_and_outside_parameters_are_saved(reload):
    outside, layer, x = nn.Linear(4, 4), nn.Linear(4, 4), oarlock.randn([2, 4])
    layer.register_forward_post_hook(lambda layer, inputs, output: outside(output))
    loaded = reload(layer, ROWS)
    assert list(loaded.state_dict()) == ["weight", "bias", "captured_0", "captured_1"]
    assert_close(loaded(x), layer(x))
    loaded.register_forward_post_hook(lambda layer, inputs, output: -output)
    assert_close(reload(loaded, ROWS)(x), -layer(x))


def test_a_model_that_needs_labels_to_train_is_saved_for_eval(reload):
    class Detector(nn.Layer):
        def forward(self, batch):
            return batch["label"] if self.training else batch["image"] + 1

    spec = [{"image": InputSpec([None])}]
    with pytest.warns(UserWarning, match="eval mode only") as caught:
        reload(Detector(), spec)
    assert caught[0].filename == __file__
    loaded = reload(Detector().eval(), spec)
    assert loaded(oarlock.ones([1])).item() == 2
    with pytest.raises(RuntimeError, match=r"eval mode only.*label"):
        loaded.train()(oarlock.ones([1]))


def test_copies_and_assigned_weights_are_independent(reload):
    loaded, x = reload(nn.Linear(4, 1), ROWS), oarlock.ones([1, 4])
    twin, before = copy.deepcopy(loaded), loaded(x).item()
    twin.bias = nn.Parameter(oarlock.ones([1]))
    assert_close([loaded(x).item(), twin(x).item()], [before, before + 1])
    assert "linear" in str(loaded.program())
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(loaded)


def test_weights_that_only_share_memory_get_a_warning(reload):
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    model[1].weight = nn.Parameter(model[0].weight.detach())
    with pytest.warns(UserWarning, match=r"0\.weight and 1\.weight share memory"):
        reload(model, ROWS)


def test_a_custom_op_must_be_declared_to_load(reload, tmp_path):
    def declare(with_y=False):
        def relu(x): ...

        if with_y:

            def relu(x, y): ...

        return extend.elementwise(lambda x, y=0: x + 1, grads=None)(relu)

    try:
        op = declare()
        loaded = reload(lambda x: op(x), ROWS)
        assert loaded(-oarlock.ones([1, 4]) * 3).tolist() == [[-2] * 4]
        declare(with_y=True)
        with pytest.raises(ValueError, match="but the one that is declared has"):
            jit.load(tmp_path / "m")
        with pytest.raises(ValueError, match="a later declaration has replaced"):
            reload(loaded)
    finally:
        CUSTOM_OPS.clear()
    with pytest.raises(ValueError, match=r"custom op 'relu'\. Import the module"):
        jit.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("target", "arguments", "error", "message"),
    [
        (3, {}, TypeError, "a Layer or a function"),
        (nn.ReLU(), {}, ValueError, "an input_spec for forward"),
        (nn.ReLU(), {"input_spec": ROWS[0]}, TypeError, "a list or tuple"),
        (nn.ReLU(), {"path": "folder/"}, ValueError, "ends in a prefix"),
        (nn.ReLU(), {"colour": 1}, ValueError, "options that it knows"),
        (nn.ReLU(), {"output_spec": [0]}, NotImplementedError, "output_spec"),
        (nn.ReLU(), {"skip_forward": True}, ValueError, "a method to save"),
        (lambda x: x.numpy(), {"input_spec": ROWS}, jit.ConversionError, "test_saving.py"),
    ],
)
def test_a_bad_call_writes_nothing(tmp_path, monkeypatch, target, arguments, error, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        jit.save(target, **{"path": "m", **arguments})
    assert not os.listdir(tmp_path)


def test_bad_inputs_are_named(reload):
    loaded = reload(nn.Linear(4, 1), ROWS)
    with pytest.raises(ValueError, match=r"needs 1 input\(s\), got 0"):
        loaded()
    with pytest.raises(TypeError, match="tensors or arrays"):
        loaded([1, 2, 3, 4])
    with pytest.raises(ValueError, match=r"got \(float64\[1, 4\]\)"):
        loaded(np.ones((1, 4)))
