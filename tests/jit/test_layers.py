"""Models: every way of reaching a sublayer's methods, and the state that layers keep."""

import copy
import importlib
import types

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.compat.paths import PUBLIC_MODULES
from oarlock.incubate.operators import ResNetUnit
from oarlock.jit.selection import is_converted_class
from oarlock.static import InputSpec
from tests.jit.support import Traces, assert_same, check, outcome, tensor

ROWS = [tensor([[1, 2], [3, -1]], "float32"), tensor([[-4, -2], [0.5, -1]], "float32")]


class Coder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(2, 2)
        self.gain = self.create_parameter([2])
        self.register_buffer("seen", paddle.zeros([2]))
        self.__offset = 0.5

    def encode(self, x):
        self.seen = self.seen + x.detach().sum(0)
        if x.sum() > 0:
            return self.inner(x) + self.__offset
        return x * self.gain + self.seen

    @property
    def doubled_gain(self):
        return self.gain * 2 if self.gain.sum() > 0 else self.gain


class LoudCoder(Coder):
    def encode(self, x):
        if x[0, 0] > 0:
            self.seen = self.seen * 0.5
            x = super().encode(x * 3)
        return x

    @property
    def doubled_gain(self):
        return super().doubled_gain + 1


def through_a_helper(coder, x):
    return getattr(coder, "encode")(x)  # noqa: B009


class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.coders = nn.LayerList([Coder(), LoudCoder()])
        self.deep = nn.Sequential(nn.LayerDict({"coder": Coder()}))

    def forward(self, x):
        for coder in self.coders:
            x = coder.encode(x) * coder.doubled_gain
        return through_a_helper(self.deep[0]["coder"], x) + self.coders[-1].encode(x)


def test_any_method_of_any_sublayer():
    converted = check(Model(), *ROWS)
    sum(converted(x).sum() for x in ROWS).backward()
    assert all(
        parameter.grad.abs().sum() > 0 for parameter in converted.coders[0].inner.parameters()
    )


class Recurrent(nn.Layer):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(2, 2)
        self.state = None

    def forward(self, x):
        if self.state is None:
            self.state = (paddle.zeros_like(x), paddle.ones_like(x))
        hidden = self.cell(x + self.state[0]).tanh() * self.state[1]
        self.state = hidden.detach(), self.state[1] * 0.9
        return hidden


def test_state_kept_in_plain_attributes():
    check(Recurrent(), *ROWS, traces=2)


class Block(nn.Layer):
    def __init__(self):
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv2D(3, 8, 3, padding=1),
            nn.BatchNorm2D(8),
            nn.ReLU(),
            nn.MaxPool2D(2, ceil_mode=True),
        )
        self.unit = ResNetUnit(8, 8, 3, data_format="NCHW", fuse_add=True)
        self.head = nn.Sequential(
            nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Dropout(0.25), nn.Linear(8, 4)
        )

    def forward(self, x):
        x = self.main(x)
        return self.head(self.unit(x, x))


def images(*shapes):
    rng = np.random.default_rng(0)
    return [tensor(rng.normal(size=shape), "float32") for shape in shapes]


def test_a_network_at_any_size():
    batches = images((4, 3, 8, 8), (2, 3, 5, 9), (1, 3, 12, 7))
    check(Block(), *batches, input_spec=[InputSpec([None, 3, None, None])])


def test_training_and_evaluation_alternate():
    eager, (x,) = Block(), images((4, 3, 8, 8))
    converted = paddle.jit.to_static(copy.deepcopy(eager), full_graph=True)
    optimizers = [
        paddle.optimizer.Momentum(0.05, parameters=m.parameters()) for m in (eager, converted)
    ]
    with Traces() as traces:
        for training in (True, True, False, True, False):
            assert_same(*(outcome(model.train(training), (x,)) for model in (converted, eager)))
            for optimizer in optimizers:
                optimizer.step()
    assert traces.count == 2


def test_forward_hooks():
    features = {}
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))

    def keep(layer, inputs, output):
        features["first"] = output

    model[0].register_forward_post_hook(keep)
    handle = model[1].register_forward_pre_hook(lambda _, x: x[0] * 2 if x[0].sum() > 0 else -x[0])
    converted = paddle.jit.to_static(lambda x: model(x), full_graph=True)
    with Traces() as traces:
        for x in ROWS * 2:
            expected = [model(x), features["first"]]
            features.clear()
            assert_same([converted(x), features["first"]], expected)
        assert traces.count == 1
        handle.remove()
        assert_same([converted(x)], [model(x)])


class Decorated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.weight = self.create_parameter([2])

    @paddle.jit.to_static(full_graph=True)
    def forward(self, x):
        return self.scaled(x) + 1

    @paddle.jit.to_static
    def scaled(self, x):
        return x * self.weight


def test_decorated_methods_belong_to_their_instance():
    first, second = Decorated(), Decorated()
    first(ROWS[0])
    twin = copy.deepcopy(first)
    twin.weight.set_value(paddle.ones([2]))
    for layer in (first, second, twin):
        assert_same(
            [layer(ROWS[0]), layer.scaled(ROWS[0])],
            [ROWS[0] * layer.weight + 1, ROWS[0] * layer.weight],
        )


FACTOR = 1.0


@pytest.mark.parametrize(
    "what",
    ["attribute", "global", "closure", "config", "item", "sublayer", "weight", "frozen", "class"],
)
def test_a_change_to_anything_read_is_noticed(what, monkeypatch):
    offset, config = 0.0, types.SimpleNamespace(options={"powers": [1]})

    class Scaled(nn.Layer):
        bias = 0.0

        def __init__(self):
            super().__init__()
            self.factor, self.unread = 1.0, 0
            self.layers = nn.Sequential(nn.Linear(2, 2))

        def forward(self, x):
            y = self.layers(x) * self.factor * FACTOR + offset + self.bias
            return y ** config.options["powers"][0] + getattr(config, "extra", 0)

    model = Scaled()
    converted = paddle.jit.to_static(model.forward, full_graph=True)
    converted(ROWS[0])
    model.unread += 1
    converted(ROWS[0])
    assert not converted.retrace_reasons
    if what == "closure":
        offset = 3.0
    {
        "attribute": lambda: setattr(model, "factor", 2.0),
        "global": lambda: monkeypatch.setitem(globals(), "FACTOR", 2.0),
        "closure": lambda: None,
        "config": lambda: setattr(config, "extra", 5),
        "item": lambda: config.options["powers"].__setitem__(0, 2),
        "sublayer": lambda: model.layers.add_sublayer("1", nn.Tanh()),
        "weight": lambda: setattr(model.layers[0], "weight", model.create_parameter([2, 2])),
        "frozen": lambda: [setattr(p, "stop_gradient", True) for p in model.parameters()],
        "class": lambda: setattr(Scaled, "bias", 1.0),
    }[what]()
    x = ROWS[0].detach() if what == "frozen" else ROWS[0]
    actual, expected = converted(x), model(x)
    assert_same([actual, actual.stop_gradient], [expected, expected.stop_gradient])
    assert len(converted.retrace_reasons) == (what != "weight")


def test_a_forward_that_takes_other_keywords_is_watched_like_any_other():
    conv, x = nn.Conv2D(1, 1, 1), paddle.ones([1, 1, 2, 2])
    converted = paddle.jit.to_static(lambda x: conv(input=x), full_graph=True)
    converted(x)
    conv.bias = nn.Parameter(paddle.full([1], 5.0))
    conv._stride = [2, 2]
    assert converted(x).tolist() == conv(x).tolist()


def test_every_public_layer_class_is_rewritten():
    """Otherwise a trace would not see it read its attributes, and would go stale."""
    modules = map(importlib.import_module, PUBLIC_MODULES.values())
    members = [member for module in modules for member in vars(module).values()]
    layers = {each for each in members if isinstance(each, type) and issubclass(each, nn.Layer)}
    classes = {base for layer in layers for base in layer.__mro__ if issubclass(base, nn.Layer)}
    assert {each for each in classes if not is_converted_class(each)} == {
        paddle.jit.TranslatedLayer
    }
