"""The machine's float32 multiply-add peak: independent chains, in registers, on every thread."""

import numpy as np

from oarlock.backends.cpu.runtime.kernel import Kernel
from oarlock.backends.cpu.runtime.target import host_target
from oarlock.backends.cpu.runtime.threads import thread_count

_CHAINS, _ROUNDS, _TASKS_PER_THREAD = 12, 2**19, 64


def flops(threads):
    return 2 * _CHAINS * host_target().lanes * _ROUNDS * _TASKS_PER_THREAD * threads


def to_numpy(array):
    return array


def fma_peak():
    results = np.zeros((_TASKS_PER_THREAD * thread_count(), host_target().lanes), np.float32)

    def step():
        _multiply_adds(len(results), results, 0.5, _ROUNDS)
        return [results]

    return step


@Kernel
def _multiply_adds(b, task, results, factor, rounds):
    factors = factor.splat(b.target.lanes)
    chains = [b.variable(factors + start) for start in range(_CHAINS)]
    with b.loop(0, rounds):
        for chain in chains:
            chain.value = b.multiply_add(chain.value, factors, factors)
    (results + task.number * b.target.lanes).store(sum(chain.value for chain in chains))
