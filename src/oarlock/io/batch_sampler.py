"""Samplers that yield a batch's indices at a time."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar

import numpy as np

from oarlock.foundation import job
from oarlock.foundation.errors import failed_assertion, wrong_type
from oarlock.io.arguments import count, flag
from oarlock.io.dataset import IterableDataset
from oarlock.io.sampler import RandomSampler, Sampler, SequenceSampler

T = TypeVar("T")


def batches_of(items: Iterable[T], batch_size: int, drop_last: bool) -> Iterator[list[T]]:
    """Consecutive groups of `batch_size` items."""
    remaining = iter(items)
    while len(batch := list(itertools.islice(remaining, batch_size))) == batch_size:
        yield batch
    if batch and not drop_last:
        yield batch


def _batch_count(items: int, batch_size: int, drop_last: bool) -> int:
    return items // batch_size if drop_last else -(-items // batch_size)


class BatchSampler(Sampler[list[int]]):
    """Groups the indices of `dataset`, or those that `sampler` yields, into batches."""

    def __init__(
        self,
        dataset: Sized | None = None,
        sampler: Iterable[int] | None = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        op = "BatchSampler"
        self.shuffle = flag(op, "shuffle", shuffle)
        self.batch_size = count(op, "batch_size", batch_size)
        self.drop_last = flag(op, "drop_last", drop_last)
        if (dataset is None) == (sampler is None):
            raise failed_assertion(
                op, "a dataset or a sampler", "neither" if dataset is None else "both"
            )
        if isinstance(dataset, IterableDataset):
            raise wrong_type(op, "a dataset that can be indexed", "an IterableDataset")
        if dataset is not None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        elif shuffle:
            raise failed_assertion(
                op, "shuffle=False when a sampler sets the order", "shuffle=True"
            )
        self.sampler: Any = sampler

    def __iter__(self) -> Iterator[list[int]]:
        return batches_of(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return _batch_count(len(self.sampler), self.batch_size, self.drop_last)


class DistributedBatchSampler(BatchSampler):
    """One rank's share of the batches. The first samples repeat until the shares are equal."""

    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        op = "DistributedBatchSampler"
        if num_replicas is None:
            num_replicas = job.size()
        if rank is None:
            rank = job.rank()
        self.dataset = dataset
        self.batch_size = count(op, "batch_size", batch_size)
        self.nranks = count(op, "num_replicas", num_replicas)
        self.local_rank = count(op, "rank", rank, minimum=0)
        if self.local_rank >= self.nranks:
            raise failed_assertion(op, f"a rank below num_replicas={self.nranks}", rank)
        self.shuffle = flag(op, "shuffle", shuffle)
        self.drop_last = flag(op, "drop_last", drop_last)
        self.epoch = 0
        self.num_samples = -(-len(dataset) // self.nranks)
        self.total_size = self.num_samples * self.nranks

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's shuffle."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            # Ranks must agree whatever their own seeds, so the epoch alone decides.
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        for step in batches_of(order.tolist(), self.batch_size * self.nranks, self.drop_last):
            share = len(step) // self.nranks
            yield step[self.local_rank * share : (self.local_rank + 1) * share]

    def __len__(self) -> int:
        return _batch_count(self.num_samples, self.batch_size, self.drop_last)
