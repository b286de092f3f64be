"""Batch normalisation's arithmetic for each channel: from sums or statistics to tables."""

from __future__ import annotations

from oarlock.backends.cuda.channels import sums, vectors
from oarlock.backends.cuda.channels.vectors import TOTALS_BLOCK, operand
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.shared.channel_maps import Moments
from oarlock.foundation.dtypes import FLOAT64, Array, NumpyDType

_THREADS = 128

# One kernel serves measured and given statistics, so equal statistics give equal bits.
_FORWARD = (
    sums.TRUSTS_RAW_SUMS
    + r"""
extern "C" __global__ void batch_norm_terms(
    int channels, const T* x, int64 rows, const double* partials, int parts, const float* raw,
    const void* given_mean, int mean_kind, const void* given_variance, int variance_kind,
    const void* weight, int weight_kind, const void* bias, int bias_kind, double epsilon,
    bool folds, double* means, double* variances, Real* table
) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    double mean, variance;
    if (x) {
        double origin = c < channels ? (Real)x[c] : 0, total, squares;
        if (!add_up_parts(partials, parts, channels, c, total, squares)) return;
        if (raw && trusts(raw, channels, c, rows)) {
            origin = 0;
            total = raw[c];
            squares = raw[channels + c];
        }
        double offset = total / rows;
        mean = origin + offset;
        variance = squares / rows - offset * offset;
        variance = variance < 0 ? 0 : variance;
    } else {
        if (c >= channels) return;
        mean = element(given_mean, mean_kind, c, 0);
        variance = element(given_variance, variance_kind, c, 1);
    }
    means[c] = mean;
    variances[c] = variance;
    double gain = element(weight, weight_kind, c, 1) / sqrt(variance + epsilon);
    double shift = element(bias, bias_kind, c, 0);
    write_map(table + c, channels, folds ? 0 : mean, gain, folds ? shift - mean * gain : shift);
}
"""
)

_BACKWARD = r"""
extern "C" __global__ void batch_norm_grad_terms(
    int channels, int64 rows, const double* partials, int parts,
    const double* means, const double* variances, const void* weight, int weight_kind,
    double epsilon, bool passes_on, double* weight_grad, double* bias_grad, Real* table
) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    double total, products;
    if (!add_up_parts(partials, parts, channels, c, total, products)) return;
    double mean = means[c], inverse_std = 1 / sqrt(variances[c] + epsilon);
    double gain = inverse_std * element(weight, weight_kind, c, 1), share = -gain / rows;
    double scaled = (products + ((Real)mean - mean) * total) * inverse_std;
    weight_grad[c] = passes_on ? 0 : scaled;
    bias_grad[c] = passes_on ? 0 : total;
    write_map(table + c, channels, mean, share * scaled * inverse_std, share * total);
    table[3 * (int64)channels + c] = passes_on ? 1 : (Real)gain;
}
"""


def measured(
    x: Array, weight: Array | None, bias: Array | None, epsilon: float, raw: Array | None = None
) -> tuple[Moments, Array]:
    """The moments of [1, rows, channels], and the table that normalises by them.

    `raw` may hold each channel's sum and sum of squares, which serve where they do not cancel.
    """
    _, rows, channels = x.shape
    if rows <= 1:
        # One value per channel has no spread, and Paddle leaves it as it is.
        return given(x.dtype, channels, None, None, None, None, 0)
    partials = sums.deviations(x, raw)
    moments, table = _forward_results(x.dtype, channels)
    vectors.kernel(_FORWARD, x.dtype)(
        -(-channels // TOTALS_BLOCK[0]), TOTALS_BLOCK,
        channels, x, rows, partials, partials.shape[1], raw, None, 0, None, 0,
        *operand(weight), *operand(bias), epsilon, False, *moments, table,
    )  # fmt: skip
    return moments, table


def given(
    dtype: NumpyDType,
    channels: int,
    weight: Array | None,
    bias: Array | None,
    mean: Array | None,
    variance: Array | None,
    epsilon: float,
    folds: bool = False,
) -> tuple[Moments, Array]:
    """The statistics in float64, and the table that normalises images of `dtype` by them.

    With `folds`, the mean goes into the table's shift and its centre is zero.
    """
    moments, table = _forward_results(dtype, channels)
    vectors.kernel(_FORWARD, dtype)(
        -(-channels // _THREADS), _THREADS,
        channels, None, 0, None, 0, None, *operand(mean), *operand(variance),
        *operand(weight), *operand(bias), epsilon, folds, *moments, table,
    )  # fmt: skip
    return moments, table


def _forward_results(dtype: NumpyDType, channels: int) -> tuple[Moments, Array]:
    moments = Moments(empty((channels,), FLOAT64), empty((channels,), FLOAT64))
    return moments, empty((1, 3, channels), computed_as(dtype))


def gradients(
    partials: Array,
    x: Array,
    weight: Array | None,
    moments: Moments,
    epsilon: float,
    passes_on: bool,
) -> tuple[Array, Array, Array]:
    """From `sums.gradients`: the weight's and the bias's, and the table that gives the input's."""
    _, rows, channels = x.shape
    weight_grad, bias_grad = empty((channels,), FLOAT64), empty((channels,), FLOAT64)
    table = empty((1, 4, channels), computed_as(x.dtype))
    vectors.kernel(_BACKWARD, x.dtype)(
        -(-channels // TOTALS_BLOCK[0]), TOTALS_BLOCK,
        channels, max(rows, 1), partials, partials.shape[1], *moments, *operand(weight),
        epsilon, passes_on, weight_grad, bias_grad, table,
    )  # fmt: skip
    return weight_grad, bias_grad, table
