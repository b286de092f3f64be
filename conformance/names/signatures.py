"""Signatures in a form that can be compared between the frameworks."""

import inspect
import zlib

_OPEN = {inspect.Parameter.VAR_POSITIONAL: "args", inspect.Parameter.VAR_KEYWORD: "kwargs"}


class _Text(str):
    __repr__ = str.__str__


def parameters_of(member, is_method=False, *, as_written=False):
    """Without annotations, or a method's first parameter. None if the signature says nothing."""
    try:
        parameters = list(inspect.signature(member).parameters.values())
    except (TypeError, ValueError):
        return None
    if is_method and parameters and parameters[0].kind not in _OPEN:
        del parameters[0]
    if [parameter.kind for parameter in parameters] == list(_OPEN):
        return None
    bare = [each.replace(annotation=each.empty) for each in parameters]
    return bare if as_written else list(map(_comparable, bare))


def _comparable(parameter):
    """Without what no call can notice, such as the name of `*args`."""
    name = _OPEN.get(parameter.kind, parameter.name)
    return parameter.replace(name=name, default=_plain(parameter.default))


def text_of(parameters):
    return str(inspect.Signature(parameters))


def checksum(parameters):
    return f"{zlib.crc32(text_of(parameters).encode()) >> 8:06x}"


def matches(parameters, expected_checksum):
    """Names, order, kinds and defaults must agree. Ours may add optional parameters at the end."""
    while parameters is not None and checksum(parameters) != expected_checksum:
        parameters = parameters[:-1] if parameters and _is_optional(parameters[-1]) else None
    return parameters is not None


def _is_optional(parameter):
    return parameter.default is not parameter.empty or parameter.kind in _OPEN


def _plain(default):
    """A list equals a tuple, 1.0 equals 1, and other objects go by their names."""
    if default is inspect.Parameter.empty or isinstance(default, bool | int | str | None):
        return default
    if isinstance(default, float):
        return int(default) if default.is_integer() else default
    if isinstance(default, list | tuple):
        return tuple(map(_plain, default))
    text = getattr(default, "__name__", None) or repr(default)
    return _Text(type(default).__name__ if " at 0x" in text else text)
