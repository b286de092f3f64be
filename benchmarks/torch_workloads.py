"""The workloads of `paddle_workloads`, for PyTorch."""

import torch
from torch import nn

from benchmarks import problems


def to_numpy(tensor):
    return tensor.detach().numpy()


def _images(array, requires_grad=False):
    return (
        torch.tensor(array)
        .contiguous(memory_format=torch.channels_last)
        .requires_grad_(requires_grad)
    )


def _convolution(weight, stride=1):
    outputs, inputs, kernel, _ = weight.shape
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    layer.weight.data = _images(weight)
    return layer


def convolutions():
    cases = []
    for convolution, count in problems.resnet50_convolutions().items():
        x, weight, grad = convolution.arrays()
        layer, x = (
            _convolution(weight, convolution.stride),
            _images(x, convolution.needs_input_grad),
        )
        sources = [x, layer.weight] if convolution.needs_input_grad else [layer.weight]
        cases += [(layer, x, sources, _images(grad))] * count

    def step():
        for layer, x, sources, grad in cases:
            grads = torch.autograd.grad(layer(x), sources, grad)
        return grads

    return step


def bottleneck():
    x, weights, grad = problems.bottleneck()
    x, grad = _images(x, requires_grad=True), _images(grad)
    layers = nn.ModuleList(
        nn.Sequential(_convolution(weight), nn.BatchNorm2d(len(weight))) for weight in weights
    )
    sources = [x, *layers.parameters()]

    def step():
        y = layers[2](layers[1](layers[0](x).relu_()).relu_()).add_(x).relu_()
        return [y, torch.autograd.grad(y, sources, grad)[0]]

    return step


def small_add():
    x = torch.tensor(problems.normal(1, 4, 4))

    def step():
        for _ in range(problems.CHAIN_LENGTH):
            y = x + x
        return [y]

    return step


def scalar_chain():
    x = torch.tensor(problems.normal(1, 4, 4), requires_grad=True)

    def step():
        y = x
        for _ in range(problems.CHAIN_LENGTH):
            y = y * problems.CHAIN_FACTOR
        y.sum().backward()
        return [x.grad]

    return step


def mlp_adam():
    x, labels, weights = problems.mlp()
    x, labels = torch.tensor(x), torch.tensor(labels)
    model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(inplace=True), nn.Linear(256, 10))
    for layer, weight in zip(model[::2], weights, strict=True):
        layer.weight.data = torch.tensor(weight.T.copy())
        layer.bias.data.zero_()
    optimizer = torch.optim.Adam(model.parameters(), problems.LEARNING_RATE, fused=True)

    def step():
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return [loss]

    return step
