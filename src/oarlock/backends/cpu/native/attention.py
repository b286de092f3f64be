"""Attention and its gradients, for float32 arrays [batch, length, heads, depth] read in place.

A task packs one head's keys and values, and goes through its queries a block at a time. The block's
scores live in the thread's scratch memory and never reach main memory. They are whole rows, so the
gradient computes the softmax again and needs nothing from the forward pass.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu.native import vector_math
from oarlock.backends.cpu.native.dropout import Dropout, dropout_arguments
from oarlock.backends.cpu.native.panels import Matrix, Panels, multiply
from oarlock.backends.cpu.native.rows import LANES, Maximum, Sum, load, padded
from oarlock.backends.cpu.native.tile import Edge
from oarlock.backends.cpu.runtime.allocator import empty, scratch
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task, ceil_div, round_up
from oarlock.backends.cpu.runtime.target import Target, current_target
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array

# A block's scores should stay in the L2 cache, yet have rows enough to repay reading the keys.
_BLOCK_SCORES = 2**14
_FEWEST_ROWS, _MOST_ROWS = 48, 144
# With `causal`, a block computes and discards half a square of this side.
_MOST_CAUSAL_ROWS = 48


class Options(NamedTuple):
    # Broadcast to [batch, heads, queries, keys], with its keys along memory.
    mask: Array | None
    seed: Array | None
    p: float
    factor: float
    scale: float
    causal: bool


class _Strides(NamedTuple):
    batch: Any
    row: Any
    head: Any


class _Plan(NamedTuple):
    batch: Any
    heads: Any
    queries: Any
    keys: Any
    depth: Any
    value_depth: Any
    # Query `i` sees the keys below `i + lookahead`.
    lookahead: Any
    block_rows: Any
    # The tasks that share a head. They take its blocks in turn.
    shares: Any
    # The distance between rows of scores, and the room for one packed operand of either kind.
    score_stride: Any
    key_room: Any
    block_room: Any
    scratch_per_worker: Any


@functools.lru_cache(maxsize=256)
def _plan(target: Target, threads: int, query: Shape, value: Shape, causal: bool) -> _Plan:
    (batch, queries, heads, depth), (_, keys, _, value_depth) = query, value
    most = min(
        max(_BLOCK_SCORES // keys, _FEWEST_ROWS), _MOST_CAUSAL_ROWS if causal else _MOST_ROWS
    )
    wanted = 1 if threads == 1 else ceil_div(4 * threads, batch * heads)
    blocks = max(ceil_div(queries, most), min(wanted, queries // (2 * target.tile_rows)))
    block_rows = round_up(ceil_div(queries, blocks), target.tile_rows)
    unit = max(target.tile_columns, LANES)
    # An odd number of cache lines, so that a column of scores is spread over the cache's sets.
    score_stride = round_up(keys, unit) | LANES
    widest = round_up(max(depth, value_depth), unit)
    key_room, block_room = round_up(keys, unit) * widest, block_rows * widest
    return _Plan(
        batch, heads, queries, keys, depth, value_depth, 1 if causal else keys,
        block_rows, min(wanted, ceil_div(queries, block_rows)), score_stride, key_room, block_room,
        3 * key_room + block_room + (2 * block_rows + 1) * score_stride,
    )  # fmt: skip


def _with_strides(x: Array) -> list[Any]:
    return [x, _Strides(*(stride // x.itemsize for stride in x.strides[:3]))]


def _launch(kernel: Kernel, plan: _Plan, options: Options, *arrays: Array | None) -> None:
    mask, seed, p, factor, scale, _ = options
    kernel(
        plan.batch * plan.heads * plan.shares,
        plan,
        scratch(thread_count() * plan.scratch_per_worker),
        float(scale),
        None if mask is None else _with_strides(mask.swapaxes(1, 2)),
        None if seed is None else dropout_arguments(seed, p, factor),
        *(None if x is None else _with_strides(x) for x in arrays),
        edge=Edge.of(math.gcd(plan.depth, plan.value_depth), current_target()),
    )


def attention(query: Array, key: Array, value: Array, options: Options) -> Array:
    plan = _plan(current_target(), thread_count(), query.shape, value.shape, options.causal)
    out = empty((*query.shape[:3], plan.value_depth))
    _launch(_attention, plan, options, query, key, value, out)
    return out


def attention_grad(
    upstream: Array, query: Array, key: Array, value: Array, options: Options, of_scores: bool
) -> tuple[Array, Array, Array, Array | None]:
    plan = _plan(current_target(), thread_count(), query.shape, value.shape, options.causal)
    query_grad = empty(query.shape)
    # Each share of a head sums over its own queries, into a batch of its own.
    partials = [empty((plan.shares * plan.batch, *x.shape[1:])) for x in (key, value)]
    shape = plan.batch, plan.heads, plan.queries, plan.keys
    scores_grad = np.zeros(shape, FLOAT32) if of_scores else None
    results = query_grad, *partials, None if scores_grad is None else scores_grad.swapaxes(1, 2)
    _launch(_attention_grad, plan, options, upstream, query, key, value, *results)
    key_grad, value_grad = (
        x if plan.shares == 1 else x.reshape(plan.shares, plan.batch, *x.shape[1:]).sum(0)
        for x in partials
    )
    return query_grad, key_grad, value_grad, scores_grad


class _Block(NamedTuple):
    top: Value
    rows: Value
    # How many keys its last query sees.
    keys: Value


class _Head:
    """What both kernels know about the task's head."""

    def __init__(
        self,
        b: Builder,
        task: Task,
        plan: _Plan,
        workspace: Pointer,
        scale: Value,
        mask: list[Any] | None,
    ) -> None:
        self.b, self.plan, self.scale = b, plan, scale
        self.number, self.share = divmod(task.number, plan.shares)
        self.sample, self.head = divmod(self.number, plan.heads)
        self.mask = None if mask is None else self.matrix(mask)
        self._free: Pointer = workspace + task.worker * plan.scratch_per_worker

    def matrix(self, array: list[Any], samples_before: Any = 0) -> Matrix:
        data, strides = array
        start = (self.sample + samples_before) * strides.batch + self.head * strides.head
        return Matrix(data + start, strides.row)

    def take(self, elements: Value) -> Pointer:
        """More of the scratch memory."""
        taken, self._free = self._free, self._free + elements
        return taken

    def take_scores(self) -> Matrix:
        stride = self.plan.score_stride
        return Matrix(self.take(self.plan.block_rows * stride), stride)

    def pack(self, array: list[Any], depth: Value, *, transposed: bool) -> Panels:
        """All of the head's keys or values."""
        panels = Panels(self.take(self.plan.key_room), depth if transposed else self.plan.keys)
        if transposed:
            panels.pack_transposed(self.matrix(array), self.plan.keys)
        else:
            panels.pack(self.matrix(array), depth)
        return panels

    @contextmanager
    def each_block(self) -> Iterator[_Block]:
        b, plan = self.b, self.plan
        first, step = self.share * plan.block_rows, plan.shares * plan.block_rows
        with b.loop(first, plan.queries, step) as top:
            rows = b.minimum(plan.block_rows, plan.queries - top)
            yield _Block(top, rows, self.keys_seen(top + rows - 1))

    def keys_seen(self, query: Value) -> Value:
        return self.b.minimum(query + self.plan.lookahead, self.plan.keys)

    def position(self, query: Value) -> Value:
        """Of the query's first weight, as dropout counts."""
        position: Value = (self.number * self.plan.queries + query) * self.plan.keys
        return position

    def exponentiate(self, scores: Pointer, query: Value, block: _Block) -> Value:
        """Turn a row of products into the numerators of its softmax. Returns their factor."""
        b, seen = self.b, self.keys_seen(query)
        maximum, total = Maximum(b), Sum(b, "float")
        for offset, count in b.pieces(seen, LANES):
            score = load(scores, offset) * self.scale
            if self.mask is not None:
                score += load(self.mask.row(query), offset, count)
            score = padded(score, count, -math.inf)
            maximum.add(score)
            (scores + offset).store(score)
        largest = maximum.total()
        with b.loop(0, seen, LANES) as offset:
            exponential = vector_math.exp_of_negative(load(scores, offset) - largest)
            total.add(exponential)
            (scores + offset).store(exponential)
        with b.loop(ceil_div(seen, LANES) * LANES, block.keys, LANES) as offset:
            (scores + offset).store(b.zeros(LANES))
        return 1 / total.total()


@Kernel
def _attention(
    b: Builder,
    task: Task,
    plan: _Plan,
    workspace: Pointer,
    scale: Value,
    mask: list[Any] | None,
    dropping: list[Value] | None,
    query: list[Any],
    key: list[Any],
    value: list[Any],
    out: list[Any],
    *,
    edge: Edge,
) -> None:
    head = _Head(b, task, plan, workspace, scale, mask)
    dropout = None if dropping is None else Dropout(dropping)
    keys_across = head.pack(key, plan.depth, transposed=True)
    values = head.pack(value, plan.value_depth, transposed=False)
    weights = head.take_scores()
    with head.each_block() as block:
        top, rows, keys = block
        queries, results = (head.matrix(x).from_row(top) for x in (query, out))
        multiply(weights, queries, keys_across, rows, plan.depth, keys)
        with b.loop(0, rows) as i:
            row = weights.row(i)
            factor = head.exponentiate(row, top + i, block)
            with b.loop(0, keys, LANES) as offset:
                weight = load(row, offset) * factor
                if dropout is not None:
                    weight = dropout.apply(weight, dropout.keeps(head.position(top + i) + offset))
                (row + offset).store(weight)
        multiply(results, weights, values, rows, keys, plan.value_depth, edge)


@Kernel
def _attention_grad(
    b: Builder,
    task: Task,
    plan: _Plan,
    workspace: Pointer,
    scale: Value,
    mask: list[Any] | None,
    dropping: list[Value] | None,
    upstream: list[Any],
    query: list[Any],
    key: list[Any],
    value: list[Any],
    query_grad: list[Any],
    key_grad: list[Any],
    value_grad: list[Any],
    scores_grad: list[Any] | None,
    *,
    edge: Edge,
) -> None:
    head = _Head(b, task, plan, workspace, scale, mask)
    dropout = None if dropping is None else Dropout(dropping)
    keys_across = head.pack(key, plan.depth, transposed=True)
    values_across = head.pack(value, plan.value_depth, transposed=True)
    keys_down = head.pack(key, plan.depth, transposed=False)
    weights, grads = head.take_scores(), head.take_scores()
    softmax, block_panels = head.take(plan.score_stride), head.take(plan.block_room)
    on_keys, on_values = (head.matrix(x, head.share * plan.batch) for x in (key_grad, value_grad))
    for total, depth in ((on_keys, plan.depth), (on_values, plan.value_depth)):
        with b.loop(0, plan.keys) as i:
            for offset, count in b.pieces(depth, LANES):
                (total.row(i) + offset).store(b.zeros(LANES), count)

    def differentiate_row(block: _Block, i: Value) -> None:
        """Products become weights, and the weights' gradients become those of the products."""
        row, grad_row, number = weights.row(i), grads.row(i), block.top + i
        factor, terms = head.exponentiate(row, number, block), Sum(b, "float")
        for offset, count in b.pieces(block.keys, LANES):
            share = weight = load(row, offset) * factor
            grad = load(grad_row, offset)
            if dropout is not None:
                keeps = dropout.keeps(head.position(number) + offset)
                weight, grad = dropout.apply(share, keeps), dropout.apply(grad, keeps)
            terms.add(share * grad, count)
            for place, vector in ((softmax, share), (row, weight), (grad_row, grad)):
                (place + offset).store(vector)
        mean = terms.total()
        for offset, count in b.pieces(block.keys, LANES):
            grad = (load(grad_row, offset) - mean) * load(softmax, offset)
            if scores_grad is not None:
                (head.matrix(scores_grad).row(number) + offset).store(grad, count)
            (grad_row + offset).store(grad * scale)

    with head.each_block() as block:
        top, rows, keys = block
        queries, on_results, on_queries = (
            head.matrix(x).from_row(top) for x in (query, upstream, query_grad)
        )
        multiply(weights, queries, keys_across, rows, plan.depth, keys)
        multiply(grads, on_results, values_across, rows, plan.value_depth, keys)
        with b.loop(0, rows) as i:
            differentiate_row(block, i)
        multiply(on_queries, grads, keys_down, rows, keys, plan.depth, edge)
        panels = Panels(block_panels, rows)
        for total, left, right, depth in (
            (on_keys, grads, queries, plan.depth),
            (on_values, weights, on_results, plan.value_depth),
        ):
            panels.pack(right, depth)
            multiply(total, left.transposed(), panels, keys, rows, depth, edge, adding=True)
