import copy
import pickle
import re
import weakref
from collections import OrderedDict

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn


class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 3)
        self.cache = paddle.to_tensor([1.0])
        self.register_buffer("steps", paddle.to_tensor([7]))
        self.gain = self.create_parameter([1], default_initializer=nn.initializer.Constant(2))
        self.norm = nn.BatchNorm1D(3)
        self.again = self.first

    def forward(self, x, shift=0.0):
        return self.norm(self.first(x)) * self.gain + shift


def batch():
    return paddle.to_tensor([[1.0, 2.0], [3.0, 5.0], [-1.0, 0.5]])


def names(named):
    return [name for name, _ in named]


def arrays(layer):
    return {key: value.numpy() for key, value in layer.state_dict().items()}


NORM = ["norm.weight", "norm.bias", "norm._mean", "norm._variance"]


def test_members_are_listed_in_paddles_order():
    model = Model()
    assert names(model.named_parameters()) == ["gain", "first.weight", "first.bias", *NORM]
    assert names(model.named_parameters("m", include_sublayers=False)) == ["m.gain"]
    assert names(model.named_parameters(remove_duplicate=False))[-1] == "again.bias"
    assert names(model.named_buffers()) == ["cache", "steps"]
    assert names(model.named_children()) == ["first", "norm"]
    assert names(nn.Sequential(model).named_sublayers()) == ["0", "0.first", "0.norm"]
    assert model.sublayers(include_self=True) == [model, model.first, model.norm]
    assert nn.Sequential(model).get_sublayer("0.norm") is model.norm


def test_state_dict_repeats_shared_layers_and_omits_transient_buffers():
    model = Model()
    state = model.state_dict()
    linear = ["first.weight", "first.bias"]
    assert list(state) == ["gain", "steps", *linear, *NORM, "again.weight", "again.bias"]
    assert state["gain"] is model.gain
    assert list(model.state_dict(None, False, "m.")) == ["m.gain", "m.steps"]
    assert model.state_dict(keep_vars=False)["gain"].stop_gradient


def test_state_dict_hook():
    layer = nn.Linear(1, 1)
    handle = layer.register_state_dict_hook(lambda state: {"w": state["weight"]})
    assert list(layer.state_dict()) == ["w"]
    assert list(layer.state_dict(use_hook=False)) == ["weight", "bias"]
    handle.remove()
    assert list(layer.state_dict()) == ["weight", "bias"]


@pytest.mark.parametrize(
    ("layer", "stem"),
    [
        (nn.Identity, "identity"),
        (lambda: nn.AdaptiveAvgPool2D(1), "adaptive_avg_pool2d"),
        (type("LeakyReLU", (nn.Layer,), {}), "leaky_re_lu"),
        (type("Conv2DTranspose", (nn.Layer,), {}), "conv2d_transpose"),
        (lambda: nn.Layer("scope"), "scope"),
    ],
)
def test_layers_are_numbered_by_class(layer, stem):
    number = int(re.fullmatch(rf"{stem}_(\d+)", layer().full_name())[1])
    assert layer().full_name() == f"{stem}_{number + 1}"


def test_parameters_are_named_after_their_layer():
    layer = nn.BatchNorm2D(1)
    expected = [f"{layer.full_name()}.{end}" for end in ("w_0", "b_0", "w_1", "w_2")]
    assert [parameter.name for parameter in layer.parameters()] == expected


def test_assignment_rules():
    model = Model()
    for name, value in [
        ("gain", paddle.to_tensor([1.0])),
        ("gain", nn.Identity()),
        ("first", 3),
        ("first", paddle.to_tensor([1.0])),
        ("steps", 3),
    ]:
        before = getattr(model, name)
        with pytest.raises(TypeError, match=f"Model.{name}: needs a"):
            setattr(model, name, value)
        assert getattr(model, name) is before

    model.steps = paddle.to_tensor([8])
    assert model.state_dict()["steps"].tolist() == [8]
    model.gain = None
    assert model.gain is None and "gain" not in model.state_dict()
    model.cache = nn.Identity()
    assert names(model.named_buffers()) == ["steps"] and model.cache in model.sublayers()
    del model.norm
    assert not hasattr(model, "norm") and "norm.weight" not in model.state_dict()


def test_replacing_a_member_keeps_its_position():
    model = Model()
    model.first = nn.Identity()
    assert names(model.named_children()) == ["first", "norm", "again"]


def test_set_sublayer():
    model, other = nn.Sequential(Model()), nn.Identity()
    model.set_sublayer("0.norm", other)
    assert model[0].norm is other
    for target, strict in ("0.absent", True), ("0.gain", False):
        with pytest.raises(AttributeError):
            model.set_sublayer(target, other, strict)


def test_attributes_follow_direct_edits_of_the_tables():
    model, other = Model(), nn.Identity()
    model._sub_layers["first"] = other
    assert model.first is other
    model._parameters.pop("gain")
    assert not hasattr(model, "gain")
    model._sub_layers = OrderedDict(only=other)
    assert model.only is other and not hasattr(model, "norm")


def test_a_wrapper_can_fall_back_on_its_inner_layer():
    class Wrapper(nn.Layer):
        def __getattr__(self, name):
            try:
                return super().__getattr__(name)
            except AttributeError:
                return getattr(self.inner, name)

    wrapper = Wrapper()
    wrapper.inner = Model()
    assert wrapper.gain is wrapper.inner.gain


def test_bad_registrations():
    model = Model()
    for name in ("", "a.b", "training", "first"):
        with pytest.raises(KeyError, match="register_buffer"):
            model.register_buffer(name, None)
    with pytest.raises(TypeError, match="a Parameter or None"):
        model.add_parameter("w", paddle.to_tensor([1.0]))
    with pytest.raises(TypeError, match="a Layer or None"):
        model.add_sublayer("f", print)


def test_forgetting_to_call_init():
    class Forgetful(nn.Layer):
        def __init__(self):
            self.width = 3

    with pytest.raises(ValueError, match=r"call super\(\).__init__\(\) first"):
        Forgetful().inner = nn.Identity()
    with pytest.raises(AttributeError, match=r"call super\(\).__init__\(\) first"):
        Forgetful()()


def test_a_dropped_model_is_freed_without_the_collector():
    model = Model()
    model.register_forward_pre_hook(lambda layer, inputs: None)
    weight = weakref.ref(model.first.weight)
    del model
    assert weight() is None


def test_train_eval_and_apply():
    model, visited = Model(), []
    assert model.eval() is model and not model.norm.training
    assert model.train().norm.training
    model.apply(visited.append)
    assert visited == [model.first, model.norm, model]


def test_hooks_replace_inputs_and_outputs_in_order():
    layer = nn.Identity()
    layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + "b")
    layer.register_forward_pre_hook(lambda _, inputs: (inputs[0] + "a",), prepend=True)
    layer.register_forward_post_hook(lambda _, inputs, output: None)
    handle = layer.register_forward_post_hook(lambda _, inputs, output: output + inputs[0])
    assert layer("_") == "_ab_ab"
    handle.remove()
    assert layer("_") == "_ab"


def test_hooks_with_kwargs_and_one_that_removes_itself():
    layer = nn.Identity()
    layer.register_forward_pre_hook(lambda _, a, k: ((), {"input": 5}), with_kwargs=True)
    handle = layer.register_forward_post_hook(
        lambda _, a, kwargs, output: handle.remove() or kwargs, with_kwargs=True
    )
    assert layer(1) == {"input": 5}
    assert layer(1) == 5


def test_an_always_called_hook_runs_when_forward_fails():
    layer, calls = nn.Layer(), []
    layer.register_forward_post_hook(lambda *_: calls.append("plain"))
    layer.register_forward_post_hook(lambda *_: calls.append("always"), always_call=True)
    with pytest.raises(NotImplementedError):
        layer()
    assert calls == ["always"]


def test_clear_gradients():
    model = Model()
    model(batch()).backward()
    model.clear_gradients()
    assert model.gain.grad.tolist() == [0]
    model.clear_gradients(set_to_zero=False)
    assert model.gain.grad is None


def test_set_state_dict_copies_into_the_same_parameters():
    source, target = Model(), Model()
    weight = target.first.weight
    assert target.set_state_dict(source.state_dict()) == ([], [])
    assert target.first.weight is weight
    np.testing.assert_equal(arrays(target), arrays(source))
    source.gain.set_value(np.array([9], "float32"))
    assert target.gain.tolist() == [2]


def test_set_state_dict_skips_and_reports_what_does_not_fit():
    layer = nn.Linear(1, 2)
    state = {"weight": np.ones((2, 1), "float32"), "bias": np.ones(2, "float32"), "extra": 1}
    with pytest.warns(UserWarning, match=r"'weight': needs shape \[1, 2\], got \[2, 1\]"):
        assert layer.set_state_dict(state) == (["weight"], ["weight", "extra"])
    assert layer.bias.tolist() == [1, 1]


def test_set_state_dict_by_parameter_name():
    layer = nn.Linear(1, 1, bias_attr=False)
    layer.set_state_dict({layer.weight.name: np.full((1, 1), 4, "float32")}, False)
    assert layer.weight.tolist() == [[4]]


def test_a_failed_load_changes_nothing():
    layer = nn.Linear(1, 1)
    before, weight = arrays(layer), np.full((1, 1), 4, "float32")
    with pytest.raises(AssertionError, match="'bias' in float32, got float64"):
        layer.set_state_dict({"weight": weight, "bias": np.ones(1)})
    with pytest.raises(RuntimeError, match=r"missing_keys=\['bias'\]"):
        layer.load_state_dict({"weight": weight})
    np.testing.assert_equal(arrays(layer), before)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_equal_and_independent(duplicate):
    model = Model()
    model.first.bias.trainable = False
    model.gain.optimize_attr["learning_rate"] = 0.5
    twin = duplicate(model)
    assert twin.again is twin.first is twin._sub_layers["first"] is not model.first
    assert not twin.first.bias.trainable and twin.gain.optimize_attr == {"learning_rate": 0.5}
    np.testing.assert_equal(arrays(twin), arrays(model))

    twin(batch()).backward()
    assert twin.gain.grad is not None and model.gain.grad is None
    assert not model.norm._mean.numpy().any()
    twin.first = other = nn.Identity()
    assert twin.first is other and isinstance(model.first, nn.Linear)


def test_changing_the_dtype_keeps_parameters_and_gradients():
    model = Model()
    model(batch()).backward()
    weight, values = model.first.weight, model.first.weight.numpy()
    assert model.astype("float64") is model
    assert model.first.weight is weight and weight.trainable and not model.norm._mean.trainable
    assert weight.dtype == weight.grad.dtype == model.cache.dtype == paddle.float64
    assert model.steps.dtype == paddle.int64
    np.testing.assert_array_equal(weight.numpy(), values)
    model(batch().astype("float64")).backward()
    assert weight.grad.dtype == paddle.float64

    model.float(excluded_layers=nn.BatchNorm1D)
    assert (weight.dtype, model.norm.weight.dtype) == (paddle.float32, paddle.float64)
    assert model.to("cpu", "float64").steps.dtype == paddle.float64
    with pytest.raises(ValueError, match="'xpu'"):
        model.to("xpu")


def test_repr():
    model = nn.Sequential(nn.Conv2D(1, 2, 3, 2, 1), nn.Sequential(nn.BatchNorm1D(2), nn.Flatten()))
    model.append(nn.MaxPool2D(2)).append(nn.Linear(1, 2))
    assert repr(model).splitlines() == [
        "Sequential(",
        "  (0): Conv2D(1, 2, kernel_size=[3, 3], stride=[2, 2], padding=1, data_format=NCHW)",
        "  (1): Sequential(",
        "    (0): BatchNorm1D(num_features=2, momentum=0.9, epsilon=1e-05, data_format=NCL)",
        "    (1): Flatten()",
        "  )",
        "  (2): MaxPool2D(kernel_size=2, stride=None, padding=0)",
        "  (3): Linear(in_features=1, out_features=2, dtype=float32)",
        ")",
    ]
