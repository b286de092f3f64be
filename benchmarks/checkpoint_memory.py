"""The peak memory of loading a checkpoint of 1 GiB, on Linux.

python -m benchmarks.checkpoint_memory
"""

import multiprocessing
import re
import tempfile
from pathlib import Path

import numpy as np

import oarlock

ELEMENTS = 2**28
FILES = {
    "one tensor": (1, {}),
    "1,024 tensors": (1024, {}),
    "one tensor, protocol 2": (1, {"protocol": 2}),
    "one tensor, safetensors": (1, {"safetensors": True}),
}


def status(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def write(path, count, options):
    parts = np.split(np.random.default_rng(0).random(ELEMENTS, "float32"), count)
    oarlock.save({str(i): oarlock.to_tensor(x) for i, x in enumerate(parts)}, path, **options)


def peak_of_loading(path):
    oarlock.load(path)
    return status("VmHWM")


def main():
    fresh_processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as directory, fresh_processes as pool:
        path = Path(directory, "checkpoint")
        for name, (count, options) in FILES.items():
            pool.apply(write, (path, count, options))
            peak, size = pool.apply(peak_of_loading, (path,)), path.stat().st_size
            print(f"{name:24} {size / 2**20:6,.0f} MiB, peak {peak / size:.2f} times that")


if __name__ == "__main__":
    main()
