"""Checks that training's memory stays flat over many steps, and over many image sizes."""

import argparse
import itertools
import math
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import oarlock as paddle
from benchmarks.arguments import positive
from oarlock import nn

_SMALLEST_SIDE, _SIDE = 24, 32
_READINGS = 10
# What the second half of a run may add. In the first, bounded caches are still filling.
_SLACK_BYTES = 2 * 2**20


class Segmenter(nn.Layer):
    """Small, but with a layer of each kind whose kernel plans by size."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2D(3, 16, 3, padding=1), nn.BatchNorm2D(16), nn.ReLU())
        self.coarse = nn.Sequential(
            nn.MaxPool2D(3, 2, 1),
            nn.Conv2D(16, 16, 3, padding=1, groups=16),
            nn.GroupNorm(4, 16),
            nn.GELU(),
            nn.Dropout(0.1),
        )
        self.head = nn.Sequential(nn.AdaptiveAvgPool2D(2), nn.Flatten(), nn.Linear(64, 10))

    def forward(self, x):
        x = self.stem(x)
        coarse = nn.functional.interpolate(self.coarse(x), x.shape[2:], mode="bilinear")
        return self.head(x + x * coarse.sigmoid())


def trainer(is_converted):
    """A function that takes one training step on images of a given height and width."""
    paddle.seed(0)
    model = Segmenter()
    optimizer = paddle.optimizer.Adam(1e-4, parameters=model.parameters())
    if is_converted:
        spec = paddle.static.InputSpec([None, 3, None, None])
        model = paddle.jit.to_static(model, input_spec=[spec], full_graph=True)

    def step(size):
        logits = model(paddle.randn([2, 3, *size]))
        nn.functional.cross_entropy(logits, paddle.randint(0, 10, [2])).backward()
        optimizer.step()
        optimizer.clear_grad()

    return step


def same_size(steps):
    return [(_SIDE, _SIDE)] * steps


def different_sizes(count):
    """The largest first, so that no later one needs more. Each twice, so that it may compile."""
    sides = range(_SMALLEST_SIDE + math.isqrt(count), _SMALLEST_SIDE - 1, -1)
    largest, *others = itertools.islice(itertools.product(sides, sides), count)
    order = np.random.default_rng(0).permutation(len(others))
    return [size for size in (largest, *(others[at] for at in order)) for _ in range(2)]


def resident_bytes():
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def readings(step, sizes, gauge=resident_bytes):
    """What `gauge` says after each tenth of the steps."""
    found = []
    for part in range(_READINGS):
        for size in sizes[len(sizes) * part // _READINGS : len(sizes) * (part + 1) // _READINGS]:
            step(size)
        found.append(gauge())
    return found


def late_growth(found):
    half = len(found) // 2
    return max(found[half:]) - max(found[:half])


def _run(is_converted, sizes):
    return readings(trainer(is_converted), sizes)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("--steps", type=positive, default=10_000, metavar="N")
    parser.add_argument("--sizes", type=positive, default=1000, metavar="N")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("needs Linux, to read a process's resident memory")
    runs = {
        f"{options.steps} steps": same_size(options.steps),
        f"{options.sizes} image sizes": different_sizes(options.sizes),
    }
    is_flat = True
    # A fresh process for each, so that none can grow into what another has freed.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for (title, sizes), form in itertools.product(runs.items(), ("eager", "to_static")):
            found = pool.submit(_run, form == "to_static", sizes).result()
            grows = late_growth(found) > _SLACK_BYTES
            is_flat &= not grows
            levels = " ".join(f"{each / 1e6:.1f}" for each in found)
            print(f"{title}, {form}: {'GROWS' if grows else 'flat'} ({levels} MB)", flush=True)
    sys.exit(0 if is_flat else 1)


if __name__ == "__main__":
    main()
