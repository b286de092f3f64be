"""Group normalisation: batch norm's sweeps over each sample, and a warp for each of its groups."""

from __future__ import annotations

from oarlock.backends.cuda.channels import maps, sums, vectors
from oarlock.backends.cuda.channels.pixels import from_pixels, to_pixels
from oarlock.backends.cuda.channels.vectors import TOTALS_BLOCK, operand
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import FLOAT64, Array

_WARP = 32

_GROUP = r"""
__device__ double warp_total(double x) {
    for (int distance = 16; distance; distance /= 2) x += __shfl_xor_sync(~0u, x, distance);
    return x;
}

struct Group {
    int64 sample;
    int width, first;
    double count;

    __device__ Group(int64 rows, int channels, uint32 groups) {
        sample = blockIdx.x / groups;
        width = channels / groups;
        first = blockIdx.x % groups * width;
        count = rows * width > 0 ? rows * width : 1;
    }
};
"""

_FORWARD = (
    _GROUP
    + r"""
extern "C" __global__ void group_norm_terms(
    int64 rows, int channels, uint32 groups, const T* x, const double* partials, int parts,
    const void* weight, int weight_kind, const void* bias, int bias_kind, double epsilon,
    double* centers, double* scales, Real* table
) {
    const Group group(rows, channels, groups);
    const T* origins = x + group.sample * rows * channels;
    double origin = parts && group.width ? (Real)origins[group.first] : 0, total = 0, squares = 0;
    for (int i = threadIdx.x; i < parts * group.width; i += 32) {
        int part = i / group.width, c = group.first + i % group.width;
        const double* pair = partials + (group.sample * parts + part) * 2 * channels + c;
        // From the channel's first value to the group's. The first part stands for all the rows.
        double offset = (Real)origins[c] - origin, moved = part ? 0 : rows * offset;
        total += pair[0] + moved;
        squares += pair[channels] + offset * (2 * pair[0] + moved);
    }
    double offset = warp_total(total) / group.count;
    double variance = warp_total(squares) / group.count - offset * offset;
    double center = origin + offset, scale = 1 / sqrt((variance < 0 ? 0 : variance) + epsilon);
    if (threadIdx.x == 0) {
        centers[blockIdx.x] = center;
        scales[blockIdx.x] = scale;
    }
    table += group.sample * 3 * channels;
    for (int c = group.first + threadIdx.x; c < group.first + group.width; c += 32) {
        double gain = scale * element(weight, weight_kind, c, 1);
        write_map(table + c, channels, center, gain, element(bias, bias_kind, c, 0));
    }
}
"""
)

_BACKWARD = (
    _GROUP
    + r"""
extern "C" __global__ void group_norm_grad_terms(
    int64 rows, int channels, uint32 groups, const double* partials, int parts,
    const double* centers, const double* scales, const void* weight, int weight_kind, Real* table
) {
    const Group group(rows, channels, groups);
    double center = centers[blockIdx.x], scale = scales[blockIdx.x], total = 0, products = 0;
    for (int i = threadIdx.x; i < parts * group.width; i += 32) {
        int part = i / group.width, c = group.first + i % group.width;
        const double* pair = partials + (group.sample * parts + part) * 2 * channels + c;
        double factor = element(weight, weight_kind, c, 1);
        total += factor * pair[0];
        products += factor * pair[channels];
    }
    total = warp_total(total);
    products = warp_total(products) + ((Real)center - center) * total;
    double share = -scale / group.count;
    table += group.sample * 4 * channels;
    for (int c = group.first + threadIdx.x; c < group.first + group.width; c += 32) {
        write_map(table + c, channels, center, share * products * scale * scale, share * total);
        table[3 * (int64)channels + c] = (Real)(scale * element(weight, weight_kind, c, 1));
    }
}
"""
)

_PARAMETER_GRADS = r"""
extern "C" __global__ void group_norm_parameter_grads(
    int64 samples, int channels, int groups, const double* partials, int parts,
    const double* centers, const double* scales, double* weight_grad, double* bias_grad
) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    double total = 0, products = 0;
    for (int64 i = threadIdx.y; c < channels && i < samples * parts; i += 32) {
        int64 group = i / parts * groups + c / (channels / groups);
        const double* pair = partials + i * 2 * channels + c;
        double center = centers[group];
        total += pair[0];
        products += (pair[channels] + ((Real)center - center) * pair[0]) * scales[group];
    }
    if (add_down(total, products) && c < channels) {
        weight_grad[c] = products;
        bias_grad[c] = total;
    }
}
"""


@kernel_for("group_norm")
def group_norm(
    x: Array, weight: Array | None, bias: Array | None, groups: int, axis: int, epsilon: float
) -> tuple[Array, Array, Array]:
    pixels = to_pixels(x, axis, by_sample=True)
    samples, rows, channels = pixels.shape
    partials = sums.deviations(pixels)
    center, scale = (empty((samples, groups, 1), FLOAT64) for _ in range(2))
    table = empty((samples, 3, channels), computed_as(x.dtype))
    vectors.kernel(_FORWARD, x.dtype)(
        samples * groups, _WARP,
        rows, channels, groups, pixels, partials, partials.shape[1],
        *operand(weight), *operand(bias), epsilon, center, scale, table,
    )  # fmt: skip
    return from_pixels(maps.normalize(pixels, table)[0], x.shape, axis), center, scale


@kernel_for("group_norm_grad")
def group_norm_grad(
    dy: Array, x: Array, weight: Array | None, center: Array, scale: Array, axis: int
) -> tuple[Array, Array, Array]:
    grads, pixels = to_pixels(dy, axis, by_sample=True), to_pixels(x, axis, by_sample=True)
    (samples, rows, channels), groups = pixels.shape, center.shape[1]
    center, scale = (dense(each.astype(FLOAT64, copy=False)) for each in (center, scale))
    partials = sums.gradients(grads, None, pixels, center, channels // groups)
    shared = channels, groups, partials, partials.shape[1], center, scale
    table = empty((samples, 4, channels), computed_as(x.dtype))
    vectors.kernel(_BACKWARD, x.dtype)(
        samples * groups, _WARP, rows, *shared, *operand(weight), table
    )
    weight_grad, bias_grad = empty((channels,), FLOAT64), empty((channels,), FLOAT64)
    vectors.kernel(_PARAMETER_GRADS, x.dtype)(
        -(-channels // TOTALS_BLOCK[0]), TOTALS_BLOCK, samples, *shared, weight_grad, bias_grad
    )
    dx, _ = maps.input_grad(grads, None, pixels, table)
    return from_pixels(dx, x.shape, axis), weight_grad, bias_grad
