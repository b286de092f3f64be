"""`jit.save` and `jit.load`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from oarlock.distributed import DataParallel
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.jit.saving import document, files
from oarlock.jit.saving.fields import FormatError
from oarlock.jit.saving.gathering import gather
from oarlock.jit.saving.translated_layer import TranslatedLayer, require_method_name

# Either value of these gives what it asks for: hooks always count, as in Paddle, methods always
# share their weights, and the format has no extra attributes or pruning to choose.
_ALWAYS_MET = ("with_hook", "combine_params", "clip_extra", "skip_prune_program")
_UNSUPPORTED = ("output_spec", "input_names_after_prune", "separate_parameters")


def save(
    layer: Any,
    path: str | os.PathLike[str],
    input_spec: Sequence[Any] | None = None,
    **configs: Any,
) -> None:
    """Write a Layer or a function as a program that `jit.load` can run without its source.

    A layer's `forward` is saved, unless `skip_forward=True`, and so is each method that has
    `to_static`. If saving fails, a program at `path` stays as it was.
    """
    skip_forward = bool(configs.pop("skip_forward", False))
    check_options("jit.save", configs)
    if not callable(layer) or isinstance(layer, type):
        raise wrong_type("jit.save", "a Layer or a function", repr(layer))
    if not isinstance(input_spec, list | tuple | None):
        raise wrong_type("jit.save", "a list or tuple for input_spec", type(input_spec).__name__)
    prefix = files.prefix_of("jit.save", path)
    if isinstance(layer, DataParallel):
        layer = layer._layers
    contents = gather(layer, input_spec, skip_forward=skip_forward)
    try:
        for name in contents.methods:
            require_method_name(name)
        files.write(prefix, *document.encode(contents))
    except FormatError as error:
        raise ValueError(f"jit.save: cannot save {prefix + files.SUFFIX!r}: {error}") from None


def check_options(op: str, configs: dict[str, Any]) -> None:
    """Raise for an option of saving that is unknown, or that asks for what we cannot do."""
    for name, value in configs.items():
        if name not in (*_ALWAYS_MET, *_UNSUPPORTED):
            raise invalid(op, "options that it knows", repr(name))
        if name in _UNSUPPORTED and value is not None and value is not False:
            raise unsupported(op, f"the option {name}")


def load(path: str | os.PathLike[str], **configs: Any) -> TranslatedLayer:
    """The program that `jit.save` wrote to `path`, verified, as a layer in eval mode."""
    for name, value in configs.items():
        if name not in ("model_filename", "params_filename"):
            raise invalid("jit.load", "options that it knows", repr(name))
        if value is not None:
            raise unsupported("jit.load", f"{name}, which names a file in Paddle's own format,")
    prefix = files.prefix_of("jit.load", path)
    try:
        contents = document.decode(*files.read(prefix))
        return TranslatedLayer(contents.methods, contents.weights)
    except FormatError as error:
        raise ValueError(f"jit.load: cannot load {prefix + files.SUFFIX!r}: {error}") from None
