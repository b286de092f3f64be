"""One workload in one framework. Given a number of steps, it runs them and reports."""

import importlib
import json
import sys
import time

from benchmarks.worker import LARGEST_COMPARED_IN_FULL, comparable, reply_stream


def _sampled(array):
    if array.size <= LARGEST_COMPARED_IN_FULL:
        return array
    return array.ravel()[:: array.size // LARGEST_COMPARED_IN_FULL + 1]


def main(module_name, workload, arguments, warm_up):
    replies = reply_stream()
    module = importlib.import_module(f"benchmarks.gpu.{module_name}")
    step = getattr(module, workload)(**json.loads(arguments))

    def timed(count):
        """The queue is drained only at the ends, as in a training loop."""
        module.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            step()
        module.synchronize()
        return (time.perf_counter() - start) / count

    first_step = timed(1)
    for _ in range(int(warm_up) - 1):
        step()
    # After the warm-up, so that what is checked is what is timed.
    results = [comparable(_sampled(module.to_numpy(result))) for result in step()]
    module.forget_peak_memory()
    print(json.dumps([results, first_step]), file=replies)
    for count in sys.stdin:
        print(json.dumps([timed(int(count)), module.peak_memory()]), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
