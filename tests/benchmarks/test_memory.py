"""Small versions of `python -m benchmarks.memory`, with gauges finer than resident memory."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest

from benchmarks import memory

FORMS = pytest.mark.parametrize("is_converted", [False, True], ids=["eager", "to_static"])


def python_objects():
    gc.collect()  # A full one also empties Python's free lists.
    return sys.getallocatedblocks()


@FORMS
def test_steps_leave_no_objects_behind(is_converted):
    step, counts = memory.trainer(is_converted), []
    for _ in range(3):
        for _ in range(60):
            step((8, 8))
        counts.append(python_objects())
    assert counts[2] - counts[1] < 30


@FORMS
def test_image_sizes_leave_no_images_behind(is_converted):
    step, sizes = memory.trainer(is_converted), memory.different_sizes(10)
    for size in sizes[:4]:
        step(size)
    tracemalloc.start()
    try:
        for size in sizes[4:]:
            step(size)
        gc.collect()
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        kept = sum(each.size for each in tracemalloc.take_snapshot().filter_traces([arrays]).traces)
    finally:
        tracemalloc.stop()
    smallest_feature_map = 2 * 16 * 24 * 24 * 4
    assert kept < 8 * smallest_feature_map / 2


def test_a_leak_shows_and_a_cache_that_fills_early_does_not():
    kept = []
    assert memory.late_growth(memory.readings(kept.append, range(100), lambda: len(kept))) == 50
    kept.clear()
    found = memory.readings(kept.append, range(100), lambda: min(len(kept), 40))
    assert memory.late_growth(found) == 0


def test_sizes_are_different_and_start_with_the_largest():
    sizes = memory.different_sizes(1000)
    assert len(set(sizes)) == 1000
    assert sizes[0] == tuple(map(max, zip(*sizes, strict=True)))
