"""The DataLoader."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from oarlock.backends import devices
from oarlock.foundation.errors import failed_assertion, unsupported, wrong_type
from oarlock.foundation.probes import Activity, probed
from oarlock.foundation.structures import listed
from oarlock.io.arguments import count, flag
from oarlock.io.batch_sampler import BatchSampler
from oarlock.io.collate import placed_on
from oarlock.io.dataset import IterableDataset, NoLength
from oarlock.io.reading import Exhausted, Reader
from oarlock.tensor.devices import resolved

if TYPE_CHECKING:
    from oarlock.io.workers import Workers

_OP = "DataLoader"


class DataLoader:
    """Iterates over `dataset` in batches of tensors. `batch_size=None` takes samples as batches.

    With `num_workers`, that many processes each keep `prefetch_factor` batches ready, and a wait of
    over `timeout` seconds for one is an error. Batches arrive at `places`, by default the current
    device. `use_buffer_reader` and `reader_buffer_size` tune Paddle's copies to a device, and
    `return_list` concerns static graphs, so they change nothing.
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: None = None,
        places: Any = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        if feed_list:
            raise unsupported(_OP, "feed_list, which feeds a static graph,")
        self._device = _device_of(places)
        shuffle = flag(_OP, "shuffle", shuffle)
        self.dataset = dataset
        self.drop_last = flag(_OP, "drop_last", drop_last)
        self.collate_fn = collate_fn
        self.return_list = return_list
        self.batch_size = None if batch_size is None else count(_OP, "batch_size", batch_size)
        self.batch_sampler = batch_sampler
        if isinstance(dataset, IterableDataset):
            if shuffle or batch_sampler is not None:
                found = "shuffle=True" if shuffle else "a batch_sampler"
                raise failed_assertion(_OP, "an IterableDataset to be read in its own order", found)
        elif batch_sampler is not None:
            if batch_size != 1 or shuffle or drop_last:
                needs = "batch_size, shuffle and drop_last left to the batch_sampler"
                raise failed_assertion(_OP, needs, f"{batch_size=}, {shuffle=}, {drop_last=}")
            self.batch_size = None
        elif self.batch_size is not None:
            self.batch_sampler = BatchSampler(dataset, None, shuffle, self.batch_size, drop_last)
        elif shuffle or drop_last:
            raise failed_assertion(_OP, "a batch_size to go with shuffle or drop_last", None)
        self.num_workers = count(_OP, "num_workers", num_workers, minimum=0)
        self.prefetch_factor = count(_OP, "prefetch_factor", prefetch_factor)
        self.use_shared_memory = flag(_OP, "use_shared_memory", use_shared_memory)
        if not timeout >= 0:
            raise failed_assertion(_OP, "a timeout that is not negative", timeout)
        if worker_init_fn is not None and not callable(worker_init_fn):
            raise wrong_type(_OP, "a function for worker_init_fn", repr(worker_init_fn))
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self._persistent_workers = flag(_OP, "persistent_workers", persistent_workers)
        self._idle_workers: Workers | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle_workers": None}

    def __iter__(self) -> _Pass:
        return _Pass(self)

    def __call__(self) -> _Pass:
        """The same as `iter(loader)`."""
        return iter(self)

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            raise NoLength("a DataLoader over an IterableDataset has no length")
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def _batches(self) -> Iterator[Any]:
        """None when the work has begun, and then the batches."""
        reader = Reader(
            self.dataset, self.batch_sampler, self.batch_size, self.drop_last, self.collate_fn
        )
        if self.num_workers:
            yield from self._batches_from_workers(reader)
            return
        yield None
        for request in reader.requests(1):
            if (batch := reader.read(request)) is Exhausted:
                return
            yield batch

    def _batches_from_workers(self, reader: Reader) -> Iterator[Any]:
        # Here, because `multiprocessing` is slow to import.
        from oarlock.io.workers import Workers

        # A pass has its workers to itself, so passes may overlap.
        workers, self._idle_workers = self._idle_workers, None
        if workers is None or workers.owner != os.getpid():
            options = self.worker_init_fn, self.prefetch_factor, self.use_shared_memory
            workers = Workers(reader, self.num_workers, *options)
        is_sound = False
        try:
            with contextlib.suppress(GeneratorExit):
                batches = workers.begin(reader, self.timeout)
                yield None
                yield from batches
            is_sound = True
        finally:
            if is_sound and self._persistent_workers:
                self._idle_workers = workers
            else:
                workers.close()


class _Pass(Iterator[Any]):
    """One pass over a loader. Programs ask it for its length, which a generator has not."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader
        self._batches = loader._batches()
        next(self._batches)

    @probed(Activity.DATA, "next batch")
    def __next__(self) -> Any:
        batch = next(self._batches)
        return placed_on(self._loader._device, batch) if devices.gpu_is_started() else batch

    def __len__(self) -> int:
        return len(self._loader)


def _device_of(places: Any) -> devices.Device | None:
    named = {resolved(_OP, place) for place in listed(places) if place is not None}
    if len(named) > 1:
        raise unsupported(_OP, "loading onto several devices")
    return named.pop() if named else None
