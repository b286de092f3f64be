"""Data sets that are folders of image files."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from PIL.Image import Image

from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import failed_assertion, unmet_precondition
from oarlock.io import Dataset
from oarlock.vision.datasets.published import PathLike, Transform
from oarlock.vision.image import decoded, get_image_backend, upright_pixels

__all__ = ["IMG_EXTENSIONS", "DatasetFolder", "ImageFolder", "default_loader"]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def default_loader(path: PathLike) -> Image | Array:
    """An image file in RGB: an array with the backend "cv2", and otherwise a PIL image."""
    with open(path, "rb") as file:
        image = decoded("default_loader", file, repr(os.fspath(path)))
    return upright_pixels(image) if get_image_backend() == "cv2" else image.convert("RGB")


class _Folder(Dataset[Any]):
    samples: list[Any]

    def __init__(
        self,
        root: PathLike,
        loader: Callable[[str], Any] | None = None,
        extensions: Sequence[str] | None = None,
        transform: Transform = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        op = type(self).__name__
        if not isinstance(extensions, list | tuple | None):
            raise failed_assertion(op, "a list or a tuple of extensions", repr(extensions))
        if extensions is None and is_valid_file is None:
            extensions = IMG_EXTENSIONS
        self.root, self.extensions, self.transform = root, extensions, transform
        self.loader = loader or default_loader
        endings = ("",) if extensions is None else tuple(map(str.lower, extensions))

        def files_under(folder: str) -> list[str]:
            listings = sorted(os.walk(folder, onerror=_raise, followlinks=True))
            paths = [os.path.join(at, name) for at, _, names in listings for name in sorted(names)]
            return [*filter(is_valid_file, (p for p in paths if p.lower().endswith(endings)))]

        self._find_samples(os.path.expanduser(root), files_under)
        if not self.samples:
            needs = f"files that end in {', '.join(extensions)}" if extensions else "valid files"
            raise unmet_precondition(op, needs, f"none under {os.fspath(root)!r}")

    def _find_samples(self, root: str, files_under: Callable[[str], list[str]]) -> None:
        self.samples = files_under(root)

    def _loaded(self, path: str) -> Any:
        sample = self.loader(path)
        return sample if self.transform is None else self.transform(sample)

    def __len__(self) -> int:
        return len(self.samples)


def _raise(error: OSError) -> None:
    """A folder that cannot be listed would otherwise vanish from the data without a word."""
    raise error


class ImageFolder(_Folder):
    """Each image under `root`, at any depth, as a list of one item."""

    def __getitem__(self, index: int) -> list[Any]:
        return [self._loaded(self.samples[index])]


class DatasetFolder(_Folder):
    """(image, class) for each file under a folder of `root`. Classes count those folders by name.

    `extensions` and `is_valid_file` choose the files, and `loader` reads one.
    """

    def _find_classes(self, dir: str) -> tuple[list[str], dict[str, int]]:
        with os.scandir(dir) as entries:
            classes = sorted(entry.name for entry in entries if entry.is_dir())
        return classes, {name: number for number, name in enumerate(classes)}

    def _find_samples(self, root: str, files_under: Callable[[str], list[str]]) -> None:
        self.classes, self.class_to_idx = self._find_classes(root)
        self.samples = [
            (path, number)
            for name, number in sorted(self.class_to_idx.items())
            for path in files_under(os.path.join(root, name))
        ]
        self.targets = [number for _, number in self.samples]

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, target = self.samples[index]
        return self._loaded(path), target
