import sys

import pytest

# Leaves single free pages 4 GiB apart, where the system will put the next small mappings.
SCATTERED = """
import ctypes, mmap
import oarlock as paddle

x = paddle.zeros([300, 300])
x.tanh()
libc, size = ctypes.CDLL(None), ctypes.c_size_t
libc.mmap.restype = size


def reserve(length):
    return libc.mmap(None, size(length), 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, size(0))


base = reserve(20 * 2**32)
while base < reserve(mmap.PAGESIZE) < 2**63:
    pass
for i in range(1, 20):
    libc.munmap(size(base + i * 2**32), size(mmap.PAGESIZE))
print(x.exp().mean().item(), x.cos().mean().item())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="relies on where Linux puts mappings")
def test_kernels_load_among_huge_mappings(python):
    assert python("-c", SCATTERED).stdout.split() == ["1.0", "1.0"]
