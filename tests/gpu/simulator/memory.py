"""The simulated GPU's memory: one range of host addresses, with a record of what is in use."""

import bisect
import ctypes
import mmap
import threading

import numpy as np

from tests.gpu.simulator.building import SimulatorError

UNIT = 512  # What CuPy's pool rounds every size up to.
SPAN = 1 << 38
POISON = 0xFF  # NaN in every floating type.
_NO_RESERVE = 0x4000

capacity = 4 << 30  # A test may lower it, to run out of memory.


def _reserve(size):
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)


_arena = _reserve(SPAN)
_bytes = np.frombuffer(_arena, np.uint8)
BASE = _bytes.ctypes.data
# For each unit: 0 if it is not allocated, or else 1 and the count of its bytes that are in use.
shadow = np.frombuffer(_reserve(SPAN // UNIT * 2), np.uint16)
ctypes.pythonapi.Py_IncRef(ctypes.py_object((_arena, shadow)))  # In use until the very exit.

_lock = threading.RLock()
_next = BASE + mmap.PAGESIZE
_starts = []
_blocks = {}  # The size, and whether it is pinned host memory, by address.


def used():
    return sum(size for size, is_pinned in list(_blocks.values()) if not is_pinned)


def allocate(size, is_pinned=False):
    """Addresses are never used twice, so that a stale pointer is caught."""
    global _next
    with _lock:
        address = _next
        _next += (size // mmap.PAGESIZE + 2) * mmap.PAGESIZE
        if _next > BASE + SPAN:
            raise SimulatorError("the simulator has run out of addresses")
        _starts.append(address)
        _blocks[address] = (size, is_pinned)
    mark(address, size, size)
    return address


def release(address):
    size, _ = _blocks.pop(address)
    shadow[_units(address, size)] = 0
    _arena.madvise(mmap.MADV_DONTNEED, address - BASE, size)


def _units(address, size):
    return slice((address - BASE) // UNIT, -((BASE - address - size) // UNIT))


def mark(address, size, in_use):
    """Of the `size` bytes at `address`, only the first `in_use` may be touched. All are new."""
    units = shadow[_units(address, size)]
    whole, rest = divmod(in_use, UNIT)
    units[:whole] = 1 + UNIT
    units[whole:] = 1
    units[whole : whole + 1] = 1 + rest
    ctypes.memset(address, POISON, in_use)


def kind(address):
    """Whether the address is in "device", "pinned" or "pageable" memory."""
    if not BASE <= address < BASE + SPAN:
        return "pageable"
    start = _starts[bisect.bisect(_starts, address) - 1]
    return "pinned" if _blocks.get(start, (0, False))[1] else "device"


def require_allocated(address, size):
    if not BASE <= address <= BASE + SPAN - size or not shadow[_units(address, size)].all():
        raise SimulatorError(f"{size} bytes at {address:#x} are not allocated GPU memory")


def view(address, shape, strides, dtype):
    """A NumPy array over GPU memory, with strides in bytes. It keeps nothing allocated."""
    if 0 in shape:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, _bytes, address - BASE, strides)


def on_host(array):
    """`view` of a CuPy array."""
    return view(array.data.ptr, array.shape, array.strides, array.dtype)
