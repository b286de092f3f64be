"""MNIST and Fashion-MNIST, from IDX files."""

from __future__ import annotations

import math
import struct
from typing import Any

import numpy as np

from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.vision.datasets.published import PathLike, PublishedDataset, Transform

__all__ = ["MNIST", "FashionMNIST"]

_IDX_OF_BYTES = b"\0\0\x08"


class MNIST(PublishedDataset):
    """Handwritten digits of 28x28, each with a label of shape [1]. The files may be zipped."""

    NAME = "mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/mnist/"
    TRAIN_IMAGE_MD5 = "f68b3c2dcbeaaa9fbdd348bbdeb94873"
    TRAIN_LABEL_MD5 = "d53e105ee54ea40749a09fcbcd1e9432"
    TEST_IMAGE_MD5 = "9fb629c4189551a2d022fa330f9573f3"
    TEST_LABEL_MD5 = "ec29112dd5afa0611ce80d1b7f02629c"

    def __init__(
        self,
        image_path: PathLike | None = None,
        label_path: PathLike | None = None,
        mode: str = "train",
        transform: Transform = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        super().__init__(mode, ("train", "test"), transform, backend)
        stem, image_md5, label_md5 = {
            "train": ("train", self.TRAIN_IMAGE_MD5, self.TRAIN_LABEL_MD5),
            "test": ("t10k", self.TEST_IMAGE_MD5, self.TEST_LABEL_MD5),
        }[self.mode]
        url = f"{self.URL_PREFIX}{stem}-{{}}-ubyte.gz".format
        self.image_path = self._located(
            "image_path", image_path, download, url("images-idx3"), image_md5
        )
        self.label_path = self._located(
            "label_path", label_path, download, url("labels-idx1"), label_md5
        )
        images, labels = self._read(self.image_path, 3), self._read(self.label_path, 1)
        if len(images) != len(labels):
            raise invalid(self._title, f"labels for {len(images)} images", len(labels))
        self._shape = images.shape[1:]
        self.images = list(images.reshape(len(images), math.prod(self._shape)).astype(np.float32))
        self.labels = list(labels.astype(np.int64)[:, None])

    def _read(self, path: str, axes: int) -> Array:
        needs = f"a whole IDX file of {'images' if axes == 3 else 'labels'}"
        with self._reading(path, needs) as file:
            header = file.read(4 + 4 * axes)
            if len(header) < 4 + 4 * axes or header[:4] != _IDX_OF_BYTES + bytes([axes]):
                raise self._refusal(path, needs, "its header is not one's")
            shape, data = struct.unpack(f">{axes}I", header[4:]), file.read()
        if len(data) != math.prod(shape):
            raise self._refusal(path, needs, f"{len(data)} bytes for the shape {list(shape)}")
        return np.frombuffer(data, np.uint8).reshape(shape)

    def __getitem__(self, idx: int) -> tuple[Any, Array]:
        image = self._from_pixels(self.images[idx].reshape(self._shape))
        return self._finished(image), self.labels[idx].copy()

    def __len__(self) -> int:
        return len(self.labels)


class FashionMNIST(MNIST):
    """Ten kinds of clothing, in the form of `MNIST`."""

    NAME = "fashion-mnist"
    URL_PREFIX = "https://dataset.bj.bcebos.com/fashion_mnist/"
    TRAIN_IMAGE_MD5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d"
    TRAIN_LABEL_MD5 = "25c81989df183df01b3e8a0aad5dffbe"
    TEST_IMAGE_MD5 = "bef4ecab320f06d8554ea6380940ec79"
    TEST_LABEL_MD5 = "bb300cfdad3c16e7a12a480ee83cd310"
