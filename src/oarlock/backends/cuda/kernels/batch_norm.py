"""Batch normalisation, its gradients and its running statistics."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.backends.cuda.channels import batch_terms, maps, sums, vectors
from oarlock.backends.cuda.channels.pixels import from_pixels, to_pixels
from oarlock.backends.cuda.cudnn import units, variants
from oarlock.backends.cuda.cudnn.variants import Results, Variant
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.channel_maps import RELU, Moments
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT64, FLOATING, Array

_THREADS = 128

_MOVING_AVERAGE = r"""
extern "C" __global__ void moving_average(
    int64 count, T* running, const void* batch, int batch_kind, double momentum
) {
    int64 i = (int64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    double old = (Real)running[i];
    running[i] = T((Real)(momentum * old + (1 - momentum) * element(batch, batch_kind, i, 0)));
}
"""


@kernel_for("batch_norm")
def batch_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    mean: Array | None,
    variance: Array | None,
    axis: int,
    epsilon: float,
) -> Results:
    pixels, channels = to_pixels(x, axis), x.shape[axis]

    def own() -> Results:
        if mean is None:
            moments, table = batch_terms.measured(pixels, weight, bias, epsilon)
        else:
            terms = weight, bias, mean, variance, epsilon
            moments, table = batch_terms.given(x.dtype, channels, *terms)
        return maps.normalize(pixels, table)[0], *moments

    def in_cudnn() -> Results | None:
        assert weight is not None and bias is not None
        images = _as_images(pixels, x.shape, axis)
        results = units.normalize(images, weight, bias, None, epsilon, False)
        return results and (results[0], *results[2])

    is_fit = mean is None and x.size > channels
    is_fit = is_fit and units.can_normalize(x.dtype, channels, weight, bias)
    fused: dict[str, Variant] = {"batch norm": in_cudnn} if is_fit else {}
    y, *statistics = variants.run_best((x.shape, axis, x.dtype), x.size, own, fused)
    assert y is not None
    return from_pixels(y, x.shape, axis), *statistics


def _as_images(pixels: Array, shape: Shape, axis: int) -> Array:
    """cuDNN wants four axes."""
    others = (*shape[:axis], *shape[axis + 1 :])
    return pixels.reshape(*(others if len(others) == 3 else (1, -1, 1)), shape[axis])


@kernel_for("batch_norm_grad")
def batch_norm_grad(
    dy: Array,
    mask: Array | None,
    x: Array,
    weight: Array | None,
    mean: Array,
    variance: Array,
    axis: int,
    epsilon: float,
    from_batch: bool,
    keep_masked: bool,
) -> Results:
    grads, pixels = to_pixels(dy, axis), to_pixels(x, axis)
    mask = None if mask is None else dense(mask)
    passes_on = from_batch and pixels.shape[1] <= 1
    moments = Moments(dense(mean), dense(variance))
    through_moments = pixels if from_batch and not passes_on else None

    def own() -> Results:
        partials = sums.gradients(grads, mask, pixels, moments.mean)
        *vector_grads, table = batch_terms.gradients(
            partials, pixels, weight, moments, epsilon, passes_on
        )
        dx, masked = maps.input_grad(grads, mask, through_moments, table, keep_masked)
        return dx, *vector_grads, masked

    def in_cudnn() -> Results | None:
        assert weight is not None
        upstream, images = (_as_images(each, x.shape, axis) for each in (grads, pixels))
        return units.normalize_grad(upstream, mask, images, weight, moments, epsilon, keep_masked)

    is_fit = through_moments is not None and (mask is not None or not keep_masked)
    is_fit = is_fit and units.can_normalize(x.dtype, x.shape[axis], weight)
    fused: dict[str, Variant] = {"batch norm's gradient": in_cudnn} if is_fit else {}
    key = x.shape, axis, x.dtype, mask is None, keep_masked
    dx, weight_grad, bias_grad, masked = variants.run_best(key, x.size, own, fused)
    assert dx is not None
    return (
        from_pixels(dx, x.shape, axis),
        weight_grad,
        bias_grad,
        None if masked is None else from_pixels(masked, x.shape, axis),
    )


@kernel_for("batch_norm_grad_of_sum")
def batch_norm_grad_of_sum(
    addend: Array,
    dy: Array,
    mask: Array,
    x: Array,
    weight: Array | None,
    mean: Array,
    variance: Array,
    axis: int,
    epsilon: float,
    from_batch: bool,
) -> Results:
    addend, dy, pixels = (to_pixels(each, axis) for each in (addend, dy, x))
    moments, masked = Moments(dense(mean), dense(variance)), empty(pixels.shape, x.dtype)
    partials = sums.gradients(dy, dense(mask), pixels, moments.mean, 1, addend, masked)
    passes_on = from_batch and pixels.shape[1] <= 1
    *vector_grads, table = batch_terms.gradients(
        partials, pixels, weight, moments, epsilon, passes_on
    )
    dx, _ = maps.input_grad(masked, None, pixels if from_batch and not passes_on else None, table)
    return from_pixels(dx, x.shape, axis), *vector_grads, from_pixels(masked, x.shape, axis)


@kernel_for("normalize_and_rectify")
def normalize_and_rectify(
    x: Array,
    x_vectors: Sequence[Array],
    z: Array | None,
    z_vectors: Sequence[Array],
    axis: int,
    epsilon: float,
) -> Array:
    def table(weight: Array, bias: Array, mean: Array, variance: Array) -> Array:
        return batch_terms.given(x.dtype, x.shape[axis], weight, bias, mean, variance, epsilon)[1]

    residual = None if z is None else to_pixels(z, axis)
    z_table = table(*z_vectors) if z_vectors else None
    y, _ = maps.normalize(to_pixels(x, axis), table(*x_vectors), residual, z_table, RELU)
    return from_pixels(y, x.shape, axis)


@kernel_for("moving_average")
def moving_average(running: Array, batch: Array, momentum: float) -> Array:
    target = dense(running)
    batch = batch if batch.dtype in FLOATING else batch.astype(FLOAT64)
    vectors.kernel(_MOVING_AVERAGE, running.dtype)(
        -(-target.size // _THREADS),
        _THREADS,
        target.size,
        target,
        *vectors.operand(batch),
        momentum,
    )
    if target is not running:
        running[...] = target
    return running
