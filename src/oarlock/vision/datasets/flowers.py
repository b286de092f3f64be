"""Oxford's 102 flowers."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from oarlock.foundation.dtypes import Array
from oarlock.vision.datasets.published import PathLike, PublishedDataset, Transform

__all__ = ["Flowers"]

_url = "http://paddlemodels.bj.bcebos.com/flowers/{}".format
_IMAGES = _url("102flowers.tgz"), "52808999861908f626f3c1f4e79d11fa"
_LABELS = _url("imagelabels.mat"), "e0620be6f572b9609742df49c70aed4d"
_SPLITS = _url("setid.mat"), "a5357ecc9cb78c4bef273ce3793fc85c"
_SPLIT_NAMES = {"train": "tstid", "valid": "valid", "test": "trnid"}
_image_name = "jpg/image_{:05}.jpg".format


class Flowers(PublishedDataset):
    """Photographs with labels from 1 to 102. "train" is the published test split, the larger."""

    NAME = "flowers"

    def __init__(
        self,
        data_file: PathLike | None = None,
        label_file: PathLike | None = None,
        setid_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, _SPLIT_NAMES, transform, backend)
        data_file = self._located("data_file", data_file, download, *_IMAGES)
        label_file = self._located("label_file", label_file, download, *_LABELS)
        setid_file = self._located("setid_file", setid_file, download, *_SPLITS)
        self.labels = self._numbers(label_file, "labels")
        self.indexes = self._numbers(setid_file, _SPLIT_NAMES[self.mode])
        if ((self.indexes < 1) | (self.indexes > len(self.labels))).any():
            raise self._refusal(setid_file, f"images from 1 to {len(self.labels)}", "it has others")
        self._files = self._named_members(data_file, [*map(_image_name, self.indexes)])

    def _numbers(self, path: str, variable: str) -> Array:
        from scipy.io import loadmat  # Slow to import, so only on first use.

        os.stat(path)  # A missing file is not a damaged one.
        try:
            return np.asarray(loadmat(path, appendmat=False)[variable], np.int64).ravel()
        except Exception as error:  # A damaged file can raise nearly anything.
            raise self._refusal(path, f"a MATLAB file with {variable!r}", repr(error)) from error

    def __getitem__(self, idx: int) -> tuple[Any, Array]:
        number = self.indexes[idx]
        image = self._decoded(self._files, _image_name(number))
        return self._finished(image), self.labels[[number - 1]]

    def __len__(self) -> int:
        return len(self.indexes)
