"""Runs cuDNN graphs through a bounded cache of plans."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.cudnn import engines, library
from oarlock.backends.cuda.cudnn.operands import Operand
from oarlock.backends.cuda.dense import ALIGNMENT, address
from oarlock.backends.cuda.runtime import memory, replay
from oarlock.foundation import dtypes, settings
from oarlock.foundation.dtypes import Array

# Adds nodes to a `cudnn.pygraph`. It is called with the graph, a tensor or None for each input, and
# the options. It returns a tensor for each output. It is part of a plan's key, so not a closure.
Builder: TypeAlias = Callable[..., Sequence[Any]]

MOST_PLANS = 4096


class _Plan(NamedTuple):
    graph: Any
    uids: tuple[int, ...]
    workspace_bytes: int


_lock = threading.RLock()
# None stands for a graph that has no engine.
_plans: OrderedDict[Hashable, _Plan | None] = OrderedDict()


def run(
    build: Builder,
    inputs: Sequence[Operand | None],
    outputs: Sequence[Operand],
    *options: Hashable,
    totals: Array | None = None,
) -> bool:
    """Queue the graph, or return False if cuDNN has no engine for it.

    The first call may run it many times, so no output may share memory with an input. Sums and
    intermediate tensors are float32, or float64 if the first output is. `totals` holds outputs
    that an engine may add to, and is set to zero before the run that counts.
    """
    operands = [each for each in (*inputs, *outputs) if each is not None]
    addresses = [each.address for each in operands]
    for each in operands:
        # The front end promises cuDNN aligned addresses, and has no way to promise less.
        if 0 in each.shape or (each.address % ALIGNMENT and not each.is_on_host):
            return False
    layouts = tuple(
        each and (each.shape, each.strides, each.array.dtype, each.is_on_host)
        for each in (*inputs, *outputs)
    )
    key = build, layouts, options, engines.policy()
    with _lock:
        if key in _plans:
            _plans.move_to_end(key)
        else:
            _plans[key] = _new_plan(build, inputs, outputs, options, addresses)
            if len(_plans) > MOST_PLANS:
                _plans.popitem(last=False)
        if (plan := replay.keep(_plans[key])) is None:
            return False
        workspace = memory.empty((plan.workspace_bytes,), dtypes.UINT8)
        pack = dict(zip(plan.uids, addresses, strict=True))
        if totals is not None:
            copies.fill(totals, 0)
        plan.graph.execute(pack, address(workspace), handle=library.handle())
    return True


def clear() -> None:
    with _lock:
        _plans.clear()


def _new_plan(
    build: Builder,
    inputs: Sequence[Operand | None],
    outputs: Sequence[Operand],
    options: tuple[Hashable, ...],
    addresses: list[int],
) -> _Plan | None:
    if replay.thread.kept is not None:
        replay.needs_host()
    is_double = outputs[0].array.dtype == dtypes.FLOAT64
    wide = library.data_type(dtypes.FLOAT64 if is_double else dtypes.FLOAT32)
    graph = library.front_end().pygraph(
        name=build.__name__,
        io_data_type=library.data_type(outputs[0].array.dtype),
        intermediate_data_type=wide,
        compute_data_type=wide,
        handle=library.handle(),
    )
    given = [each and _input_tensor(graph, each) for each in inputs]
    results = build(graph, *given, *options)
    for tensor, each in zip(results, outputs, strict=True):
        tensor.set_output(True).set_data_type(library.data_type(each.array.dtype))
        tensor.set_dim(list(each.shape)).set_stride(list(each.strides))
    uids = tuple(tensor.get_uid() for tensor in (*given, *results) if tensor is not None)
    operands = [each for each in (*inputs, *outputs) if each is not None]
    try:
        index = engines.choose(graph, operands, dict(zip(uids, addresses, strict=True)))
    except engines.NoEngine as reason:
        settings.debug("cuda", f"cuDNN has no engine for {build.__name__}: {reason}")
        return None
    settings.debug("cuda", f"cuDNN runs {build.__name__} as {graph.get_plan_name_at_index(index)}")
    return _Plan(graph, uids, graph.get_workspace_size_plan_at_index(index))


def _input_tensor(graph: Any, operand: Operand) -> Any:
    return graph.tensor(
        dim=list(operand.shape),
        stride=list(operand.strides),
        data_type=library.data_type(operand.array.dtype),
        is_pass_by_value=operand.is_on_host,
    )
