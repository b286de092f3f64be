"""From a list of samples to a batch of tensors."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.backends.devices import Device, current
from oarlock.core.convert import to_array
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import transferred
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.tensor import stack

_OP = "default_collate_fn"


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack samples field by field along a new first axis. Strings are left as they are."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, np.ndarray | Tensor):
        _require_equal("shape", batch, lambda sample: list(getattr(sample, "shape", ())))
        return stack(batch) if isinstance(first, Tensor) else np.stack(batch)
    if isinstance(first, numbers.Number | np.generic):
        return np.array(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        _require_equal("number of fields", batch, len)
        return [default_collate_fn(field) for field in zip(*batch, strict=True)]
    needs = "tensors, arrays, numbers or strings, or dicts and lists of those"
    raise wrong_type(_OP, needs, type(first).__name__)


def _require_equal(what: str, batch: Sequence[Any], measure: Callable[[Any], object]) -> None:
    expected = measure(batch[0])
    for sample in batch:
        if measure(sample) != expected:
            raise invalid(_OP, f"samples with the same {what}", f"{expected} and {measure(sample)}")


def default_convert_fn(batch: Any) -> Any:
    """A sample that is already a batch, with its containers made plain lists and dicts."""
    return _map_fields(batch, lambda field: field)


def as_tensors(batch: Any) -> Any:
    """`batch` with each array and tensor replaced by a constant tensor with its own memory."""

    def convert(field: Any) -> Any:
        if isinstance(field, Tensor) and field.is_cuda:
            return field.detach().clone()
        if isinstance(field, np.ndarray | Tensor):
            return wrap(to_array("DataLoader", field))
        return field

    return _map_fields(batch, convert)


def placed_on(device: Device | None, batch: Any) -> Any:
    """`batch` with its tensors on `device`, by default the current one."""
    chosen = device or current()
    return _map_fields(
        batch, lambda x: transferred("DataLoader", x, chosen) if isinstance(x, Tensor) else x
    )


def _map_fields(batch: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(batch, Mapping):
        return {key: _map_fields(field, convert) for key, field in batch.items()}
    if isinstance(batch, Sequence) and not isinstance(batch, str | bytes):
        return [_map_fields(field, convert) for field in batch]
    return convert(batch)
