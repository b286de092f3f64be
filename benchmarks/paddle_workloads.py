"""The workloads in Paddle's API, which both Paddle and Oarlock run.

Each returns a function that does one step and returns tensors to compare between frameworks.
"""

import os

import paddle
from paddle import nn

from benchmarks import networks, paddle_models, problems

LAYOUT = os.environ["BENCHMARK_LAYOUT"]


def to_numpy(tensor):
    return tensor.numpy()


def _images(array, stop_gradient=True):
    array = array.transpose(0, 2, 3, 1) if LAYOUT == "NHWC" else array
    return paddle.to_tensor(array.copy(), stop_gradient=stop_gradient)


def _convolution(weight, stride=1):
    outputs, inputs, kernel, _ = weight.shape
    layer = nn.Conv2D(
        inputs, outputs, kernel, stride, kernel // 2, bias_attr=False, data_format=LAYOUT
    )
    layer.weight.set_value(weight)
    return layer


def convolutions():
    cases = []
    for convolution, count in problems.resnet50_convolutions().items():
        x, weight, grad = convolution.arrays()
        layer, x = (
            _convolution(weight, convolution.stride),
            _images(x, not convolution.needs_input_grad),
        )
        sources = [x, layer.weight] if convolution.needs_input_grad else [layer.weight]
        cases += [(layer, x, sources, _images(grad))] * count

    def step():
        for layer, x, sources, grad in cases:
            grads = paddle.grad(layer(x), sources, grad)
        return grads

    return step


def _bottleneck_step(forward, parameters, x, grad, dtype):
    x, grad = (_images(each).astype(dtype) for each in (x, grad))
    x.stop_gradient = False

    def step():
        y = forward(x)
        return [y, *paddle.grad(y, [x, *parameters], grad)[:1]]

    return step


def bottleneck(batch=problems.BATCH, side=56, dtype="float32"):
    x, weights, grad = problems.bottleneck(batch, side)
    layers = nn.LayerList(
        nn.Sequential(_convolution(weight), nn.BatchNorm2D(len(weight), data_format=LAYOUT))
        for weight in weights
    )
    relu = nn.functional.relu
    parameters = [parameter for parameter in layers.parameters() if not parameter.stop_gradient]
    return _bottleneck_step(
        lambda x: relu(layers[2](relu(layers[1](relu(layers[0](x))))) + x),
        parameters,
        x,
        grad,
        dtype,
    )


def fused_bottleneck(batch=problems.BATCH, side=56, dtype="float32"):
    """Paddle has no CPU kernel for this."""
    x, weights, grad = problems.bottleneck(batch, side)
    units = nn.LayerList()
    for weight in weights:
        outputs, inputs, kernel, _ = weight.shape
        unit = paddle.incubate.operators.ResNetUnit(
            inputs, outputs, kernel, data_format=LAYOUT, fuse_add=outputs > inputs
        )
        unit.filter_x.set_value(weight.transpose(0, 2, 3, 1) if LAYOUT == "NHWC" else weight)
        units.append(unit)
    parameters = [parameter for parameter in units.parameters() if not parameter.stop_gradient]
    return _bottleneck_step(
        lambda x: units[2](units[1](units[0](x)), x), parameters, x, grad, dtype
    )


def small_add():
    x = paddle.to_tensor(problems.normal(1, 4, 4))

    def step():
        for _ in range(problems.CHAIN_LENGTH):
            y = x + x
        return [y]

    return step


def scalar_chain():
    x = paddle.to_tensor(problems.normal(1, 4, 4), stop_gradient=False)

    def step():
        y = x
        for _ in range(problems.CHAIN_LENGTH):
            y = y * problems.CHAIN_FACTOR
        y.sum().backward()
        return [x.grad]

    return step


def mlp_adam():
    x, labels, weights = problems.mlp()
    x, labels = paddle.to_tensor(x), paddle.to_tensor(labels)
    model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
    model[0].weight.set_value(weights[0])
    model[2].weight.set_value(weights[1])
    optimizer = paddle.optimizer.Adam(problems.LEARNING_RATE, parameters=model.parameters())

    def step():
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
        return [loss]

    return step


def _to_static(function):
    return paddle.jit.to_static(function, full_graph=True)


def ten_ops(convert=lambda function: function):
    x, y = (paddle.to_tensor(problems.normal(seed, problems.LONG_VECTOR)) for seed in (1, 2))
    function = convert(problems.ten_ops)
    return lambda: [function(x, y)]


def compiled_ten_ops():
    return ten_ops(_to_static)


def conversion(depth=1):
    """Trace, differentiate and compile anew, on images so small that running takes little time."""
    model = paddle_models.stack(networks.resnet(50, repeats=depth), networks.Weights())
    x = paddle.to_tensor(problems.normal(1, 2, 3, 32, 32))

    def step():
        _to_static(model.forward)(x).sum().backward()
        return []

    return step


def tenfold_conversion():
    return conversion(10)
