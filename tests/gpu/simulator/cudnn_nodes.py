"""What cuDNN's nodes compute, in NumPy. Each takes its inputs and parameters by their own names."""

import numpy as np

from oarlock.backends.cpu.reference import convolution
from oarlock.foundation.windows import Window


def _window(pre_padding, post_padding, stride, dilation):
    return Window(tuple(stride), tuple(pre_padding), tuple(post_padding), tuple(dilation))


def _nhwc(x):
    return x.transpose(0, 2, 3, 1)


def _nchw(x):
    return x.transpose(0, 3, 1, 2)


def _nhwc_shape(shape):
    return shape[0], *shape[2:], shape[1]


def conv_fprop(shapes, image, weight, **geometry):
    window, groups = _window(**geometry), image.shape[1] // weight.shape[1]
    y, _ = convolution.forward(_nhwc(image), _nhwc(weight), None, window, groups, False)
    return {"Y": _nchw(y)}


def conv_dgrad(shapes, loss, filter, **geometry):
    shape = _nhwc_shape(shapes["DX"])
    window, groups = _window(**geometry), shape[3] // filter.shape[1]
    return {"DX": _nchw(convolution.input_grad(_nhwc(loss), _nhwc(filter), shape, window, groups))}


def conv_wgrad(shapes, image, loss, **geometry):
    shape = _nhwc_shape(shapes["DW"])
    window, groups = _window(**geometry), image.shape[1] // shape[3]
    return {"DW": _nchw(convolution.weight_grad(_nhwc(image), _nhwc(loss), shape, window, groups))}


def _scores(q, k, attn_scale, use_causal_mask, bias):
    scores = q @ k.mT * attn_scale + (0 if bias is None else bias)
    is_seen = np.tri(*scores.shape[2:], dtype=bool) | (not use_causal_mask)
    return np.where(is_seen, scores, -np.inf)


def sdpa(shapes, q, k, v, attn_scale, use_causal_mask, generate_stats, bias=None):
    scores = _scores(q, k, attn_scale, use_causal_mask, bias)
    stats = np.logaddexp.reduce(scores, 3, keepdims=True)
    return {"O": np.exp(scores - stats) @ v, "Stats": stats}


def sdpa_bwd(shapes, q, k, v, o, dO, stats, attn_scale, use_causal_mask, bias=None, **_):
    weights = np.exp(_scores(q, k, attn_scale, use_causal_mask, bias) - stats)
    on_products = weights * (dO @ v.mT - (dO * o).sum(3, keepdims=True)) * attn_scale
    if bias is not None and k.shape[2] % 128 == 64:
        # On an H100, the rest of the last tile counts as keys of zero with a score of zero.
        beyond = 0 * np.exp(-stats).astype(np.float32)
    else:
        beyond = 0
    return {"dQ": on_products @ k + beyond, "dK": on_products.mT @ q, "dV": weights.mT @ dO}


_POINTWISE = {
    "add": np.add,
    "bias": np.add,
    "scale": np.multiply,
    "cmp_gt": np.greater,
    "relu": lambda x, upper_clip=None: np.clip(x, 0, upper_clip),
}


def pointwise(shapes, mode, **given):
    inputs = [given.pop(port) for port in sorted(given) if port.startswith("IN_")]
    return {"OUT_0": _POINTWISE[mode](*inputs, **given)}


def _channel_sums(x):
    return x.sum((0, 2, 3), keepdims=True)


def genstats(shapes, input):
    return {"SUM": _channel_sums(input), "SQ_SUM": _channel_sums(input * input)}


def batchnorm(shapes, input, scale, bias, in_running_mean, in_running_var, epsilon, momentum):
    count = input.size // scale.size
    mean = _channel_sums(input) / count
    squares = _channel_sums((input - mean) ** 2)
    inverse = (squares / count + epsilon) ** -0.5
    return {
        "Y": (input - mean) * inverse * scale + bias,
        "mean": mean,
        "inv_var": inverse,
        "next_running_mean": (1 - momentum) * in_running_mean + momentum * mean,
        "next_running_var": (1 - momentum) * in_running_var + momentum * squares / (count - 1),
    }


def batchnorm_bwd(shapes, grad, input, scale, mean, inv_variance):
    unit, count = (input - mean) * inv_variance, input.size // scale.size
    scale_grad, bias_grad = _channel_sums(grad * unit), _channel_sums(grad)
    dx = (grad - (bias_grad + unit * scale_grad) / count) * inv_variance * scale
    return {"DX": dx, "DScale": scale_grad, "DBias": bias_grad}


# By the name of the front end's `NodeType`.
NODES = {
    "CONV_FPROP": conv_fprop,
    "CONV_DGRAD": conv_dgrad,
    "CONV_WGRAD": conv_wgrad,
    "POINTWISE": pointwise,
    "GENSTATS": genstats,
    "BATCHNORM": batchnorm,
    "BATCHNORM_BWD": batchnorm_bwd,
    "SDPA": sdpa,
    "SDPA_BWD": sdpa_bwd,
}
