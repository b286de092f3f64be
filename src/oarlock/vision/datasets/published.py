"""What the published data sets share: finding their files, reading archives, and the backend."""

from __future__ import annotations

import contextlib
import gzip
import io
import os
import tarfile
import zlib
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeAlias

import numpy as np
from PIL.Image import Image, fromarray

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.io import Dataset
from oarlock.utils import download as downloading
from oarlock.vision.image import chosen_backend, decoded

# Paddle's own folder, so that files which it fetched are found.
DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")

PathLike: TypeAlias = str | os.PathLike[str]
Transform: TypeAlias = Callable[[Any], Any] | None


class PublishedDataset(Dataset[tuple[Any, Any]]):
    """Gives PIL images or, with the backend "cv2", arrays of the default float dtype."""

    # Its folder under DATA_HOME.
    NAME: str

    def __init__(
        self, mode: str, modes: Collection[str], transform: Transform, backend: str | None
    ) -> None:
        self._title = type(self).__name__
        self.mode = mode.lower()
        if self.mode not in modes:
            raise failed_assertion(self._title, f"a mode among {', '.join(modes)}", repr(mode))
        self.backend = chosen_backend(self._title, backend, ("pil", "cv2"))
        self.transform = transform
        self.dtype = dtypes.default_float().name

    def _located(self, what: str, path: PathLike | None, download: bool, url: str, md5: str) -> str:
        if path is not None:
            return os.fspath(path)
        if not download:
            raise failed_assertion(self._title, f"{what}, or download=True", None)
        folder = os.path.join(DATA_HOME, self.NAME)
        return downloading.get_path_from_url(url, folder, md5, decompress=False)

    def _refusal(self, path: str, needs: str, fault: object) -> ValueError:
        return invalid(self._title, needs, f"{path!r} ({fault})")

    @contextlib.contextmanager
    def _reading(self, path: str, needs: str) -> Iterator[io.BufferedIOBase]:
        """The file, unzipped if it is zipped. Damage met on the way is reported as such."""
        with open(path, "rb") as file:
            try:
                yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            except (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError) as error:
                raise self._refusal(path, needs, str(error).partition("\n")[0]) from error

    def _members(self, path: str, is_wanted: Callable[[str], bool]) -> dict[str, bytes]:
        """Files of a tar archive, by name. Nothing is written to disk."""
        contents = {}
        with self._reading(path, "a whole tar file") as file:
            with tarfile.open(fileobj=file, mode="r:") as archive:
                for member in archive:
                    name = member.name.removeprefix("./")
                    if (
                        member.isfile()
                        and is_wanted(name)
                        and (data := archive.extractfile(member))
                    ):
                        contents[name] = data.read()
            file.read()  # A zipped file's checksum is at its end.
        return contents

    def _named_members(self, path: str, names: Collection[str]) -> dict[str, bytes]:
        contents = self._members(path, set(names).__contains__)
        for name in names:
            if name not in contents:
                raise self._refusal(path, f"an archive that holds {name}", "it does not")
        return contents

    def _decoded(self, contents: dict[str, bytes], name: str) -> Image | Array:
        image = decoded(self._title, io.BytesIO(contents[name]), repr(name))
        return image if self.backend == "pil" else np.array(image)

    def _from_pixels(self, pixels: Array) -> Image | Array:
        return fromarray(pixels.astype(np.uint8)) if self.backend == "pil" else pixels.copy()

    def _finished(self, image: Any) -> Any:
        image = image if self.transform is None else self.transform(image)
        return image if self.backend == "pil" else image.astype(self.dtype)
