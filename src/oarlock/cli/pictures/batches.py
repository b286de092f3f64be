"""The batches of a run, made by worker processes. Each depends on the step alone."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from oarlock.cli.pictures.catalogue import Catalogue, Sample
from oarlock.cli.pictures.framing import Framing
from oarlock.cli.pictures.settings import Settings
from oarlock.foundation import job
from oarlock.foundation.dtypes import Array
from oarlock.io import DataLoader

# Keep the streams of random numbers apart.
_SHUFFLING, _AUGMENTING = 1, 2


class Batches:
    """This rank's share of the training and validation batches."""

    def __init__(
        self, catalogue: Catalogue, settings: Settings, framing: Framing, workers: int
    ) -> None:
        self._catalogue, self._settings, self._framing = catalogue, settings, framing
        self._workers = workers
        self.size = min(settings.batch_size, len(catalogue.training))
        # A short last batch would upset batch norm. Each epoch leaves out other pictures.
        self.per_epoch = len(catalogue.training) // self.size
        self.in_all = self.per_epoch * settings.epochs

    def training(self, first_step: int) -> DataLoader:
        """One pass to the end of the run, so that the workers do not pause between epochs."""
        return self._loader(self._catalogue.training, self._training_keys(first_step))

    def validation(self) -> DataLoader:
        keys = [(index, None) for index in range(len(self._catalogue.validation))]
        batches = [keys[start : start + self.size] for start in range(0, len(keys), self.size)]
        return self._loader(self._catalogue.validation, batches[job.rank() :: job.size()])

    def _training_keys(self, first_step: int) -> Iterator[list[tuple[int, int]]]:
        for epoch in range(first_step // self.per_epoch, self._settings.epochs):
            rng = np.random.default_rng([self._settings.seed, _SHUFFLING, epoch])
            order = rng.permutation(len(self._catalogue.training))[: self.per_epoch * self.size]
            done = max(first_step - epoch * self.per_epoch, 0)
            for batch in order.reshape(-1, self.size)[done:]:
                yield [(int(index), epoch) for index in batch[job.rank() :: job.size()]]

    def _loader(self, samples: list[Sample], keys: object) -> DataLoader:
        views = _Views(samples, self._catalogue.classes, self._settings, self._framing)
        return DataLoader(views, batch_sampler=keys, num_workers=self._workers)


class _Views:
    """A dataset keyed by a sample's index and an epoch, which is None for the plain view."""

    def __init__(
        self, samples: list[Sample], classes: list[str], settings: Settings, framing: Framing
    ) -> None:
        self._samples, self._settings, self._framing = samples, settings, framing
        self._numbers = {name: number for number, name in enumerate(classes)}

    def __getitem__(self, key: tuple[int, int | None]) -> tuple[Array, int]:
        index, epoch = key
        sample, framing, augment = self._samples[index], self._framing, self._settings.augment
        picture = sample.picture(framing.shorter_side)
        if epoch is None or augment == "none":
            square = framing.centred(picture)
        else:
            rng = np.random.default_rng([self._settings.seed, _AUGMENTING, epoch, index])
            square = framing.varied(picture, rng, flips=augment != "no-flip")
        return framing.normalized(square), self._numbers[sample.label]
