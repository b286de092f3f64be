"""What a pass of `Model` is made of: a loader, and the callbacks to tell."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any

from oarlock.foundation.errors import failed_assertion, wrong_type
from oarlock.foundation.structures import listed
from oarlock.hapi.callbacks import (
    Callback,
    EarlyStopping,
    LRScheduler,
    ModelCheckpoint,
    ProgBarLogger,
)
from oarlock.io import DataLoader, Dataset, DistributedBatchSampler, IterableDataset
from oarlock.nn.layer import Layer


def loader_of(
    data: Any, batch_size: int, workers: int, shuffle: bool = False, drop_last: bool = False
) -> Iterable[Any]:
    """This rank's batches of a dataset. Anything else is taken to yield batches already."""
    if data is None:
        raise failed_assertion("Model", "a Dataset or a DataLoader", None)
    if isinstance(data, IterableDataset):
        return DataLoader(data, batch_size=batch_size, drop_last=drop_last, num_workers=workers)
    if isinstance(data, Dataset):
        sampler = DistributedBatchSampler(data, batch_size, shuffle=shuffle, drop_last=drop_last)
        return DataLoader(data, batch_sampler=sampler, num_workers=workers)
    return data  # type: ignore[no-any-return]


def length_of(loader: Any) -> int | None:
    try:
        return len(loader)
    except (TypeError, ValueError, RuntimeError):
        return None


def shared_size(loader: Any) -> int | None:
    """The size of the dataset, if the ranks' batches join up to it in order, plus some repeats."""
    sampler = getattr(loader, "batch_sampler", None)
    if isinstance(sampler, DistributedBatchSampler) and sampler.nranks > 1 and not sampler.shuffle:
        return len(sampler.dataset)
    return None


def argument_count(network: Layer) -> int:
    parameters = inspect.signature(network.forward).parameters.values()
    return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters) or 1


class Audience:
    """A run's callbacks, with the default ones for whatever they leave out."""

    def __init__(
        self,
        given: Any,
        model: Any,
        params: dict[str, Any],
        log_freq: int,
        save_freq: int = 1,
        save_dir: str | None = None,
    ) -> None:
        self._callbacks: list[Callback] = listed(given)
        if params["verbose"] and not self.has(ProgBarLogger):
            self._callbacks.insert(0, ProgBarLogger(log_freq, params["verbose"]))
        if not self.has(ModelCheckpoint):
            self._callbacks.append(ModelCheckpoint(save_freq, save_dir))
        if not self.has(LRScheduler):
            self._callbacks.append(LRScheduler())
        for callback in self._callbacks:
            if not isinstance(callback, Callback):
                raise wrong_type("Model", "Callbacks for 'callbacks'", repr(callback))
            if isinstance(callback, EarlyStopping):
                callback.save_dir = save_dir
            callback.set_model(model)
            callback.set_params({"batch_size": None, "epochs": None, "steps": None, **params})

    def has(self, kind: type[Callback]) -> bool:
        return any(isinstance(callback, kind) for callback in self._callbacks)

    def tell(self, event: str, *arguments: Any) -> None:
        for callback in self._callbacks:
            getattr(callback, f"on_{event}")(*arguments)
