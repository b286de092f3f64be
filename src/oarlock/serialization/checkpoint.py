"""`save` and `load`."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.serialization import binary_format, foreign, layout, safe_pickle, safetensors_format
from oarlock.serialization.atomic import atomic_write
from oarlock.serialization.source import Source, Unreadable

PathOrFile: TypeAlias = "str | os.PathLike[str] | IO[bytes]"
Writer: TypeAlias = Callable[[IO[bytes]], object]

BACKGROUND_THREAD = "oarlock.async_save"


def save(obj: Any, path: PathOrFile, protocol: int = 4, **configs: Any) -> None:
    """Write a state dict, a tensor, or nested containers of tensors and plain data.

    `path` is a file name, whose missing directories are made, or a binary file object.
    If saving fails, a file of that name stays as it was. `safetensors=True` writes a dict of
    tensors in that format, and `use_binary_format=True` writes one tensor in Paddle's.
    """
    write = _writer_for(obj, protocol, configs)
    require_destination(path)
    if isinstance(path, str | os.PathLike):
        _wait_for_background_saves()
    deliver(write, path)


def _wait_for_background_saves() -> None:
    """Or an earlier `async_save` could replace this file, or not have written it yet."""
    for thread in threading.enumerate():
        if thread.name == BACKGROUND_THREAD:
            thread.join()


def _writer_for(obj: Any, protocol: int, configs: dict[str, Any]) -> Writer:
    """What writes `obj` to a stream. Whatever is wrong with `obj` is raised here."""
    if (older_spelling := configs.pop("pickle_protocol", None)) is not None:
        protocol = older_spelling
    is_binary, is_safetensors = (
        configs.pop(x, False) for x in ("use_binary_format", "safetensors")
    )
    _refuse_options("save", configs)
    if not isinstance(protocol, int) or not 2 <= protocol <= 4:
        raise invalid("save", "a protocol of 2, 3 or 4", repr(protocol))
    if is_binary and is_safetensors:
        raise invalid("save", "one of use_binary_format and safetensors", "both")
    if is_binary:
        if not isinstance(obj, Tensor):
            raise unsupported("save", f"use_binary_format for a {type(obj).__name__}")
        return functools.partial(binary_format.write, layout.array_of(obj))
    if is_safetensors:
        return functools.partial(safetensors_format.write, _flat_arrays(obj))
    return functools.partial(pickle.dump, layout.to_plain(obj), protocol=protocol)


def _flat_arrays(obj: Any) -> dict[str, Array]:
    needs = "a dict of tensors for safetensors=True"
    if not isinstance(obj, dict):
        raise wrong_type("save", needs, type(obj).__name__)
    for key, value in obj.items():
        if not isinstance(key, str) or key == safetensors_format.METADATA_KEY:
            raise invalid("save", "keys that safetensors can hold", repr(key))
        if not isinstance(value, Tensor):
            raise invalid("save", needs, f"{type(value).__name__} at obj[{key!r}]")
        if value._data.dtype not in safetensors_format.CODES:
            got = f"{value._data.dtype} at obj[{key!r}]"
            raise wrong_type("save", "dtypes that safetensors can hold", got)
    return {key: layout.array_of(value) for key, value in obj.items()}


def require_destination(path: PathOrFile) -> None:
    if not isinstance(path, str | os.PathLike):
        _require_binary_file("save", path, "write")
    elif not os.path.basename(path):
        raise invalid("save", "a path that ends in a file name", repr(os.fspath(path)))


def deliver(write: Writer, path: PathOrFile) -> None:
    if not isinstance(path, str | os.PathLike):
        _write_fully(write, path)
        return
    if directory := os.path.dirname(path):
        os.makedirs(directory, exist_ok=True)
    with atomic_write(path) as file:
        write(file)


def _write_fully(write: Writer, file: IO[bytes]) -> None:
    """An unbuffered file may take only part of what it is given, and say so only by its count."""
    if not isinstance(file, io.RawIOBase):
        write(file)
        return
    buffered = io.BufferedWriter(file)
    try:
        write(buffered)
    finally:
        buffered.detach()


def load(path: PathOrFile, **configs: Any) -> Any:
    """Read what `save` wrote, here or in Paddle, in any of its formats. Nothing in it is run.

    `return_numpy=True` gives arrays in place of tensors. `keep_name_table=True` leaves a state
    dict's table of tensor names in the result. `safetensors=True` accepts only that format.
    """
    options = {
        name: bool(configs.pop(name, False))
        for name in ("return_numpy", "keep_name_table", "safetensors")
    }
    _refuse_options("load", configs, "model_filename", "params_filename")
    if not isinstance(path, str | os.PathLike):
        _require_binary_file("load", path, "read")
        with _explaining("the file object"):
            return read(Source(path), **options)
    _wait_for_background_saves()
    if os.path.isdir(path) and not options["safetensors"]:
        return _load_directory(Path(path))
    if not os.path.exists(path) or os.path.isdir(path):
        raise _absent(os.fspath(path))
    with open(path, "rb") as file, _explaining(repr(os.fspath(path))):
        source = Source(file)
        is_one_tensor = not safetensors_format.is_next(source) and binary_format.is_next(source)
        loaded = read(source, **options)
        if is_one_tensor and source.peek(1):
            raise Unreadable("it holds several unnamed tensors: open an export with jit.load")
        return loaded


def read(
    source: Source,
    *,
    return_numpy: bool = False,
    keep_name_table: bool = False,
    safetensors: bool = False,
) -> Any:
    """The next checkpoint in `source`, whose first bytes tell its format."""
    # First, because a header's length can look like the start of either other format.
    if safetensors_format.is_next(source):
        arrays = safetensors_format.read(source)
        return {key: layout.from_exact(x, return_numpy=return_numpy) for key, x in arrays.items()}
    if safetensors:
        raise Unreadable("it is not safetensors")
    if binary_format.is_next(source):
        return layout.from_exact(binary_format.read(source), return_numpy=return_numpy)
    if not safe_pickle.is_next(source):
        raise foreign.refusal(source)
    tree = safe_pickle.read(source)
    foreign.refuse_pytorch(tree)
    return layout.from_plain(tree, return_numpy=return_numpy, keep_name_table=keep_name_table)


def _load_directory(directory: Path) -> dict[str, Array]:
    """Paddle 1 and 2 could save a file for each variable. As in Paddle, they load as arrays."""
    arrays: dict[str, Any] = {}
    for path in filter(Path.is_file, directory.rglob("*")):
        with path.open("rb") as file, _explaining(repr(str(path))):
            source = Source(file)
            if not binary_format.is_next(source):
                break
            array = layout.from_exact(binary_format.read(source), return_numpy=True)
            if source.peek(1):
                break
            arrays[path.relative_to(directory).as_posix()] = array
    else:
        if arrays:
            return dict(sorted(arrays.items()))
    needs = "a directory of binary tensors only, or the path of an existing file"
    raise invalid("load", needs, repr(str(directory)))


@contextlib.contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise ValueError(f"load: cannot read {what} as a checkpoint: {error}") from None
    except MemoryError:
        reason = "it holds more data than fits in memory"
        raise ValueError(f"load: cannot read {what} as a checkpoint: {reason}") from None


def _absent(path: str) -> ValueError:
    meant = [repr(path + end) for end in (".pdparams", ".pdopt") if os.path.isfile(path + end)]
    hint = f" (did you mean {' or '.join(meant)}?)" if meant else ""
    return invalid("load", "the path of an existing file", f"{path!r}{hint}")


def _require_binary_file(op: str, file: object, method: str) -> None:
    if not hasattr(file, method) or isinstance(file, io.TextIOBase):
        raise invalid(op, "a path or a binary file object", type(file).__name__)


def _refuse_options(op: str, configs: dict[str, Any], *known_to_paddle: str) -> None:
    for name, value in configs.items():
        if name not in known_to_paddle:
            raise invalid(op, "options that it knows", repr(name))
        if value:
            raise unsupported(op, f"{name}={value!r}")
