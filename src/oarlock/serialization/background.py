"""Saving while the program goes on."""

from __future__ import annotations

import io
import os
import threading
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.serialization import checkpoint
from oarlock.serialization.checkpoint import PathOrFile

_saves: list[_Save] = []


class _Save(threading.Thread):
    """Not a daemon, so the program's end waits for it."""

    def __init__(self, pickled: bytes, path: PathOrFile, earlier: _Save | None) -> None:
        super().__init__(name=checkpoint.BACKGROUND_THREAD, daemon=False)
        self.pickled, self.path, self.earlier = pickled, path, earlier
        self.error: Exception | None = None

    def run(self) -> None:
        # In order, or an older checkpoint could replace a newer one.
        if self.earlier is not None:
            self.earlier.join()
        try:
            checkpoint.deliver(lambda file: file.write(self.pickled), self.path)
        except Exception as error:
            self.error = error
            raise  # Python reports it at once, in case the program never asks.
        finally:
            self.pickled, self.earlier = b"", None


def async_save(
    obj: object,
    path: PathOrFile,
    protocol: int = 4,
    sync_other_task: bool = False,
    **configs: Any,
) -> None:
    """`save` a dict or a tensor as it is now, and return before it reaches the disk.

    With `sync_other_task`, earlier saves are waited for first.
    """
    if not isinstance(obj, dict | Tensor):
        raise wrong_type("async_save", "a dict or a tensor", type(obj).__name__)
    if configs:
        raise invalid("async_save", "no further options", list(configs))
    checkpoint.require_destination(path)
    if sync_other_task:
        clear_async_save_task_queue()
    snapshot = io.BytesIO()
    checkpoint.save(obj, snapshot, protocol)
    if isinstance(path, str | os.PathLike):
        # The program may change directory before the write starts.
        path = os.path.join(os.getcwd(), path)
    save = _Save(snapshot.getvalue(), path, _saves[-1] if _saves else None)
    save.start()
    _saves[:] = [*(x for x in _saves if x.is_alive() or x.error), save]


def clear_async_save_task_queue() -> None:
    """Wait for every `async_save`, and raise the error of the first that failed."""
    saves = _saves[:]
    for save in saves:
        save.join()
    del _saves[: len(saves)]
    for save in saves:
        if save.error is not None:
            raise save.error
