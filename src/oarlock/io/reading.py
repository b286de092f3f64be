"""Making batches, in whichever process."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.io.batch_sampler import batches_of
from oarlock.io.collate import as_tensors, default_collate_fn, default_convert_fn
from oarlock.io.dataset import IterableDataset


class Exhausted:
    """What stands for a batch after an IterableDataset's last."""


class Reader:
    """Turns a request into a batch.

    A request holds a batch's indices, or one index if samples are not batched. For an
    IterableDataset it is whether to begin a new pass.
    """

    def __init__(
        self,
        dataset: Any,
        batch_sampler: Any,
        batch_size: int | None,
        drop_last: bool,
        collate_fn: Callable[[Any], Any] | None,
    ) -> None:
        self.dataset = dataset
        self._batch_sampler = batch_sampler
        self._batch_size = batch_size
        self._drop_last = drop_last
        is_batched = batch_sampler is not None or batch_size is not None
        self._collate = collate_fn or (default_collate_fn if is_batched else default_convert_fn)
        self._stream: Iterator[Any] = iter(())

    def requests(self, readers: int) -> Iterator[Any]:
        """The requests of one pass, for that many readers that take turns."""
        if isinstance(self.dataset, IterableDataset):
            return itertools.chain([True] * readers, itertools.repeat(False))
        if self._batch_sampler is None:
            return iter(range(len(self.dataset)))
        return map(list, self._batch_sampler)

    def read(self, request: Any) -> Any:
        """The batch for `request`, or `Exhausted`."""
        dataset = self.dataset
        samples: Any
        if isinstance(dataset, IterableDataset):
            if request:
                self._stream = iter(dataset)
                if self._batch_size is not None:
                    self._stream = batches_of(self._stream, self._batch_size, self._drop_last)
            if (samples := next(self._stream, Exhausted)) is Exhausted:
                return Exhausted
        elif self._batch_sampler is None:
            samples = dataset[request]
        else:
            samples = [dataset[index] for index in request]
        return as_tensors(self._collate(samples))
