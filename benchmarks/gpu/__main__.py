"""Times mixed-precision training on one GPU, checks that the results agree, and prints ratios."""

import argparse
import contextlib
import json
import sys
import time
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from benchmarks.arguments import interpreter, positive
from benchmarks.entries import COMPILED_TORCH, OARLOCK_PYTHON, STATIC, TORCH
from benchmarks.measuring import Timing, require_agreement
from benchmarks.networks import MODELS, RESNET_STAGES
from benchmarks.runners import Child

FUSED, UNFUSED = "Oarlock, ResNetUnit", "Oarlock, plain layers"
# How many times as long as the first of its workload each must take.
_TARGETS = {TORCH: 1.0, UNFUSED: 1.15}
# Of the logits, the loss and a gradient's norm; and of the block's result and its input's gradient.
_TRAINING_TOLERANCES = {"float16": (0.02, 0.002, 0.05), "bfloat16": (0.15, 0.02, 0.2)}
_BLOCK_TOLERANCES = {"float16": (0.005, 0.1), "bfloat16": (0.03, 0.3)}


class Worker(Child):
    def __init__(self, label, python, module, workload, warm_up, **arguments):
        command = [*python, "-m", "benchmarks.gpu.worker", module, workload, json.dumps(arguments)]
        super().__init__(label, [*command, str(warm_up)], {"BENCHMARK_LAYOUT": "NHWC"})
        self.times = []
        self.results = self.first_step = self.memory = None

    def wait_until_warm(self):
        self.results, self.first_step = self.reply()
        return self

    def take_turn(self, steps):
        seconds, self.memory = self.ask(steps)
        self.times.append(seconds)

    @property
    def timing(self):
        return Timing(self.times, self.first_step, self.memory)


class Workload(NamedTuple):
    title: str
    # Oarlock's comes first.
    workers: list
    tolerances: tuple


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add, count = parser.add_argument, {"type": positive, "metavar": "N"}
    add("--torch", type=interpreter, default=sys.executable, metavar="PYTHON")
    add("--peers", nargs="*", choices=["torch", "compile"], default=["torch", "compile"])
    add("--dtype", choices=_TRAINING_TOLERANCES, default="float16")
    add("--batch", default=128, **count)
    add("--size", default=224, **count, help="the images' side")
    add("--depth", default=50, type=int, choices=RESNET_STAGES)
    add("--warm-up", default=6, **count, help="steps, in which CUDA graphs are recorded")
    add("--rounds", default=7, **count)
    add("--steps", default=20, **count, help="in each turn")
    add("--compile-seconds", default=170, **count, help="after which torch.compile is left out")
    return parser


def _start(options, stack, console):
    """Each times kernels as it warms up, so only torch.compile, which is slow, overlaps another."""
    deadline, dtype = time.monotonic() + options.compile_seconds, options.dtype
    model = MODELS["resnet50"]._replace(batch=options.batch, size=options.size, depth=options.depth)

    def start(label, workload, **arguments):
        side = ([options.torch], "torch_steps")
        if label not in (TORCH, COMPILED_TORCH):
            side = (OARLOCK_PYTHON, "paddle_steps")
        return stack.enter_context(
            Worker(label, *side, workload, options.warm_up, dtype=dtype, **arguments)
        )

    compiled = None
    if "compile" in options.peers:
        compiled = start(COMPILED_TORCH, "training", model=model, is_compiled=True)
    labels = [STATIC, TORCH] if "torch" in options.peers else [STATIC]
    trainers = [start(label, "training", model=model).wait_until_warm() for label in labels]
    sizes = {"batch": options.batch, "side": -(-options.size // 4)}
    blocks = [
        start(label, "bottleneck", is_fused=label == FUSED, **sizes).wait_until_warm()
        for label in (FUSED, UNFUSED)
    ]
    if compiled and not compiled.replies_within(max(deadline - time.monotonic(), 0)):
        compiled.close()
        console.print(f"{COMPILED_TORCH} is left out: it took over {options.compile_seconds} s")
    elif compiled:
        try:
            trainers.append(compiled.wait_until_warm())
        except SystemExit as failure:
            console.print(f"{COMPILED_TORCH} is left out: {failure}")
    block = "Bottleneck, forward and backward, batch {batch}, {side}x{side}".format(**sizes)
    return [
        Workload(f"{model.title}, {dtype}", trainers, _TRAINING_TOLERANCES[dtype]),
        Workload(f"{block}, {dtype}", blocks, _BLOCK_TOLERANCES[dtype]),
    ]


def _report(workload, console):
    columns = "Framework", "ms", "Ratio (quartiles)", "First step, s", "Peak MB", "Target"
    table, own = Table(*columns, title=workload.title), workload.workers[0]
    for worker in workload.workers:
        timing, target = worker.timing, _TARGETS.get(worker.label)
        low, middle, high = timing.over(own.timing)
        table.add_row(
            worker.label,
            f"{timing.seconds * 1e3:.2f}",
            "" if worker is own else f"{middle:.2f} ({low:.2f} to {high:.2f})",
            f"{timing.first_step:.1f}",
            f"{timing.memory / 1e6:.0f}",
            f"{target:.2f}: {'met' if middle >= target else 'NOT met'}" if target else "",
        )
    console.print(table)


def main():
    options = _parser().parse_args()
    console = Console(markup=False, highlight=False, width=120)
    with contextlib.ExitStack() as stack:
        workloads = _start(options, stack, console)
        for workload in workloads:
            for worker in workload.workers * options.rounds:
                worker.take_turn(options.steps)
            _report(workload, console)
    console.print("A ratio is that row's time over the first row's, in the same round.")
    for title, (own, *others), tolerances in workloads:
        for other in others:
            require_agreement(title, own, other, tolerances)
    console.print("The results agree.")


if __name__ == "__main__":
    main()
