"""`einsum` and `tensordot`, lowered to transposes, reshapes and matrix products."""

from __future__ import annotations

import functools
import math
import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import failed_assertion, invalid, wrong_type
from oarlock.ops import gather, matmul, memory, reduction, views
from oarlock.ops.shape_rules import broadcast_shapes, is_one, shared_dtype
from oarlock.ops.size_checks import check_early
from oarlock.tensor.arguments import axis_of, integer, integers, shape_of
from oarlock.tensor.binding import method

__all__ = ["einsum", "tensordot"]

_SUBSCRIPTS = re.compile(r"[a-z]*(\.\.\.)?[a-z]*")
# The search for the best order takes factorial time.
_MOST_OPERANDS_TO_SEARCH = 5
# What a symbolic size counts as when the order is chosen.
_TYPICAL_SIZE = 32


class _Term(NamedTuple):
    """A tensor, and a letter for each of its axes."""

    tensor: Tensor
    labels: str

    def sizes(self, labels: str) -> tuple[int, ...]:
        shape = self.tensor._data.shape
        return tuple([shape[self.labels.index(label)] for label in labels])

    def ordered(self, labels: str) -> Tensor:
        if labels == self.labels:
            return self.tensor
        return views.transpose(self.tensor, tuple(map(self.labels.index, labels)))

    def spread(self, labels: str) -> Tensor:
        """The tensor with an axis for each of `labels`, of size 1 where it has none."""
        own = _among(labels, self.labels)
        shape = [self.sizes(label)[0] if label in own else 1 for label in labels]
        return _in_shape(self.ordered(own), tuple(shape))

    def as_matrices(self, batch: str, rows: str, columns: str) -> Tensor:
        shape = (*self.sizes(batch), math.prod(self.sizes(rows)), math.prod(self.sizes(columns)))
        return views.reshaped(self.ordered(batch + rows + columns), shape)

    def summed_to(self, kept: str) -> _Term:
        axes = tuple([axis for axis, label in enumerate(self.labels) if label not in kept])
        if not axes:
            return self
        return _Term(reduction.sum(self.tensor, axes, False), _among(self.labels, kept))

    def without_repeats(self) -> _Term:
        """A label that is there twice means a diagonal."""
        tensor, labels = self
        while len(set(labels)) < len(labels):
            label = max(labels, key=labels.count)
            pair = (labels.index(label), labels.rindex(label))
            others = [axis for axis in range(len(labels)) if axis not in pair]
            tensor = views.diagonal(views.transpose(tensor, (*others, *pair)), 0)
            labels = "".join(labels[axis] for axis in others) + label
        return _Term(tensor, labels)


def _among(labels: str, others: str) -> str:
    return "".join([label for label in labels if label in others])


def _besides(labels: str, others: str) -> str:
    return "".join([label for label in labels if label not in others])


def _in_shape(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x if x.ndim == len(shape) else views.reshaped(x, shape)


def _contract(x: _Term, y: _Term, kept: str) -> _Term:
    """The product of two terms, summed over the labels that are not `kept`."""
    shared = _among(x.labels, y.labels)
    # Against an axis of size 1, which broadcasts, the other side is just added up.
    inner = "".join(
        label
        for label in _besides(shared, kept)
        if not (is_one(*x.sizes(label)) or is_one(*y.sizes(label)))
    )
    x, y = x.summed_to(kept + inner), y.summed_to(kept + inner)
    batch = _among(kept, shared)
    rows, columns = _besides(x.labels, shared), _besides(y.labels, shared)
    if not inner or not (rows or columns):
        labels = _among(kept, x.labels + y.labels) + inner
        return _Term(x.spread(labels) * y.spread(labels), labels).summed_to(kept)
    if rows and columns and kept.index(columns[0]) < kept.index(rows[0]):
        x, y, rows, columns = y, x, columns, rows  # Spares the result a transpose.
    product = matmul.matmul(
        x.as_matrices(batch, rows, inner), y.as_matrices(batch, inner, columns), False, False
    )
    shape = (*product._data.shape[:-2], *x.sizes(rows), *y.sizes(columns))
    return _Term(views.reshaped(product, shape), batch + rows + columns)


@functools.lru_cache(maxsize=256)
def _best_order(
    inputs: tuple[str, ...], output: str, shapes: tuple[tuple[int, ...], ...]
) -> list[tuple[int, ...]]:
    """For each step, the positions of the terms that it replaces by one at the end."""
    stand_ins = [np.broadcast_to(0.0, shape) for shape in shapes]
    search = "optimal" if len(inputs) <= _MOST_OPERANDS_TO_SEARCH else "greedy"
    equation = f"{','.join(inputs)}->{output}"
    _, *steps = np.einsum_path(equation, *stand_ins, optimize=(search, 2**62))[0]
    return steps


def _steps(terms: Sequence[_Term], output: str) -> list[tuple[int, ...]]:
    if len(terms) <= 2:
        return [tuple(range(len(terms)))]
    sizes: dict[str, int] = {}
    for term in terms:
        for label, size in zip(term.labels, term.tensor._data.shape, strict=True):
            sizes[label] = max(sizes.get(label, 1), size if type(size) is int else _TYPICAL_SIZE)
    shapes = tuple(tuple(sizes[label] for label in term.labels) for term in terms)
    return _best_order(tuple(term.labels for term in terms), output, shapes)


def _check_sizes(op: str, terms: Sequence[_Term]) -> None:
    seen: dict[str, int] = {}
    for tensor, labels in terms:
        own: dict[str, int] = {}
        for label, size in zip(labels, tensor._data.shape, strict=True):
            known = seen.get(label, 1)
            if own.setdefault(label, size) != size or (1 not in (size, known) and size != known):
                got = " and ".join(f"{list(term.tensor.shape)} for {term.labels}" for term in terms)
                raise failed_assertion(op, f"one size for the axes labelled {label}", got)
            (seen[label],) = broadcast_shapes(op, (known,), (size,))


def _evaluate(op: str, terms: Sequence[_Term], output: str) -> Tensor:
    shared_dtype(op, dtypes.NUMERIC, *(term.tensor._data for term in terms))
    check_early(_check_sizes, op, terms)
    waiting = [term.without_repeats() for term in terms]
    if len(waiting) == 1 and len(waiting[0].labels) == len(output):
        return memory.clone(waiting[0].ordered(output))
    for step in _steps(waiting, output):
        result, *factors = [waiting[position] for position in step]
        waiting = [term for position, term in enumerate(waiting) if position not in step]
        while factors:
            factor = factors.pop()
            needed = output + "".join(term.labels for term in (*waiting, *factors))
            result = _contract(result, factor, "".join(dict.fromkeys(needed)))
        waiting.append(result)
    return waiting[0].summed_to(output).ordered(output)


@functools.lru_cache(maxsize=256)
def _parse(equation: str, ranks: tuple[int, ...]) -> tuple[list[str], str]:
    """The labels of each operand and of the result. Capitals stand for the axes of `...`."""
    left, arrow, output = equation.lower().replace(" ", "").partition("->")
    inputs = left.split(",")
    if not all(map(_SUBSCRIPTS.fullmatch, (*inputs, output))):
        raise failed_assertion(
            "einsum", "letters and at most one '...' for each tensor", repr(equation)
        )
    if len(inputs) != len(ranks):
        raise failed_assertion("einsum", f"{len(inputs)} tensors for {equation!r}", len(ranks))
    covered = [rank - len(part.replace(".", "")) for part, rank in zip(inputs, ranks, strict=True)]
    dotted = string.ascii_uppercase[: max(covered)]
    for position, (labels, count) in enumerate(zip(inputs, covered, strict=True)):
        if not 0 <= count <= (len(dotted) if "..." in labels else 0):
            needs = f"a label for each of the {ranks[position]} axes of operand {position}"
            raise failed_assertion("einsum", needs, repr(labels))
        inputs[position] = labels.replace("...", dotted[len(dotted) - count :])
    if not arrow:
        once = sorted(label for label in left if label.isalpha() and left.count(label) == 1)
        output = "..." + "".join(once)
    output = output.replace("...", dotted)
    if _besides(output, "".join(inputs)):
        raise invalid("einsum", "each label of the result on an operand too", repr(equation))
    return inputs, output


@beside_inputs
def einsum(equation: str, *operands: Tensor) -> Tensor:
    """A sum of products in Einstein's notation, such as `"bij,bjk->bik"`.

    A capital is the same label as its small letter. Axes of size 1 broadcast.
    """
    if not isinstance(equation, str):
        raise wrong_type("einsum", "a string for the equation", type(equation).__name__)
    inputs, output = _parse(equation, tuple([len(shape_of("einsum", x)) for x in operands]))
    distinct = "".join(dict.fromkeys(output))
    result = _evaluate("einsum", list(map(_Term, operands, inputs)), distinct)
    return result if distinct == output else _on_diagonals(_Term(result, distinct), output)


def _on_diagonals(term: _Term, output: str) -> Tensor:
    """Zeros with an axis for each of `output`, and the term where repeated labels agree."""
    positions = {
        label: _Term(memory.count(size, 0, 1, dtypes.INT64), label).spread(term.labels)
        for label, size in zip(term.labels, term.tensor.shape, strict=True)
    }
    zeros = memory.zeros(term.sizes(output), term.tensor._data.dtype)
    return gather.add_at(zeros, [positions[label] for label in output], term.tensor)


def _paired_axes(axes: Any, x_rank: int, y_rank: int) -> list[tuple[int, ...]]:
    if isinstance(axes, Tensor | np.ndarray):
        axes = axes.tolist()
    if not isinstance(axes, list | tuple):
        count = integer("tensordot", "axes", axes)
        if not 0 <= count <= min(x_rank, y_rank):
            raise failed_assertion("tensordot", f"from 0 to {min(x_rank, y_rank)} axes", count)
        return [tuple(range(x_rank - count, x_rank)), tuple(range(count))]
    if not axes or isinstance(axes[0], int | np.integer):
        axes = [axes]
    if len(axes) > 2:
        raise invalid("tensordot", "at most two lists of axes", len(axes))
    first, second = (integers("tensordot", "axes", part) for part in (axes[0], axes[-1]))
    # The shorter list goes on as the longer does.
    pairs = [(first + second[len(first) :], x_rank), (second + first[len(second) :], y_rank)]
    found = [tuple(axis_of("tensordot", axis, rank) for axis in part) for part, rank in pairs]
    if any(len(set(part)) < len(part) for part in found) or (found[0] and 0 in (x_rank, y_rank)):
        raise invalid("tensordot", "distinct axes that the tensors have", axes)
    return found


@method
def tensordot(
    x: Tensor,
    y: Tensor,
    axes: int | Sequence[int] | Sequence[Sequence[int] | Tensor] | Tensor = 2,
    name: str | None = None,
) -> Tensor:
    """The sum of products over pairs of axes of `x` and `y`.

    `axes` is a list for each tensor, one list for both, or how many of the last axes of `x` meet
    the first of `y`.
    """
    x_rank, y_rank = len(shape_of("tensordot", x)), len(shape_of("tensordot", y))
    x_axes, y_axes = _paired_axes(axes, x_rank, y_rank)
    fresh = [chr(ord("a") + position) for position in range(x_rank + y_rank)]
    x_labels, y_labels = fresh[:x_rank], fresh[x_rank:]
    for x_axis, y_axis in zip(x_axes, y_axes, strict=True):
        y_labels[y_axis] = x_labels[x_axis]
    left, right = "".join(x_labels), "".join(y_labels)
    output = _besides(left, right) + _besides(right, left)
    return _evaluate("tensordot", [_Term(x, left), _Term(y, right)], output)
