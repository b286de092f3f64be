"""Datasets, and ways to combine and split them."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from oarlock.foundation import random
from oarlock.foundation.errors import (
    failed_assertion,
    invalid,
    out_of_range,
    unsupported,
    wrong_type,
)
from oarlock.io.arguments import count

T = TypeVar("T")


class NoLength(TypeError, ValueError, RuntimeError):
    """`len` of a stream. `list()` forgives only a TypeError; Paddle raises the other two."""


class Dataset(Generic[T]):
    """Samples by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, idx: int) -> T:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")


class IterableDataset(Dataset[T]):
    """A stream of samples. A subclass defines `__iter__`."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __getitem__(self, idx: int) -> T:
        raise RuntimeError(f"{type(self).__name__} is an IterableDataset and cannot be indexed")

    def __len__(self) -> int:
        raise NoLength(f"{type(self).__name__} is an IterableDataset and has no length")


class TensorDataset(Dataset[tuple[Any, ...]]):
    """Sample `i` is row `i` of each tensor."""

    def __init__(self, tensors: Sequence[Any]) -> None:
        if not all(hasattr(tensor, "shape") for tensor in tensors):
            found = [type(tensor).__name__ for tensor in tensors]
            raise wrong_type("TensorDataset", "a list of tensors or arrays", found)
        shapes = [list(tensor.shape) for tensor in tensors]
        if not all(shapes) or len({shape[0] for shape in shapes}) != 1:
            raise failed_assertion(
                "TensorDataset", "tensors whose first axes are equal", f"shapes {shapes}"
            )
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return int(self.tensors[0].shape[0])


class Subset(Dataset[T]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[T], indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, idx: int) -> T:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


class ComposeDataset(Dataset[tuple[Any, ...]]):
    """Sample `i` has the fields of sample `i` of every dataset, side by side."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = _members("ComposeDataset", datasets, streams=False)
        lengths = [len(dataset) for dataset in self.datasets]
        if len(set(lengths)) != 1:
            raise failed_assertion("ComposeDataset", "datasets of one length", f"lengths {lengths}")

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        fields: list[Any] = []
        for dataset in self.datasets:
            sample = dataset[idx]
            fields += sample if isinstance(sample, list | tuple) else [sample]
        return tuple(fields)

    def __len__(self) -> int:
        return len(self.datasets[0])


class ConcatDataset(Dataset[T]):
    """Indexed datasets, end to end."""

    def __init__(self, datasets: Iterable[Dataset[T]]) -> None:
        self.datasets: list[Dataset[T]] = _members("ConcatDataset", datasets, streams=False)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> T:
        if not -len(self) <= idx < len(self):
            raise out_of_range("ConcatDataset", f"an index into {len(self)} samples", idx)
        idx %= len(self)
        member = bisect.bisect_right(self.cumulative_sizes, idx)
        start = self.cumulative_sizes[member - 1] if member else 0
        return self.datasets[member][idx - start]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Streams, one after another."""

    def __init__(self, datasets: Iterable[IterableDataset[Any]]) -> None:
        self.datasets = _members("ChainDataset", datasets, streams=True)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.datasets)


def _members(op: str, datasets: Iterable[Any], *, streams: bool) -> list[Any]:
    members = list(datasets)
    if not members:
        raise invalid(op, "at least one dataset", "none")
    for member in members:
        if isinstance(member, IterableDataset) != streams:
            needs = "IterableDatasets" if streams else "datasets that can be indexed"
            raise wrong_type(op, needs, type(member).__name__)
    return members


def random_split(
    dataset: Dataset[T], lengths: Sequence[float], generator: None = None
) -> list[Subset[T]]:
    """Disjoint random subsets. `lengths` are counts, or fractions that add up to 1."""
    if generator is not None:
        raise unsupported("random_split", "a generator other than the one that paddle.seed sets")
    total = len(dataset)
    if math.isclose(sum(lengths), 1) and min(lengths) >= 0:
        sizes = [math.floor(total * fraction) for fraction in lengths]
        for extra in range(total - sum(sizes)):
            sizes[extra % len(sizes)] += 1
    elif sum(lengths) == total:
        sizes = [count("random_split", "length", length, minimum=0) for length in lengths]
    else:
        raise invalid("random_split", f"lengths that add up to {total} or to 1", list(lengths))
    order = random.generator().permutation(total).tolist()
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [Subset(dataset, order[start:stop]) for start, stop in bounds]
