import itertools
import sys

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

from oarlock.backends.cpu.runtime.allocator import Allocator

SHAPE = (300, 301)


def test_a_buffer_is_reused_only_after_its_last_view_dies():
    allocator = Allocator()
    array = allocator.empty(SHAPE)
    address = array.ctypes.data
    assert address % 64 == 0
    holders = [array.T[3:][::2], memoryview(array[1]), np.from_dlpack(array)]
    del array
    while holders:
        assert allocator.empty(SHAPE).ctypes.data != address
        holders.pop()
    assert allocator.empty(SHAPE).ctypes.data == address


def test_live_buffers_never_overlap_and_regions_stay_bounded():
    allocator, rng, live = Allocator(), np.random.default_rng(0), {}
    for stamp in range(2000):
        slot = rng.integers(6)
        if slot in live:
            array, expected = live.pop(slot)
            assert array[0] == array[-1] == expected
        array = allocator.empty((int(2 ** rng.uniform(14, 23)),))
        array[0] = array[-1] = stamp
        live[slot] = array, stamp
        spans = sorted(byte_bounds(each) for each, _ in live.values())
        assert all(one[1] <= other[0] for one, other in itertools.pairwise(spans))
    assert allocator.reserved_bytes <= 4 * allocator.peak_bytes <= 4 * 8 * 2**25
    del array, live
    allocator.release()
    assert allocator.used_bytes == allocator.reserved_bytes == 0


def test_freed_neighbours_serve_a_larger_buffer():
    allocator = Allocator()
    arrays = [allocator.empty((2**16,)) for _ in range(4)]
    address = arrays[0].ctypes.data
    arrays[2] = arrays[0] = arrays[1] = None
    assert allocator.empty((3 * 2**16,)).ctypes.data == address


def test_a_request_that_cannot_be_met_loses_nothing():
    allocator = Allocator()
    array = allocator.empty(SHAPE)
    with pytest.raises(MemoryError, match="cannot allocate"):
        allocator.empty((2**56,))
    assert not np.shares_memory(array, allocator.empty(SHAPE))


def test_a_signal_handler_may_allocate_in_the_middle_of_an_allocation():
    def overlaps_when_interrupted_at(moment):
        pool, lines = Allocator(), itertools.count()
        held = [pool.empty((2**16,)) for _ in range(6)]
        del held[1], held[2]

        def interrupt(frame, event, argument):
            if frame.f_code.co_name == "_take" and next(lines) == moment:
                held.append(pool.empty((2**16,)))
            return interrupt

        earlier = sys.gettrace()
        sys.settrace(interrupt)
        try:
            held.append(pool.empty((2**16,)))
        finally:
            sys.settrace(earlier)
        return any(np.shares_memory(*pair) for pair in itertools.combinations(held, 2))

    assert not [moment for moment in range(16) if overlaps_when_interrupted_at(moment)]
