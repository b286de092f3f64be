"""The sweeps that write images, from tables of coefficients for each channel."""

from __future__ import annotations

import math

from oarlock.backends.cuda.channels import sweep
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.shared.channel_maps import Rectifier, mask_bytes
from oarlock.foundation.dtypes import UINT8, Array

_NORMALIZE = r"""
extern "C" __global__ void __launch_bounds__(256, RESIDENT) normalize_channels(
    Plan plan,
    const T* __restrict__ x, const T* __restrict__ z, T* __restrict__ y,
    const Real* __restrict__ x_table, const Real* __restrict__ z_table,
    uint8* __restrict__ mask, float least, float most
) {
    constexpr int DEPTH = depth(1 + ADDS);
    const Place at(plan);
    if (!at.turns) return;
    Map x_map, z_map;
    x_map.read(at, x_table, 3);
    if (MAPS_Z) z_map.read(at, z_table, 3);
    bool pads_mask = at.channel + 8 >= at.channels && at.channel % 16 == 0;
    for (int turn = 0; turn < at.turns; turn += DEPTH) {
        Row values[DEPTH], residuals[DEPTH];
        EACH(i, DEPTH) {
            values[i] = at.load(x, at.within(turn + i));
            if (ADDS) residuals[i] = at.load(z, at.within(turn + i));
        }
        EACH(i, DEPTH) {
            Vector<T, 8> results;
            uint32 bits = 0;
            EACH(k, 8) {
                Real result = x_map(k, values[i][k]);
                if (MAPS_Z) result += z_map(k, residuals[i][k]);
                else if (ADDS) result += residuals[i][k];
                // A bound that is NaN stops nothing, and a result that is NaN passes.
                bool is_high = CAPS && result >= most;
                bits |= (uint32)(result > least && !is_high && at.has(k)) << k;
                results.at[k] = T(is_high ? most : result < least ? least : result);
            }
            int to = turn + i;
            if (to >= at.turns) continue;
            at.store(y, to, results);
            if (mask) mask[at.mask_byte(to)] = bits;
            if (mask && pads_mask) mask[at.mask_byte(to) + 1] = 0;
        }
    }
}
"""

_INPUT_GRAD = r"""
extern "C" __global__ void __launch_bounds__(256, RESIDENT) normalization_input_grad(
    Plan plan,
    const T* __restrict__ dy, const T* __restrict__ x, T* __restrict__ dx, T* __restrict__ masked,
    const uint8* __restrict__ mask, const Real* __restrict__ table
) {
    constexpr int DEPTH = depth(1 + READS_X);
    const Place at(plan);
    if (!at.turns) return;
    Map through_moments;
    if (READS_X) through_moments.read(at, table, 4);
    Vector<Real, 8> gain = at.load_row(table, 4, 3);
    for (int turn = 0; turn < at.turns; turn += DEPTH) {
        Row grads[DEPTH], values[DEPTH];
        uint32 bits[DEPTH];
        EACH(i, DEPTH) {
            grads[i] = at.load(dy, at.within(turn + i));
            if (READS_X) values[i] = at.load(x, at.within(turn + i));
            bits[i] = mask ? mask[at.mask_byte(at.within(turn + i))] : 255;
        }
        EACH(i, DEPTH) {
            Vector<T, 8> results, kept;
            EACH(k, 8) {
                Real grad = grads[i][k];
                grad = bits[i] >> k & 1 ? grad : 0;
                Real rest = READS_X ? through_moments(k, values[i][k]) : 0;
                kept.at[k] = T(grad);
                results.at[k] = T(FMA(grad, gain.at[k], rest));
            }
            int to = turn + i;
            if (to >= at.turns) continue;
            at.store(dx, to, results);
            if (masked) at.store(masked, to, kept);
        }
    }
}
"""


def normalize(
    x: Array,
    x_table: Array,
    z: Array | None = None,
    z_table: Array | None = None,
    rectifier: Rectifier | None = None,
    wants_mask: bool = False,
) -> tuple[Array, Array | None]:
    """The map of `x` plus `z` or its map, rectified. A table is [samples, 3, channels]."""
    y = empty(x.shape, x.dtype)
    mask = empty((x.shape[1], mask_bytes(x.shape[2])), UINT8) if wants_mask else None
    ceiling = None if rectifier is None else rectifier.ceiling
    bounds = math.nan if rectifier is None else 0.0, math.nan if ceiling is None else ceiling
    constants = (
        f"constexpr bool ADDS = {z is not None:d}, MAPS_Z = {z_table is not None:d}, "
        f"CAPS = {ceiling is not None:d};\n"
    )
    plan = sweep.for_map(x)
    plan.run(_NORMALIZE, [x, z, y], x_table, z_table, mask, *bounds, constants=constants)
    return y, mask


def input_grad(
    dy: Array, mask: Array | None, x: Array | None, table: Array, keep_masked: bool = False
) -> tuple[Array, Array | None]:
    """The masked `dy` times the table's fourth row, plus the map of `x`; and the masked `dy`."""
    dx = empty(dy.shape, dy.dtype)
    masked = empty(dy.shape, dy.dtype) if keep_masked else None
    constants = f"constexpr bool READS_X = {x is not None:d};\n"
    sweep.for_map(dy).run(_INPUT_GRAD, [dy, x, dx, masked], mask, table, constants=constants)
    return dx, masked
