"""Short programs that between them hold every op that `jit.load` maps. Runs under real Paddle.

Each entry gives the inputs, in which None is an open size, and a function of them.
"""

import paddle
import paddle.nn.functional as F

ROWS, CUBE, IMAGES = [None, 6], [None, None, 4], [None, 4, None, None]
LINES, VOLUMES = [None, 4, None], [None, 2, None, None, 3]

UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh digamma erf exp expm1 floor
isfinite isinf isnan lgamma log log10 log1p log2 logit reciprocal round rsqrt sign sin sinh sqrt
square stanh tan tanh trunc"""
ACTIVATIONS = """celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu log_sigmoid
log_softmax mish relu relu6 selu sigmoid silu softmax softplus softshrink softsign swish
tanhshrink thresholded_relu"""
BINARY = """add atan2 divide equal floor_divide fmax fmin greater_equal greater_than less_equal
less_than maximum minimum multiply not_equal remainder subtract"""


def ramp(*shape):
    count = 1
    for size in shape:
        count *= size
    return paddle.sin(paddle.arange(count, dtype="float32")).reshape(shape)


def integers(x):
    return (x * 3).astype("int64")


def places(x, count):
    return integers(x.abs()) % count


def written(x, key, value):
    return paddle.static.setitem(x.clone(), key, value)


def resized(x, mode, **options):
    count = x.ndim - 2
    layout = {1: "NCW", 2: "NCHW", 3: "NCDHW"}[count]
    targets = [{"size": [5, 7, 4][:count]}, {"scale_factor": 2}, {"scale_factor": 0.7}]
    return [F.interpolate(x, mode=mode, data_format=layout, **t, **options) for t in targets]


def last(x):
    return x.transpose([0, 2, 3, 1])


EXPRESSIONS = {
    "unary": ([ROWS], lambda x: [getattr(paddle, name)(x) for name in UNARY.split()]),
    "activations": ([ROWS], lambda x: [getattr(F, name)(x * 3) for name in ACTIVATIONS.split()]),
    "activation_options": (
        [IMAGES],
        lambda x: [
            *(F.gelu(x, True), F.leaky_relu(x, 0.3), F.elu(x, 0.5), F.hardsigmoid(x, 0.2, 0.4)),
            *(F.softplus(x, 2, 1), F.hardtanh(x, -0.3, 0.6), F.softmax(x, 1), F.maxout(x, 2)),
            *(F.prelu(x, ramp(4)), F.prelu(x, ramp(1) + 0.2), F.glu(x, 1), F.normalize(x)),
            F.prelu(last(x), ramp(4), data_format="NHWC"),
        ],
    ),
    "binary": ([ROWS, ROWS], lambda x, y: [getattr(paddle, name)(x, y) for name in BINARY.split()]),
    "arithmetic": (
        [ROWS],
        lambda x: [
            *(2 - x, x / 3, 1 / x, x**2, x.abs() ** x, -x, paddle.scale(x, 2, 1, False)),
            *(x.clip(-0.5, 0.5), x.clip(min=0), paddle.add_n([x, x * x]), x.lerp(x * x, 0.3)),
            *(integers(x) // 2, integers(x) % 3, integers(x) / 2, integers(x) * 1.5),
            paddle.divide(integers(x), integers(x).abs() // 2 + 2),
            paddle.scale(integers(x), 2.5, 0.5),
            *(integers(x) * 2 + 1, integers(x).clip(-1, 1), integers(x).clip(min=0)),
            *(x.astype("float64") * 0.1, x.astype("bool"), paddle.where(x > 0, x, x * x)),
            *(x.masked_fill(x > 0, float("-inf")), x.isclose(x.round(), atol=0.2)),
        ],
    ),
    "logic": (
        [ROWS],
        lambda x: [
            *((x > 0) & (x < 1), (x > 0) | (x < -1), (x > 0) ^ (x > 1), ~(x > 0)),
            *(paddle.logical_and(x > 0, x < 1), paddle.logical_or(x > 0, x < -1)),
            *(paddle.logical_xor(x > 0, x > 1), paddle.logical_not(x > 0), x.equal_all(x)),
        ],
    ),
    "reductions": (
        [CUBE],
        lambda x: [
            *(x.sum(), x.sum([0, 2], keepdim=True), (x > 0).sum(1), x.sum(1, "float64")),
            *(x.mean(), x.mean(-1), x.max(1), x.min(), x.amax(1), x.amin(2), x.prod(2), x.prod()),
            *((x > 0).all(1), (x > 0).any(), x.logsumexp(1), x.logsumexp(), x.var(2), x.std()),
            *(x.argmax(1), x.argmax(), x.argmin(-1, True, "int32"), x.argmax(keepdim=True)),
            *(x.cumsum(1), x.cumsum(), x.cumprod(2), x.norm(), x.norm(1, 1), x.norm("fro", [1, 2])),
        ],
    ),
    "ordering": (
        [ROWS],
        lambda x: [
            *(*x.topk(2), *x.topk(1, 0, False), x.sort(), x.argsort(0, True), (x > 0).nonzero()),
            *(x[x > 0], F.one_hot(places(x, 3), 3), paddle.searchsorted(ramp(2), x)),
        ],
    ),
    "products": (
        [CUBE],
        lambda x: [
            *(x @ ramp(4, 3), paddle.matmul(x, x, True), paddle.matmul(x, x, False, True)),
            *(x.bmm(x.transpose([0, 2, 1])), paddle.einsum("bik,bjk->bij", x, x), x[0].dot(x[0])),
            *(paddle.addmm(ramp(1, 3), x[0], ramp(4, 3), 0.5, 2), x[0].mv(ramp(4))),
            F.linear(x, ramp(4, 3), ramp(3)),
            F.scaled_dot_product_attention(*[x.unsqueeze(2)] * 3),
        ],
    ),
    "shapes": (
        [IMAGES],
        lambda x: [
            x.reshape([0, -1]),
            x.reshape([paddle.shape(x)[0] * 2, 2, -1]),
            x.flatten(1, 2),
            x.numel(),
            *(x.unsqueeze([0, -1]), x[:, :1].squeeze(1), x.squeeze(1), paddle.shape(x)),
            *(x.tile([1, 2, 1, 1]), x[:, :1].expand([-1, 3, -1, -1]), x[:, :1].expand_as(x)),
            *(paddle.concat([x, x], -1), paddle.stack([x, x], 1), *x.split(2, 1), *x.unbind(1)),
            *(*x.split([1, -1], 1), *paddle.unstack(x, 1), x.flip([1, 3]), x.roll([1, -2], [2, 3])),
            *(x.roll(3), x.tril(), x.triu(1), x.repeat_interleave(2, 1), x.detach()),
        ],
    ),
    "creation": (
        [CUBE],
        lambda x: [
            paddle.zeros_like(x),
            paddle.full_like(x, 3, "int32"),
            paddle.ones(paddle.shape(x)[:2]),
            paddle.arange(paddle.shape(x)[1]),
            paddle.arange(0.5, 3, 0.5),
            paddle.linspace(0, 1, 5),
            paddle.eye(3),
            paddle.full([2], paddle.shape(x)[0], "float32"),
            paddle.full([1], 2**40, "int64"),
            paddle.to_tensor([1.5, -2.0]),
            paddle.linspace(-0.5, 0.5, 3).erfinv(),
            paddle.to_tensor([[True, False]]),
            *paddle.meshgrid(paddle.arange(paddle.shape(x)[0]), paddle.arange(paddle.shape(x)[1])),
        ],
    ),
    "draws": (
        [ROWS],
        lambda x: [
            *(x + paddle.uniform([4000], min=2, max=8).mean().round(), paddle.rand([2, 3]).floor()),
            *(
                x + measure(paddle.normal(5, 2, [4000])).round()
                for measure in (paddle.mean, paddle.std)
            ),
        ],
    ),
    "subscripts": (
        [CUBE],
        lambda x: [
            *(x[0], x[:, -1], x[:, 1:-1, 2], x[::-1, ::2, None], x[..., 3:0:-2], x[:, :100]),
            *(x[:, paddle.shape(x)[1] // 2 :], x[:, :, [0, 2]], x[[0, 1], [1, 0]], x[-1, ::-1, 1]),
            *(written(x, (slice(None), 0), 1), written(x, (..., slice(0, 4, 2)), x[..., 2:])),
            *(written(x, (slice(None), -1), x[:, 0]), written(x, x > 0, 0.5)),
            *(written(x, (0, None, slice(None, None, -1)), x[1]), written(x, [1], x[0])),
            *(paddle.strided_slice(x, [2], [3], [end], [-1]) for end in (-1, -3, -5)),
            written(x, (slice(None), None, 1, slice(1, 3)), x[:, :1, :2]),
            x[places(x[0, 0, 0], 2)],
        ],
    ),
    "gathering": (
        [ROWS],
        lambda x: [
            x.gather(places(x[0], 6), 1),
            x.index_select(places(x[0], 2)),
            x.gather(places(x[0, 0], 2)),
            *(x.gather_nd(places(x[:, :2], 2)), x.take_along_axis(places(x, 6), 1)),
            *(x.index_sample(places(x, 6)), x.put_along_axis(places(x[:, :1], 6), 9.0, 1)),
            x.put_along_axis(places(x, 6), x, 1, "add"),
            *(x.scatter(paddle.arange(2), x[:2] * 2), x.scatter(places(x[:, 0], 2), x, False)),
            *(x.scatter_nd_add(places(x[:, :1], 2), x), F.embedding(places(x, 5), ramp(5, 2), 1)),
        ],
    ),
    "convolutions": (
        [IMAGES],
        lambda x: [
            F.conv2d(x, ramp(2, 4, 3, 3), ramp(2), 2, "SAME"),
            F.conv2d(x, ramp(2, 4, 2, 3), padding="VALID"),
            F.conv2d(x, ramp(2, 2, 3, 2), padding=[1, 2, 0, 1], dilation=2, groups=2),
            F.conv2d(x, ramp(4, 1, 3, 3), padding=1, groups=4),
            F.conv2d(last(x), ramp(2, 4, 3, 3), ramp(2), data_format="NHWC"),
            F.conv2d_transpose(x, ramp(4, 1, 3, 3), stride=2, padding=1, output_padding=1),
            F.conv2d_transpose(x, ramp(4, 1, 2, 2), stride=2, groups=4),
            F.conv2d_transpose(x[:, :, :3, :3], ramp(4, 1, 3, 3), stride=2, output_size=[8, 7]),
            *(F.conv1d(x[:, :, 0], ramp(2, 4, 3), padding=1), F.unfold(x, 2, 2, 1)),
        ],
    ),
    "pooling": (
        [IMAGES],
        lambda x: [
            F.max_pool2d(x, 3, 2, 1),
            F.max_pool2d(x, 2, ceil_mode=True),
            F.max_pool2d(x, 3, 2, "SAME"),
            *(F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, exclusive=False)),
            *(F.avg_pool2d(last(x), 2, data_format="NHWC"), F.max_pool1d(x[:, :, 0], 2)),
            *(F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, [2, 3])),
            *(F.adaptive_max_pool2d(x, 2), *F.max_pool2d(x, 2, return_mask=True)),
        ],
    ),
    "volumes": (
        [VOLUMES],
        lambda x: [
            F.conv3d(x, ramp(1, 2, 2, 2, 2), padding=1),
            F.conv3d_transpose(x, ramp(2, 1, 2, 2, 2)),
            *(F.max_pool3d(x, 2), F.avg_pool3d(x, 2, 1), F.adaptive_avg_pool3d(x, 2)),
            *(*resized(x, "trilinear"), F.pad(x, [1, 0, 0, 1, 2, 1], data_format="NCDHW")),
        ],
    ),
    "normalization": (
        [IMAGES],
        lambda x: [
            F.batch_norm(x, ramp(4) - 1, ramp(4) + 2, ramp(4) + 1, ramp(4), epsilon=0.1),
            F.batch_norm(last(x), ramp(4) - 1, ramp(4) + 2, ramp(4), ramp(4), data_format="NHWC"),
            *(F.layer_norm(last(x), 4, ramp(4), ramp(4)), F.layer_norm(x[:, :, 0, 0], 4)),
            F.group_norm(x, 2, weight=ramp(4), bias=ramp(4)),
            F.instance_norm(x, weight=ramp(4), bias=ramp(4)),
            F.dropout(x, 0.3, training=False),
            F.dropout(x, 0.3, None, False, mode="downscale_in_infer"),
        ],
    ),
    "resizing": (
        [[None, 1, None, None]],
        lambda x: [
            *(*resized(x, "nearest"), *resized(x, "bilinear"), *resized(x, "bicubic")),
            *(*resized(x, "bilinear", align_corners=True), *resized(x, "bilinear", align_mode=1)),
            *resized(x[:, :, 0], "linear"),
            F.interpolate(x, [paddle.shape(x)[2] * 2, 3], mode="bilinear"),
            F.interpolate(last(x), paddle.shape(x)[2:] + 1, data_format="NHWC"),
        ],
    ),
    "rearranging": (
        [[None, 4, 4, 6]],
        lambda x: [
            *(
                F.pad(x, [1, 2, 0, 1], mode)
                for mode in ("constant", "reflect", "replicate", "circular")
            ),
            F.pad(x, [0, 0, 1, 0, 0, 1, 2, 0], value=2.0),
            F.pad(last(x), [1, 0, 0, 2], data_format="NHWC"),
            *(F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2), F.channel_shuffle(x, 2)),
            F.grid_sample(x, last(x[:, :2]), align_corners=False),
            F.affine_grid(x[:, 0, :2, :3], [paddle.shape(x)[0], 1, 2, 3]),
        ],
    ),
}
