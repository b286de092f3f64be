"""Comparing a converted function with itself, run eagerly."""

import copy

import numpy as np

import oarlock as paddle
from oarlock.jit import placing, static_function
from oarlock.jit.templates import map_leaves


def tensor(data, dtype="float64", grad=True):
    return paddle.to_tensor(
        np.array(data, dtype), stop_gradient=not grad or dtype in ("int64", "bool")
    )


def from_source(text, path):
    """The globals of a module with this source."""
    path.write_text(text)
    namespace = {"__name__": __name__}
    exec(compile(text, str(path), "exec"), namespace)
    return namespace


def leaves(value):
    found = []
    map_leaves(found.append, value)
    return found


def outcome(function, arguments):
    """Results, their flags, gradients, and what became of the arguments and the layer's state."""
    arguments = copy.deepcopy(arguments)
    sources = [x for x in leaves(arguments) if isinstance(x, paddle.Tensor)]
    # Clones are not leaves, so the function may write to them.
    arguments = map_leaves(lambda x: x.clone() if isinstance(x, paddle.Tensor) else x, arguments)
    layer = function if isinstance(function, paddle.nn.Layer) else paddle.nn.Layer()
    layer.clear_gradients(False)
    paddle.seed(7)
    results = leaves([function(*arguments), arguments])
    losses = [
        x.sin().sum() for x in results if isinstance(x, paddle.Tensor) and not x.stop_gradient
    ]
    if losses:
        sum(losses).backward()
    state = [*layer.parameters(), *layer.buffers()]
    grads = [0 * x if x.grad is None else x.grad for x in (*sources, *layer.parameters())]
    return [*results, *state, *grads, paddle.rand([1])]


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for position, (mine, theirs) in enumerate(zip(actual, expected, strict=True)):
        if isinstance(theirs, paddle.Tensor):
            assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape), position
            tolerance = 1e-9 if theirs.dtype == paddle.float64 else 2e-4
            np.testing.assert_allclose(
                mine.numpy(), theirs.numpy(), tolerance, tolerance, err_msg=str(position)
            )
        else:
            assert mine == theirs, position


class Traces:
    """Counts the times that any function's Python body is traced."""

    def __enter__(self):
        self.count = 0

        def counting(*args, **kwargs):
            self.count += 1
            return placing.record_on_its_device(*args, **kwargs)

        static_function.record_on_its_device = counting
        return self

    def __exit__(self, *exception):
        static_function.record_on_its_device = placing.record_on_its_device


def check(function, *calls, traces=1, input_spec=None):
    """Each call, made twice over, equals eager, and the function is traced only `traces` times."""
    converted = paddle.jit.to_static(copy.deepcopy(function), input_spec, full_graph=True)
    with Traces() as seen:
        for arguments in calls * 2:
            arguments = arguments if isinstance(arguments, tuple) else (arguments,)
            assert_same(outcome(converted, arguments), outcome(function, arguments))
    assert seen.count == traces
    return converted
