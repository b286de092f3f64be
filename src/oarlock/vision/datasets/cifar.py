"""CIFAR-10 and CIFAR-100, from their archives of pickles."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from oarlock.foundation.dtypes import Array
from oarlock.serialization import safe_pickle
from oarlock.serialization.source import Unreadable
from oarlock.vision.datasets.published import PathLike, PublishedDataset, Transform

__all__ = ["Cifar10", "Cifar100"]

_SHAPE = (3, 32, 32)


class Cifar10(PublishedDataset):
    """Colour images of 32x32 in ten classes, each with a 0-d label. Reading them runs no code."""

    NAME = "cifar"
    data_url = "https://dataset.bj.bcebos.com/cifar/cifar-10-python.tar.gz"
    data_md5 = "c58f30108f718f92721af3b95e74349a"
    # How the names of the training and the test batches start.
    _stems = ("data_batch", "test_batch")

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)
        path = self._located("data_file", data_file, download, self.data_url, self.data_md5)
        self.data_file = path
        stem = self._stems[self.mode == "test"]
        batches = self._members(path, lambda name: name.rpartition("/")[2].startswith(stem))
        if not batches:
            raise self._refusal(path, f"an archive that holds {stem}", "it does not")
        self.data: list[tuple[Array, int]] = []
        for name in sorted(batches):
            self.data += self._samples(name, batches.pop(name))

    def _samples(self, name: str, pickled: bytes) -> list[tuple[Array, int]]:
        needs = f"rows of 3072 bytes and their labels in {name}"
        try:
            batch = safe_pickle.read(io.BytesIO(pickled))
        except Unreadable as error:
            raise self._refusal(self.data_file, needs, error) from error
        items = batch.items() if isinstance(batch, dict) else ()
        fields = {key.decode("latin1") if isinstance(key, bytes) else key: v for key, v in items}
        rows, labels = fields.get("data"), fields.get("labels", fields.get("fine_labels"))
        if not (
            isinstance(rows, np.ndarray)
            and isinstance(labels, list | np.ndarray)
            and (rows.dtype, rows.shape) == (np.uint8, (len(labels), np.prod(_SHAPE)))
        ):
            raise self._refusal(self.data_file, needs, "it holds something else")
        return list(zip(rows, labels, strict=True))

    def __getitem__(self, idx: int) -> tuple[Any, Array]:
        row, label = self.data[idx]
        image = self._from_pixels(row.reshape(_SHAPE).transpose(1, 2, 0))
        return self._finished(image), np.array(label, np.int64)

    def __len__(self) -> int:
        return len(self.data)


class Cifar100(Cifar10):
    """Like `Cifar10`, with a hundred classes."""

    data_url = "https://dataset.bj.bcebos.com/cifar/cifar-100-python.tar.gz"
    data_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    _stems = ("train", "test")
