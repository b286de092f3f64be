"""The models of `networks`, for PyTorch."""

import functools
import os

import torch
from torch import nn

from benchmarks import networks, problems
from benchmarks.networks import FEED_FORWARD, HEADS, WIDTH


def to_numpy(tensor):
    return tensor.detach().numpy()


def _fill(tensor, array):
    tensor.data.copy_(torch.from_numpy(array))


def _set_linear(layer, weights):
    _fill(layer.weight, weights.product(*layer.weight.shape))
    _fill(layer.bias, weights.offsets(len(layer.bias)))


class _Residual(nn.Module):
    def __init__(self, block, weights, folds):
        super().__init__()
        self.main = _stack(block.main, weights, folds)
        self.shortcut = _stack(block.shortcut, weights, folds)
        self.relu = block.relu

    def forward(self, x):
        total = self.main(x).add_(self.shortcut(x))
        return total.relu_() if self.relu else total


def _unit(unit, weights, folds):
    geometry = unit.kernel, unit.stride, unit.kernel // 2
    convolution = nn.Conv2d(unit.inputs, unit.outputs, *geometry, groups=unit.groups, bias=False)
    norm = nn.BatchNorm2d(unit.outputs)
    _fill(convolution.weight, weights.product(*unit.filter_shape))
    nn.init.constant_(norm.weight, unit.gain)
    _fill(norm.running_mean, weights.offsets(unit.outputs))
    _fill(norm.running_var, 1 + weights.offsets(unit.outputs))
    if folds:
        yield nn.utils.fuse_conv_bn_eval(convolution.eval(), norm.eval())
    else:
        yield from (convolution, norm)
    if unit.activation:
        yield {"relu": nn.ReLU, "relu6": nn.ReLU6}[unit.activation](inplace=True)


def _stack(layers, weights, folds):
    stack = nn.Sequential()
    for layer in layers:
        if isinstance(layer, networks.Unit):
            stack.extend(_unit(layer, weights, folds))
        elif isinstance(layer, networks.Residual):
            stack.append(_Residual(layer, weights, folds))
        else:
            stack.append(nn.MaxPool2d(3, 2, 1))
    return stack


def _vision(model, weights):
    body = _stack(model.layers(), weights, folds=not model.training)
    return nn.Sequential(body, nn.AdaptiveAvgPool2d(1), nn.Flatten()), body[0].weight


class _Pooled(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body

    def forward(self, x):
        y = self.body(x)
        return (y[0] if isinstance(y, tuple) else y).mean(1)


def _transformer(model, weights):
    body = nn.Sequential()
    for _ in range(model.depth):
        layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, FEED_FORWARD, model.dropout, "gelu", batch_first=True
        )
        attention = layer.self_attn
        parts = attention.in_proj_weight.data.chunk(3), attention.in_proj_bias.data.chunk(3)
        for weight, bias in zip(*parts, strict=True):
            _fill(weight, weights.product(WIDTH, WIDTH))
            _fill(bias, weights.offsets(WIDTH))
        for linear in (attention.out_proj, layer.linear1, layer.linear2):
            _set_linear(linear, weights)
        body.append(layer)
    return _Pooled(body), body[0].linear1.weight


def _lstm(model, weights):
    body = nn.LSTM(WIDTH, WIDTH, model.depth, batch_first=True)
    for layer in range(model.depth):
        for side in ("ih", "hh"):
            _fill(getattr(body, f"weight_{side}_l{layer}"), weights.product(4 * WIDTH, WIDTH))
            _fill(getattr(body, f"bias_{side}_l{layer}"), weights.offsets(4 * WIDTH))
    return _Pooled(body), body.weight_ih_l0


def build(model, channels_last):
    """The network, a weight of its first block, and the data."""
    weights = networks.Weights()
    family = (
        _vision if model.is_vision else {"lstm": _lstm, "transformer": _transformer}[model.family]
    )
    body, early_weight = family(model, weights)
    head = nn.Linear(model.features, model.classes)
    _set_linear(head, weights)
    network = nn.Sequential(body, head).train(model.training)
    x, labels = map(torch.tensor, model.data())
    if channels_last:
        network.to(memory_format=torch.channels_last)
        x = x.contiguous(memory_format=torch.channels_last)
    return network, early_weight, x, labels


def _inference(network, x, form):
    # Converting counts towards the first step, as it does for Oarlock.
    @functools.cache
    def converted():
        if form == "frozen":
            return torch.jit.optimize_for_inference(torch.jit.trace(network, x))
        return torch.compile(network, options={"freezing": True}) if form == "compiled" else network

    def step():
        with torch.inference_mode() if form == "eager" else torch.no_grad():
            return [converted()(x)]

    return step


def whole_model(model, form="eager", channels_last=False, wrap=lambda network: network):
    model = networks.Model(*model)
    network, early_weight, x, labels = build(model, channels_last)
    if not model.training:
        return _inference(network, x, form)
    rule = functools.partial(torch.optim.SGD, momentum=0.9) if model.is_vision else torch.optim.Adam
    optimizer = rule(network.parameters(), problems.LEARNING_RATE, fused=True)
    network = wrap(torch.compile(network) if form == "compiled" else network)

    def step():
        optimizer.zero_grad()
        logits = network(x)
        loss = nn.functional.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
        return [logits.detach(), loss.detach(), early_weight.grad]

    return step


def export_onnx(model, path):
    network, _, x, _ = build(networks.Model(*model), channels_last=False)
    torch.onnx.export(network, (x,), os.fspath(path), input_names=["x"], external_data=False)
