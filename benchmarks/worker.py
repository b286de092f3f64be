"""One workload in one framework. Given a number of seconds, it runs so long and reports."""

import importlib
import json
import os
import resource
import statistics
import sys
import time

import numpy as np

LARGEST_COMPARED_IN_FULL = 2**17


def peak_memory():
    """The most bytes that the process has had resident."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # `ru_maxrss` would start from the parent's.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def _timed(step):
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def comparable(array):
    """Images and weights give only their norms, because the frameworks' layouts differ."""
    array = array.astype(np.float64)
    if array.ndim <= 2 and array.size <= LARGEST_COMPARED_IN_FULL:
        return array.ravel().tolist()
    return [np.linalg.norm(array.ravel())]


def reply_stream():
    """Frameworks print to standard output, so the replies get a descriptor of their own."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return replies


def main(module_name, workload, arguments="{}"):
    replies = reply_stream()
    module = importlib.import_module(f"benchmarks.{module_name}")
    imported = peak_memory()
    step = getattr(module, workload)(**json.loads(arguments))
    first_step = _timed(step)
    results = [comparable(module.to_numpy(result)) for result in step()]
    print(json.dumps([results, first_step]), file=replies)
    for seconds in sys.stdin:
        times = []
        while sum(times) < float(seconds):
            times.append(_timed(step))
        print(json.dumps([statistics.median(times), peak_memory() - imported]), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
