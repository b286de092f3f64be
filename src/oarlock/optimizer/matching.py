"""Which parameter a saved state belongs to, when generated names have changed.

A model built again in one process has `linear_2` and `linear_3` for `linear_0` and `linear_1`.
A state dict has no room for more keys, since Paddle has to read it. So the name of each of its
tensors, which files keep and Paddle ignores, ends in a mark: `@POSITION:FINGERPRINT`. The
fingerprint is of all the optimizer's parameters, with state or without. State that has no marks,
or marks of other parameters, is matched by its names alone.
"""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from oarlock.core.tensor import Tensor

_GENERATED_NAME = re.compile(r"(?P<kind>.+)_(?P<number>\d{1,18})(?P<role>\.[wb]_\d+)")
_COUNTER = re.compile(r"(?<=_)(\d{1,18})(?=$|[._])")
# Another way of computing the fingerprint needs another version.
_VERSION = "v1"


def marks(parameters: Sequence[Tensor]) -> list[str]:
    """The mark of each parameter. Those of a rebuilt model are the same."""
    names = [_COUNTER.split(parameter.name) for parameter in parameters]
    counters: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for parts in names:
        for index in range(1, len(parts), 2):
            counters[tuple(parts[:index:2])].add(int(parts[index]))
    ranks = {stem: {n: rank for rank, n in enumerate(sorted(x))} for stem, x in counters.items()}
    digest = hashlib.sha256()
    for parameter, parts in zip(parameters, names, strict=True):
        # Ranks say in which order the layers were made, whatever was made between them.
        order = [ranks[tuple(parts[:i:2])][int(parts[i])] for i in range(1, len(parts), 2)]
        digest.update(ascii((parts[::2], order, parameter._data.shape)).encode())
    fingerprint = f"{_VERSION}-{digest.hexdigest()[:16]}"
    return [f"@{position}:{fingerprint}" for position in range(len(parameters))]


def mark_of(key: str, value: object) -> str | None:
    """None if the program has moved the tensor to another key, which then says whose it is."""
    if isinstance(value, Tensor) and value.name.startswith(f"{key}@"):
        return value.name.removeprefix(key)
    return None


def owners(saved: Mapping[str, str | None], present: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The parameter for each saved name that is sure of one. `saved` gives each name's mark."""
    parameters = list(present.values())
    by_mark = dict(zip(marks(parameters), parameters, strict=True))
    marked = {name: by_mark[mark] for name, mark in saved.items() if mark in by_mark}
    if len(set(marked.values())) == len(saved):
        return marked
    renamed = _present_names(list(saved), present)
    return {name: present[now] for name, now in renamed.items() if now in present}


def _present_names(saved: Sequence[str], present: Mapping[str, Tensor]) -> dict[str, str]:
    """The numbers of a kind of layer are shifted only if that leaves no choice.

    Every layer must then have a partner, and look-alikes must be listed in the same order.
    """
    names = {name: name for name in saved}
    present_layers = _layers(present)
    for kind, layers in _layers(saved).items():
        numbers, wanted = ({int(x["number"]) for x in xs} for xs in (layers, present_layers[kind]))
        shift = min(wanted, default=0) - min(numbers)
        if shift and {number + shift for number in numbers} == wanted:
            shifted = {x[0]: f"{kind}_{int(x['number']) + shift}{x['role']}" for x in layers}
            if _keeps_order(shifted.values(), present):
                names |= shifted
            else:
                names = {name: now for name, now in names.items() if name not in shifted}
    return names


def _layers(names: Iterable[str]) -> dict[str, list[re.Match[str]]]:
    by_kind = defaultdict(list)
    for match in filter(None, map(_GENERATED_NAME.fullmatch, names)):
        by_kind[match["kind"]].append(match)
    return by_kind


def _keeps_order(names: Iterable[str], present: Mapping[str, Tensor]) -> bool:
    """False if, say, the first layer was made last in only one of the two models."""
    positions = {name: position for position, name in enumerate(present)}
    by_look = defaultdict(list)
    for name in filter(positions.__contains__, names):
        by_look[name.rpartition(".")[2], present[name]._data.shape].append(positions[name])
    return all(found == sorted(found) for found in by_look.values())
