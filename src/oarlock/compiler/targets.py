"""What the compiler does differently for each device."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from oarlock.backends.devices import Device
from oarlock.compiler.bundling import bundle_small_steps
from oarlock.compiler.epilogues import add_in_epilogues
from oarlock.compiler.forks import add_in_norm_gradients
from oarlock.compiler.fusion import fuse
from oarlock.compiler.inference_units import form_inference_units
from oarlock.compiler.joining import join_scripts
from oarlock.compiler.loops import GpuLoops
from oarlock.compiler.products import finish_products, gather_bias_grads
from oarlock.compiler.recomputing import delay_recomputation
from oarlock.core.graph import Graph

Pass: TypeAlias = Callable[[Graph], Graph]


class Target(NamedTuple):
    device: Device
    packs_weights: bool
    # Whether backward makes a unit's result again, which trades a sweep for memory.
    recomputes: bool
    # For backward graphs, then for all graphs, and last what a printed graph does not show.
    backward_passes: tuple[Pass, ...]
    fusing_passes: tuple[Pass, ...]
    launching_passes: tuple[Pass, ...]
    # Whether the launches are recorded, as CUDA graphs.
    replays: bool


TARGETS = {
    Device.CPU: Target(
        Device.CPU,
        packs_weights=True,
        recomputes=True,
        backward_passes=(add_in_epilogues, delay_recomputation),
        fusing_passes=(finish_products, gather_bias_grads, fuse),
        launching_passes=(join_scripts,),
        replays=False,
    ),
    Device.GPU: Target(
        Device.GPU,
        packs_weights=False,
        # Sweeps over memory are about half of a GPU's step, so one more would show.
        recomputes=False,
        backward_passes=(add_in_norm_gradients,),
        fusing_passes=(
            form_inference_units,
            functools.partial(fuse, loops=GpuLoops()),
            bundle_small_steps,
        ),
        launching_passes=(),
        replays=True,
    ),
}


def apply_passes(passes: tuple[Pass, ...], graph: Graph) -> Graph:
    for rewrite in passes:
        graph = rewrite(graph)
    return graph
