"""Convolution, batch normalisation, a residual and a rectifier, in the fastest of several ways."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable
from typing import Any, NamedTuple

from oarlock.backends.cuda.channels import batch_terms, maps
from oarlock.backends.cuda.channels.pixels import from_nhwc, to_nhwc, to_pixels
from oarlock.backends.cuda.cudnn import units, variants
from oarlock.backends.cuda.cudnn.variants import Results, Variant
from oarlock.backends.cuda.kernels.convolution import conv2d
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.channel_maps import RELU, RELU6, Moments, Rectifier
from oarlock.foundation.dtypes import FLOAT64, HALF, Array
from oarlock.foundation.windows import Window


class _Branch(NamedTuple):
    """A convolution of dense NHWC images, and its normalisation."""

    images: Array
    weight: Array
    scale: Array
    bias: Array
    mean: Array | None
    variance: Array | None
    window: Window
    groups: int
    epsilon: float

    def convolve(self) -> Array:
        weight = from_nhwc(self.weight, False)
        return conv2d(self.images, weight, None, self.window, self.groups, True)

    def given_terms(self, folds: bool = False) -> tuple[Moments, Array]:
        vectors = self.scale, self.bias, self.mean, self.variance
        return batch_terms.given(self.images.dtype, len(self.weight), *vectors, self.epsilon, folds)

    def prepare(self, sums_in_cudnn: bool) -> tuple[Array, Moments, Array] | None:
        """The convolution, its statistics, and the table that normalises it."""
        if self.mean is not None:
            return self.convolve(), *self.given_terms()
        if not sums_in_cudnn:
            y, sums = self.convolve(), None
        elif both := units.convolve_with_sums(self.images, self.weight, self.window):
            y, sums = both
        else:
            return None
        return y, *batch_terms.measured(to_pixels(y, 3), self.scale, self.bias, self.epsilon, sums)

    def fold(self, z: Array | None, rectifier: Rectifier | None) -> Array | None:
        _, table = self.given_terms(folds=True)
        return units.convolve_and_map(self.images, self.weight, self.window, table, z, rectifier)

    def key(self) -> Hashable:
        return self.images.shape, self.images.dtype, self.weight.shape, self.window


class _Unit(NamedTuple):
    """Its ways to run give `resnet_unit`'s results, in NHWC."""

    main: _Branch
    shortcut: _Branch | None
    residual: Array | None
    rectifier: Rectifier | None

    def in_sweeps(self, sums_in_cudnn: bool = False, wants_mask: bool = True) -> Any:
        if (main := self.main.prepare(sums_in_cudnn)) is None:
            return None
        z, z_table = self.residual, None
        kept: Results = (None, None, None)
        if self.shortcut is not None:
            if (shortcut := self.shortcut.prepare(sums_in_cudnn)) is None:
                return None
            z, z_moments, z_table = shortcut
            kept = (z, *z_moments)
        conv, moments, table = main
        wants_mask &= self.rectifier is not None
        y, mask = maps.normalize(to_pixels(conv, 3), table, z, z_table, self.rectifier, wants_mask)
        return y.reshape(conv.shape), mask, conv, *moments, *kept

    def normalized_in_cudnn(self) -> Results | None:
        main, conv, relu = self.main, self.main.convolve(), self.rectifier is not None
        results = units.normalize(conv, main.scale, main.bias, self.residual, main.epsilon, relu)
        return results and (*results[:2], conv, *results[2], None, None, None)

    def folded_in_cudnn(self) -> Results | None:
        z = self.residual
        if self.shortcut is not None and (z := self.shortcut.fold(None, None)) is None:
            return None
        y = self.main.fold(z, self.rectifier)
        return None if y is None else (y,)

    def run_best(self, own: Any, fused: dict[str, Variant]) -> Results:
        main, shortcut, residual, rectifier = self
        positions = main.window.positions(main.images.shape[1:3], main.weight.shape[1:3])
        elements = len(main.images) * math.prod(positions) * len(main.weight)
        key = main.key(), shortcut and shortcut.key(), residual is None, rectifier
        # A batch of one pixel is passed on as it is, which cuDNN does not know.
        return variants.run_best(key, elements, own, fused if elements > len(main.weight) else {})


def _unit(arguments: tuple[Any, ...], rectifier: Rectifier | None) -> _Unit:
    """From the arguments of `resnet_unit`, up to `epsilon`."""
    window_x, window_z, groups, channels_last, epsilon = arguments[12:]

    def branch(window: Window, images: Array, weight: Array, *vectors: Any) -> _Branch:
        dense = to_nhwc(images, channels_last), to_nhwc(weight, False)
        return _Branch._make((*dense, *vectors, window, groups, epsilon))

    main, (z, filter_z) = branch(window_x, *arguments[:6]), arguments[6:8]
    if filter_z is not None:
        return _Unit(main, branch(window_z, *arguments[6:12]), None, rectifier)
    return _Unit(main, None, None if z is None else to_nhwc(z, channels_last), rectifier)


def _with_all_results(unit: _Unit, channels_last: bool) -> Results:
    main, fused = unit.main, dict[str, Variant]()
    if main.mean is None and main.images.dtype in HALF:
        if main.groups == 1:
            fused["convolution with sums"] = functools.partial(unit.in_sweeps, True)
        is_plain = unit.shortcut is None and unit.rectifier != RELU6
        if is_plain and units.can_normalize(main.images.dtype, len(main.weight), *main[2:4]):
            fused["batch norm"] = unit.normalized_in_cudnn
    return tuple(
        from_nhwc(each, channels_last) if each is not None and each.ndim == 4 else each
        for each in unit.run_best(unit.in_sweeps, fused)
    )


@kernel_for("resnet_unit")
def resnet_unit(*arguments: Any) -> Results:
    *_, channels_last, _, relu = arguments
    return _with_all_results(_unit(arguments[:-1], RELU if relu else None), channels_last)


@kernel_for("relu6_unit")
def relu6_unit(*arguments: Any) -> Results:
    *tensors, window, groups, channels_last, epsilon = arguments
    unit = _unit((*tensors, *[None] * 6, window, None, groups, channels_last, epsilon), RELU6)
    return _with_all_results(unit, channels_last)[:5]


@kernel_for("inference_unit")
def inference_unit(*arguments: Any) -> Array:
    *_, channels_last, _, rectifier = arguments
    unit = _unit(arguments[:-1], rectifier)
    fused: dict[str, Variant] = {"convolution, scale and shift": unit.folded_in_cudnn}
    (y,) = unit.run_best(
        lambda: unit.in_sweeps(wants_mask=False)[:1],
        {} if unit.main.images.dtype == FLOAT64 else fused,
    )
    assert y is not None
    return from_nhwc(y, channels_last)
