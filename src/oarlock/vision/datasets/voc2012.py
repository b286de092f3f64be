"""The segmentation task of PASCAL VOC 2012."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.vision.datasets.published import PathLike, PublishedDataset, Transform

__all__ = ["VOC2012"]

_URL = "https://dataset.bj.bcebos.com/voc/VOCtrainval_11-May-2012.tar"
_MD5 = "6cd6e144f989b92b3379bac3b3de84fd"
_ROOT = "VOCdevkit/VOC2012"
_SPLIT_NAMES = {"train": "trainval", "valid": "val", "test": "train"}


class VOC2012(PublishedDataset):
    """Photographs and their class masks, which `transform` does not see.

    As in Paddle, "train" holds both of the other modes, so neither is held out from it.
    """

    NAME = "voc2012"

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, _SPLIT_NAMES, transform, backend)
        self.data_file = self._located("data_file", data_file, download, _URL, _MD5)
        listing = f"{_ROOT}/ImageSets/Segmentation/{_SPLIT_NAMES[self.mode]}.txt"
        names = self._named_members(self.data_file, [listing])[listing].decode().split()
        self.data = [f"{_ROOT}/JPEGImages/{name}.jpg" for name in names]
        self.labels = [f"{_ROOT}/SegmentationClass/{name}.png" for name in names]
        self._files = self._named_members(self.data_file, self.data + self.labels)

    def __getitem__(self, idx: int) -> tuple[Any, Any]:
        image, mask = (self._decoded(self._files, names[idx]) for names in (self.data, self.labels))
        return self._finished(image), mask if self.backend == "pil" else np.asarray(
            mask, self.dtype
        )

    def __len__(self) -> int:
        return len(self.data)
