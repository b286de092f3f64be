"""One framework's side of the sweep. It answers `["prepare", ...]` and `["turn", ...]`."""

import importlib
import json
import statistics
import sys
import time

import numpy as np

from benchmarks.networks import normal
from benchmarks.sweep.cases import CASES
from benchmarks.worker import reply_stream


class Side:
    def __init__(self, framework, clock="perf_counter"):
        self._framework, self._clock = framework, getattr(time, clock)
        self._module = importlib.import_module("oarlock" if framework == "paddle" else framework)
        self._steps = {}

    def prepare(self, name, layout):
        """For each direction that the op has, a fingerprint of each of its results."""
        case, self._steps = CASES[name], {}
        inputs = [
            self._tensor(each.array(seed), each.is_image and layout == "conv", each.needs_grad)
            for seed, each in enumerate(case.inputs)
        ]
        function = getattr(case, self._framework)

        def forward():
            results = function(self._module, *inputs)
            return list(results) if isinstance(results, list | tuple) else [results]

        self._steps["forward"], results = forward, forward()
        sources = [x for x, each in zip(inputs, case.inputs, strict=True) if each.needs_grad]
        if sources and all(y.requires_grad for y in results):
            is_conv = layout == "conv"
            grads = [self._tensor(_grad(y), is_conv and y.ndim == 4, False) for y in results]
            self._steps["backward"] = lambda: self._backward(results, sources, grads)
        return {key: list(map(_fingerprint, step())) for key, step in self._steps.items()}

    def turn(self, direction, seconds):
        """The seconds that one call takes."""
        step, times, end = self._steps[direction], [], time.perf_counter() + seconds
        # The first call finds the caches cold and the threads asleep.
        while len(times) < 2 or time.perf_counter() < end:
            start = self._clock()
            step()
            times.append(self._clock() - start)
        return statistics.median(times[1:])

    def _backward(self, results, sources, grads):
        if self._framework == "paddle":
            return self._module.grad(results, sources, grads, retain_graph=True)
        # `paddle.grad` never returns memory that its caller holds, so PyTorch copies that too.
        held = {grad.untyped_storage().data_ptr() for grad in grads}
        found = self._module.autograd.grad(results, sources, grads, retain_graph=True)
        return [x.clone() if x.untyped_storage().data_ptr() in held else x for x in found]

    def _tensor(self, array, is_channels_last, needs_grad):
        m = self._module
        if self._framework == "torch":
            x = m.tensor(array)
            x = x.contiguous(memory_format=m.channels_last) if is_channels_last else x
            return x.requires_grad_(needs_grad)
        x = m.to_tensor(array)
        if is_channels_last:
            # A convolution that changes no value.
            channels = array.shape[1]
            identity = m.ones([channels, 1, 1, 1])
            x = m.nn.functional.conv2d(x.astype("float32"), identity, groups=channels)
            x = x > 0 if array.dtype == bool else x
        x.stop_gradient = not needs_grad
        return x


def _grad(y):
    return np.asarray(normal(99, *y.shape))


def _fingerprint(tensor):
    """The shape, the norm, and a weighted sum, which also depends on where each element is."""
    array = np.asarray(tensor.detach().numpy(), np.float64, order="C")
    weights = np.resize(normal(98, 4099), array.size)
    return list(array.shape), np.square(array).sum() ** 0.5, (array.ravel() * weights).sum()


def main(*arguments):
    replies, side = reply_stream(), Side(*arguments)
    for line in sys.stdin:
        method, *request = json.loads(line)
        print(json.dumps(getattr(side, method)(*request)), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
