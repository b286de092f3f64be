"""What the CPU back end found on this machine."""

from __future__ import annotations

from oarlock.backends.cpu.runtime.target import host_target
from oarlock.backends.cpu.runtime.threads import thread_count, usable_cores
from oarlock.backends.shared import cache


def describe() -> dict[str, str]:
    """Labelled lines for `oarlock info`."""
    target = host_target()
    try:
        sizes = [entry.stat().st_size for entry in cache.directory().iterdir()]
    except OSError:
        sizes = []
    return {
        "CPU": f"{target.cpu} ({target.triple})",
        "Vector width": f"{32 * target.lanes} bits ({target.vector_unit})",
        "Threads": f"{thread_count()} ({usable_cores()} usable cores)",
        "Kernel cache": f"{cache.directory()} ({len(sizes)} kernels, {sum(sizes) // 1024} KiB)",
    }
