"""Runs one model under whichever framework `paddle` is."""

import zlib

import numpy as np
import paddle


def first_state(model):
    """The buffers that both frameworks start from, with realistic running statistics.

    Statistics that do not suit the weights would make predictions overflow or saturate.
    """
    layer = _built(model, "float32", {})
    norms = [each for each in layer.sublayers() if hasattr(each, "_variance")]
    for norm in norms:
        norm._momentum = 0.0
    _train_without_dropout(layer)
    layer(_inputs(model, _noise("other images", (model.batch, 3, *model.image)))[0])
    for norm in norms:
        norm._variance.set_value(norm._variance + 0.1)
    return _statistics(layer)


def run(model, dtype, state, *, static=False, jitter_seed=None):
    """A training pass, then a prediction. Returns arrays by group and name.

    With a `jitter_seed`, each pixel is moved by a few units in the last place of a float32.
    """
    layer = _built(model, dtype, state)
    call = paddle.jit.to_static(layer, full_graph=True) if static else layer
    pixels = _noise("images", (model.batch, 3, *model.image)).astype(dtype)
    if jitter_seed is not None:
        pixels *= 1 + 1e-6 * _noise(f"jitter {jitter_seed}", pixels.shape)
    inputs, images = _inputs(model, pixels)

    _train_without_dropout(layer)
    outputs = _tensors(call(inputs))
    sum(_loss(model, name, each) for name, each in outputs.items()).backward()
    named = [("images", images), *layer.named_parameters()]
    results = {
        "outputs": _arrays(outputs),
        "gradients": _arrays({name: each.grad for name, each in named if each.grad is not None}),
        "statistics": _statistics(layer),
    }
    if model.feed:
        paddle.optimizer.Momentum(1e-6, parameters=layer.parameters(), weight_decay=1e-4).step()
    layer.eval()
    with paddle.no_grad():
        results["predictions"] = _arrays(_tensors(call(inputs)))
    return results


def _noise(name, shape):
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)


def _built(model, dtype, state):
    paddle.set_default_dtype(dtype)
    with paddle.utils.unique_name.guard():
        layer = model.build()
    if dtype == "float64":
        _widen(layer)
    _draw_parameters(layer)
    tensors = layer.state_dict()
    for name, values in state.items():
        _assign(tensors[name], values)
    return layer


def _widen(layer):
    """Convert what was made as float32. Paddle's `to` would convert buffers of indices too."""
    indices = [
        (each, name, buffer.clone())
        for each in layer.sublayers(include_self=True)
        for name, buffer in each.named_buffers(include_sublayers=False)
        if not buffer.is_floating_point()
    ]
    layer.to(dtype="float64")
    for each, name, buffer in indices:
        each._buffers[name] = buffer


def _draw_parameters(layer):
    """Models start many parameters at 0 or 1, which would hide faults. These are all different."""
    parameters = dict(layer.named_parameters())
    for name, parameter in parameters.items():
        shape = tuple(parameter.shape)
        values = _noise(name, shape)
        if len(shape) > 2:
            values *= np.sqrt(1.5 / np.prod(shape[1:]))
        elif len(shape) == 2:
            values /= np.sqrt(shape[0])
        else:
            # With its bias at 0, each batch norm and ReLU would amplify rounding errors by a fifth.
            is_norms_bias = name.removesuffix("bias") + "_mean" in parameters
            values = (is_norms_bias or name.endswith(("weight", "_variance"))) + 0.1 * values
        _assign(parameter, values)


def _assign(tensor, values):
    tensor.set_value(paddle.to_tensor(np.asarray(values)).astype(tensor.dtype))


def _inputs(model, pixels):
    images = paddle.to_tensor(pixels, stop_gradient=False)
    if model.feed is None:
        return images, images
    batch = model.feed()(pixels)
    for key, value in batch.items():
        if isinstance(value, np.ndarray):
            batch[key] = paddle.to_tensor(value, pixels.dtype if value.dtype.kind == "f" else None)
    return batch | {"image": images}, images


def _train_without_dropout(layer):
    """The frameworks draw different random numbers, so layers that drop stay in `eval` mode."""
    layer.train()
    for each in layer.sublayers():
        if "drop" in type(each).__name__.lower():
            each.training = False


def _loss(model, name, output):
    if model.feed:
        return output if name == "/loss" else 0
    return (output * paddle.to_tensor(_noise(name, output.shape)).astype(output.dtype)).mean()


def _tensors(nest, path=""):
    if isinstance(nest, dict | list | tuple):
        children = nest.items() if isinstance(nest, dict) else enumerate(nest)
        return {k: v for key, each in children for k, v in _tensors(each, f"{path}/{key}").items()}
    return {path or "/": nest} if isinstance(nest, paddle.Tensor) else {}


def _statistics(layer):
    return _arrays({name: each for name, each in layer.state_dict().items() if each.stop_gradient})


def _arrays(tensors):
    return {name: tensor.numpy() for name, tensor in tensors.items()}
