"""Random tensors, and the state of the generator behind them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Unpack

from oarlock.backends import devices
from oarlock.core.known_values import require_eager
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes, random
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import invalid
from oarlock.ops import random as ops
from oarlock.ops.shape_rules import broadcast_shapes
from oarlock.ops.value_checks import check_values
from oarlock.tensor.arguments import (
    Int,
    Ints,
    Number,
    accepts_loose_sizes,
    as_dtype,
    delivered,
    dtype_of,
    dtype_or,
    integer,
    integers,
    number,
    scalar,
    shape_of,
)
from oarlock.tensor.binding import method
from oarlock.tensor.devices import Device, resolved
from oarlock.tensor.placement import Placement, placed, shows_placement, shows_placement_but

__all__ = [
    "Generator",
    "bernoulli",
    "get_cuda_rng_state",
    "get_rng_state",
    "manual_seed",
    "normal",
    "normal_",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "seed",
    "set_cuda_rng_state",
    "set_rng_state",
    "standard_normal",
    "uniform",
]


class Generator:
    """The generator behind random tensors, initializers and samplers. There is only one."""

    _only: ClassVar[Generator | None] = None

    def __new__(cls, device: Device = None) -> Generator:
        resolved("Generator", device)
        if Generator._only is None:
            Generator._only = super().__new__(cls)
        return Generator._only

    def manual_seed(self, seed: int) -> Generator:
        """Restart from `seed`."""
        require_eager("seed")
        random.seed(integer("seed", "the seed", seed) % 2**64)
        return self

    def seed(self) -> int:
        """Restart from an unpredictable seed, and return it."""
        return self.manual_seed(random.fresh_seed()).initial_seed()

    def initial_seed(self) -> int:
        """The seed of the latest start."""
        require_eager("initial_seed")
        return random.initial_seed()

    def random(self) -> int:
        """A draw of 64 bits."""
        require_eager("random")
        return int.from_bytes(random.generator().bytes(8))

    def get_state(self) -> Mapping[str, Any]:
        """The state, for `set_state`."""
        return get_rng_state()[0]

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Go back to a state that `get_state` returned."""
        set_rng_state([state])


def seed(seed: int) -> Generator:
    """Restart the generator behind random tensors, initializers and samplers."""
    return Generator().manual_seed(seed)


manual_seed = seed


def get_rng_state(device: Device = None) -> list[Mapping[str, Any]]:
    """The generator's state, for `set_rng_state`."""
    resolved("get_rng_state", device)
    require_eager("get_rng_state")
    return [random.get_state()]


def set_rng_state(state_list: Sequence[Mapping[str, Any]], device: Device = None) -> None:
    """Put the generator back in a state that `get_rng_state` returned."""
    resolved("set_rng_state", device)
    require_eager("set_rng_state")
    if not isinstance(state_list, list | tuple) or len(state_list) != 1:
        raise invalid("set_rng_state", "the list that get_rng_state returned", repr(state_list))
    random.set_state(state_list[0])


def get_cuda_rng_state() -> list[Mapping[str, Any]]:
    """The state of each GPU's generator. All devices share one, so these are its state."""
    return [get_rng_state()[0] for _ in range(devices.gpu_count())]


def set_cuda_rng_state(state_list: Sequence[Mapping[str, Any]]) -> None:
    """Take back what `get_cuda_rng_state` returned."""
    if len(state_list) != (count := devices.gpu_count()):
        raise invalid("set_cuda_rng_state", f"a state for each of {count} GPUs", len(state_list))
    if count:
        set_rng_state([state_list[devices.selected_gpu()]])


def _complex_of(real: Tensor, imaginary: Tensor) -> Tensor:
    dtype = dtypes.complex_dtype(real._data.dtype)
    return as_dtype(real, dtype) + as_dtype(imaginary, dtype) * 1j


@shows_placement_but("pin_memory")
def uniform(
    shape: Ints,
    dtype: DTypeLike | None = None,
    min: Number = 0,
    max: Number = 1.0,
    seed: int = 0,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Numbers spread evenly over [min, max). A `seed` other than 0 always gives the same ones."""
    chosen = dtype_or("uniform", dtype, dtypes.default_float())
    sizes, is_complex = integers("uniform", "a size", shape), chosen in dtypes.COMPLEX
    values = ops.random_uniform(
        (2, *sizes) if is_complex else sizes,
        dtypes.real_dtype(chosen),
        number("uniform", "min", min),
        number("uniform", "max", max),
        integer("uniform", "the seed", seed) % 2**64 or None,
    )
    return placed("uniform", _complex_of(*values) if is_complex else values, **placement)


@accepts_loose_sizes(0)
@shows_placement
def rand(
    shape: Ints,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    return uniform(shape, dtype, 0.0, 1.0, **placement)


@beside_inputs
@shows_placement_but("out", "pin_memory")
def rand_like(
    input: Tensor,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """`rand` with the shape of `input` and by default its dtype."""
    chosen = dtype_or("rand_like", dtype, dtype_of("rand_like", input))
    return rand(input.shape, chosen, **placement)


@accepts_loose_sizes(0)
@shows_placement
def randn(
    shape: Ints,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Numbers from the standard normal distribution. Complex ones have a variance of 1 too."""
    chosen = dtype_or("randn", dtype, dtypes.default_float())
    sizes, part = integers("randn", "a size", shape), dtypes.real_dtype(chosen)
    values = ops.random_normal(sizes, part)
    if chosen in dtypes.COMPLEX:
        values = _complex_of(values, ops.random_normal(sizes, part)) * math.sqrt(0.5)
    return placed("randn", values, **placement)


@accepts_loose_sizes(0)
@shows_placement_but("pin_memory")
def standard_normal(
    shape: Ints,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """The same as `randn`."""
    return randn(shape, dtype, **placement)


@beside_inputs
@shows_placement_but("out", "pin_memory")
def randn_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """`randn` with the shape of `x` and by default its dtype."""
    chosen = dtype_or("randn_like", dtype, dtype_of("randn_like", x))
    return randn(x.shape, chosen, **placement)


@beside_inputs
def normal(
    mean: Number | complex = 0.0,
    std: Number = 1.0,
    shape: Ints | None = None,
    name: str | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Normally distributed numbers. If `mean` or `std` is a Tensor, it gives the shape."""
    if tensors := [x._data for x in (mean, std) if isinstance(x, Tensor)]:
        shape, dtype = broadcast_shapes("normal", *(x.shape for x in tensors)), tensors[0].dtype
    elif shape is None:
        raise invalid("normal", "a shape, or a Tensor for mean or std", None)
    else:
        dtype = dtypes.default_float()
    noise = randn(shape, dtypes.complex_dtype(dtype) if isinstance(mean, complex) else dtype)
    return delivered("normal", noise * std + mean, out)


def randint(
    low: Int = 0,
    high: Int | None = None,
    shape: Ints = [1],  # noqa: B006
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Integers spread evenly over [low, high), or over [0, low) without `high`."""
    first, stop = integers("randint", "low and high", (0, low) if high is None else (low, high))
    chosen = dtype_or("randint", dtype, dtypes.INT64)
    return ops.random_integers(integers("randint", "a size", shape), chosen, first, stop)


@beside_inputs
def randint_like(
    x: Tensor,
    low: Int = 0,
    high: Int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`randint` with the shape of `x` and by default its dtype."""
    chosen = dtype_or("randint_like", dtype, dtype_of("randint_like", x))
    return as_dtype(randint(low, high, x.shape), chosen)


@shows_placement
def randperm(
    n: Int, dtype: DTypeLike = "int64", name: str | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """The integers below `n`, in a random order."""
    chosen = dtype_or("randperm", dtype, dtypes.INT64)
    values = ops.random_permutation(integer("randperm", "n", n), chosen)
    return placed("randperm", values, **placement)


@beside_inputs
def bernoulli(x: Tensor, p: float | None = None, name: str | None = None) -> Tensor:
    """Ones with the probabilities in `x`, or all with probability `p`, and otherwise zeros."""
    shape = shape_of("bernoulli", x)
    chances = x if p is None else scalar("bernoulli", "p", p, dtypes.FLOAT64)
    check_values(chances, 0, 1, "bernoulli")
    draws = rand(shape, dtypes.FLOAT64)
    return as_dtype(draws < as_dtype(chances, dtypes.FLOAT64), x._data.dtype)


@method
@beside_inputs
def uniform_(
    x: Tensor, min: Number = 0, max: Number = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill `x` from `uniform`."""
    return x.copy_(uniform(x.shape, x.dtype, min, max, seed))


@method
def normal_(x: Tensor, mean: complex = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` from `normal`."""
    return x.copy_(randn_like(x) * std + mean)
