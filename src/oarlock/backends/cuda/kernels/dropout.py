"""Dropout by the hash that `shared/dropout.py` defines, so a seed gives the CPU's mask."""

from __future__ import annotations

from oarlock.backends.cuda.copies import empty_like, row_major
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import Walk, dense_steps
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.dropout import DRAW_BITS, ROUNDS, least_kept
from oarlock.foundation.dtypes import INT64, Array
from oarlock.foundation.random import generator

# As arguments, the words reach the GPU without a copy for the host to wait on.
_write_seed = Walk(
    "write_seed",
    "int64* seed, at unused, " + ", ".join(f"uint64 word{k}" for k in range(len(ROUNDS))),
    "".join(f"seed[{k}] = word{k};" for k in range(len(ROUNDS))),
)


@kernel_for("dropout_seed")
def dropout_seed() -> Array:
    seed = empty((len(ROUNDS),), INT64)
    _write_seed((), seed, (), *generator().bit_generator.random_raw(len(ROUNDS)))
    return seed


_HASH = "".join(
    f"hash ^= (uint32)seed[{word}]; hash ^= hash >> {shift}; hash *= {multiplier}u;"
    for word, (shift, multiplier) in enumerate(ROUNDS)
)
_drop = Walk(
    "drop",
    "Pack<T>& out, const Pack<T>& x, at position, const int64* seed, uint32 least, double factor",
    f"""
    Vector<T, N> values = x;
    for (int k = 0; k < N; ++k) {{
        uint32 hash = position + k * position_lane;
        {_HASH}
        const Work<T> scaled = Work<T>(values.at[k]) * Work<T>(factor);
        values.at[k] = T(hash >> {32 - DRAW_BITS} >= least ? scaled : Work<T>(0));
    }}
    out = values;
    """,
)


@kernel_for("drop")
def drop(x: Array, seed: Array, p: float, factor: float) -> Array:
    out = empty_like(x)
    _drop(x.shape, out, x, dense_steps(x.shape), row_major(seed), least_kept(p), factor)
    return out
