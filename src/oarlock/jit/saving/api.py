"""`jit.save` and `jit.load`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import Any

from oarlock.distributed import DataParallel
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.jit.paddle_exports import files as paddle_files
from oarlock.jit.paddle_exports.loading import legacy_model, load_exports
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
    """The program that `jit.save` wrote to `path`, here or in Paddle 3, as a layer in eval mode.

    With `model_filename`, `path` is a folder, and `params_filename` may name the weights in it.
    """
    for name in configs.keys() - {"model_filename", "params_filename"}:
        raise invalid("jit.load", "options that it knows", repr(name))
    model, weights = configs.get("model_filename"), configs.get("params_filename")
    if model is not None:
        weights = None if weights is None else os.path.join(path, weights)
        return load_files("jit.load", os.path.join(path, model), weights)
    if weights is not None:
        raise invalid("jit.load", "a model_filename with a params_filename", "none")
    return load_prefix("jit.load", files.prefix_of("jit.load", path))


def load_prefix(op: str, prefix: str) -> TranslatedLayer:
    """All the methods whose files start with `prefix`."""
    if os.path.exists(prefix + files.SUFFIX):
        _warn_of_twins(op, prefix, prefix + files.SUFFIX)
        return _load_own(op, prefix)
    if programs := paddle_files.method_programs(prefix):
        return load_exports(op, programs)
    for suffix in (paddle_files.LEGACY_SUFFIX, "/__model__", paddle_files.PROGRAM_SUFFIX):
        if os.path.exists(prefix + suffix):
            return load_files(op, prefix + suffix, None)
    needs = (
        f"the path that jit.save was given, which is that of a {files.SUFFIX} or "
        f"{paddle_files.PROGRAM_SUFFIX} file without the suffix"
    )
    raise invalid(op, needs, repr(prefix))


def load_files(op: str, program: str, weights: str | None) -> TranslatedLayer:
    """The program in one file, of either format."""
    prefix, suffix = os.path.splitext(program)
    if not os.path.exists(program):
        # Scripts spell out the names that Paddle gives, whichever wrote the program.
        is_paddles_name = suffix in (paddle_files.PROGRAM_SUFFIX, paddle_files.LEGACY_SUFFIX)
        if is_paddles_name and weights in (None, prefix + paddle_files.WEIGHTS_SUFFIX):
            return load_prefix(op, prefix)
        raise invalid(op, "the file of a program", f"{program!r}, which does not exist")
    if program.endswith(files.SUFFIX):
        return _load_own(op, program.removesuffix(files.SUFFIX), weights)
    is_legacy = suffix == paddle_files.LEGACY_SUFFIX or os.path.basename(program) == "__model__"
    if is_legacy and not paddle_files.is_program(program):
        raise legacy_model(op, program)
    _warn_of_twins(op, prefix, program)
    return load_exports(op, {"forward": program}, weights)


def _warn_of_twins(op: str, prefix: str, chosen: str) -> None:
    """A save replaces only a program of its own format, so one of two is probably stale."""
    ours, paddles = prefix + files.SUFFIX, prefix + paddle_files.PROGRAM_SUFFIX
    if os.path.exists(ours) and paddle_files.is_program(paddles):
        message = f"{op}: both {ours!r} and {paddles!r} are programs. Loading {chosen!r}"
        warnings.warn(message, stacklevel=4)


def _load_own(op: str, prefix: str, weights: str | None = None) -> TranslatedLayer:
    if weights is not None and weights != files.weights_in_use(prefix):
        raise invalid(op, f"the weights that {prefix + files.SUFFIX!r} names", repr(weights))
    try:
        contents = document.decode(*files.read(prefix))
        return TranslatedLayer(contents.methods, contents.weights)
    except FormatError as error:
        raise ValueError(f"{op}: cannot load {prefix + files.SUFFIX!r}: {error}") from None
