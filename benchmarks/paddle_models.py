"""The models of `networks` from plain layers in the default layout, for Paddle and Oarlock."""

import paddle
from paddle import nn

from benchmarks import networks, problems
from benchmarks.networks import FEED_FORWARD, HEADS, WIDTH


def to_numpy(tensor):
    return tensor.numpy()


def _set_linear(layer, weights):
    inputs, outputs = layer.weight.shape
    layer.weight.set_value(weights.product(outputs, inputs).T.copy())
    layer.bias.set_value(weights.offsets(outputs))


class _Residual(nn.Layer):
    def __init__(self, block, weights):
        super().__init__()
        self.main = stack(block.main, weights)
        self.shortcut = stack(block.shortcut, weights)
        self.relu = block.relu

    def forward(self, x):
        total = self.main(x) + self.shortcut(x)
        return nn.functional.relu(total) if self.relu else total


def _unit(unit, weights):
    geometry = unit.kernel, unit.stride, unit.kernel // 2
    convolution = nn.Conv2D(
        unit.inputs, unit.outputs, *geometry, groups=unit.groups, bias_attr=False
    )
    norm = nn.BatchNorm2D(unit.outputs)
    convolution.weight.set_value(weights.product(*unit.filter_shape))
    norm.weight.set_value(paddle.full([unit.outputs], unit.gain))
    norm._mean.set_value(weights.offsets(unit.outputs))
    norm._variance.set_value(1 + weights.offsets(unit.outputs))
    yield from (convolution, norm)
    if unit.activation:
        yield {"relu": nn.ReLU, "relu6": nn.ReLU6}[unit.activation]()


def stack(layers, weights):
    built = []
    for layer in layers:
        if isinstance(layer, networks.Unit):
            built += _unit(layer, weights)
        elif isinstance(layer, networks.Residual):
            built.append(_Residual(layer, weights))
        else:
            built.append(nn.MaxPool2D(3, 2, 1))
    return nn.Sequential(*built)


def _vision(model, weights):
    body = stack(model.layers(), weights)
    return nn.Sequential(body, nn.AdaptiveAvgPool2D(1), nn.Flatten()), body[0].weight


class _Pooled(nn.Layer):
    def __init__(self, body):
        super().__init__()
        self.body = body

    def forward(self, x):
        y = self.body(x)
        return (y[0] if isinstance(y, tuple) else y).mean(1)


def _transformer(model, weights):
    layers = []
    for _ in range(model.depth):
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, FEED_FORWARD, model.dropout, "gelu")
        attention = layer.self_attn
        projections = attention.q_proj, attention.k_proj, attention.v_proj, attention.out_proj
        for linear in (*projections, layer.linear1, layer.linear2):
            _set_linear(linear, weights)
        layers.append(layer)
    return _Pooled(nn.Sequential(*layers)), layers[0].linear1.weight


def _lstm(model, weights):
    body = nn.LSTM(WIDTH, WIDTH, model.depth)
    for layer in range(model.depth):
        for side in ("ih", "hh"):
            getattr(body, f"weight_{side}_l{layer}").set_value(weights.product(4 * WIDTH, WIDTH))
            getattr(body, f"bias_{side}_l{layer}").set_value(weights.offsets(4 * WIDTH))
    return _Pooled(body), body.weight_ih_l0


def build(model):
    """The network, a weight of its first block, and the data."""
    weights = networks.Weights()
    family = (
        _vision if model.is_vision else {"lstm": _lstm, "transformer": _transformer}[model.family]
    )
    body, early_weight = family(model, weights)
    head = nn.Linear(model.features, model.classes)
    _set_linear(head, weights)
    return nn.Sequential(body, head), early_weight, *map(paddle.to_tensor, model.data())


def whole_model(model, form="eager", wrap=lambda network: network):
    """Returns the step. It gives the logits and, in training, the loss and an early gradient."""
    model = networks.Model(*model)
    network, early_weight, x, labels = build(model)
    if form == "compiled":
        network = paddle.jit.to_static(network, full_graph=True)
    network = wrap(network)
    if not model.training:
        network.eval()
        return paddle.no_grad()(lambda: [network(x)])
    rule = paddle.optimizer.Momentum if model.is_vision else paddle.optimizer.Adam
    optimizer = rule(problems.LEARNING_RATE, parameters=network.parameters())

    def step():
        optimizer.clear_grad(set_to_zero=False)
        logits = network(x)
        loss = nn.functional.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
        return [logits.detach(), loss.detach(), early_weight.grad]

    return step
