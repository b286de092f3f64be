"""Running an op on a sample, and deriving more samples from one."""

import numpy as np

import oarlock
from oarlock.backends.cpu.copies import LARGE
from oarlock.core.op import Fusion, Kind
from oarlock.core.tensor import wrap
from oarlock.foundation import random
from oarlock.foundation.dtypes import BFLOAT16, EXACT, FLOAT16, FLOAT32, FLOAT64, FLOATING, HALF

TOLERANCE = {FLOAT64: 1e-10, FLOAT32: 2e-5, FLOAT16: 4e-3, BFLOAT16: 3e-2}


def assert_close(actual, expected, tolerance, what=""):
    """Equal shapes, and errors that are small beside the largest expected value."""
    expected = np.asarray(expected)
    assert actual.shape == expected.shape, what
    if actual.dtype in EXACT:
        np.testing.assert_array_equal(actual, expected, err_msg=what)
        return
    wide = np.complex128 if np.iscomplexobj(actual) else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, err_msg=what)


def inputs_of(op, arguments):
    """The arrays or tensors among the arguments, in order."""
    found = []
    op.map_inputs(found.append, arguments)
    return found


def with_inputs(op, arguments, inputs):
    remaining = iter(inputs)
    return op.map_inputs(lambda _: next(remaining), arguments)


def input_names(op, arguments):
    """For each of `inputs_of`, the parameter that it belongs to."""
    return [
        name
        for (name, kind), argument in zip(op.parameters.items(), arguments, strict=True)
        if kind is not Kind.ATTRIBUTE and argument is not None
        for _ in (argument if kind is Kind.LIST else [argument])
    ]


def differentiable(op, sample, dtypes=FLOATING):
    """The positions, among `inputs_of`, that take a gradient."""
    with_rules = {name for rule in op.rules for name in rule.inputs}
    named = zip(input_names(op, sample), inputs_of(op, sample), strict=True)
    return [i for i, (name, x) in enumerate(named) if name in with_rules and x.dtype in dtypes]


def tensors_of(op, sample, needing_gradient=()):
    """Tensors over the sample's own arrays, so that their layout reaches the kernel."""
    tensors = [wrap(array) for array in inputs_of(op, sample)]
    for position in needing_gradient:
        tensors[position].stop_gradient = False
    return tensors


def call(op, sample, tensors=None, function=None):
    """The op's outputs, as a tuple. A random op always makes the same draws."""
    random.seed(0)
    tensors = tensors_of(op, sample) if tensors is None else tensors
    results = (function or op.forward)(*with_inputs(op, sample, tensors))
    return results if isinstance(results, tuple) else (results,)


def weights_like(x, seed=0):
    """Fixed random numbers that every floating dtype holds exactly."""
    steps = np.random.default_rng(seed).integers(8, 24, x.shape) * (-1) ** seed
    return np.asarray(steps / 16).astype(x.dtype)


def carriers(op, results):
    """The results that carry a gradient."""
    leading = results[: op.differentiable_outputs]
    return [x for x in leading if x is not None and not x.stop_gradient]


def results_and_gradients(op, sample, *, lay_out=lambda x: x, function=None, create_graph=False):
    """Each output's array, then each first gradient's; None where there is none."""
    positions = differentiable(op, sample)
    tensors = tensors_of(op, sample, positions)
    results = call(op, sample, tensors, function)
    gradients = []
    if outputs := carriers(op, results):
        seeds = [wrap(lay_out(weights_like(x._data, i))) for i, x in enumerate(outputs)]
        sources = [tensors[position] for position in positions]
        gradients = oarlock.grad(
            outputs, sources, seeds, create_graph=create_graph, allow_unused=True
        )
    return [[None if x is None else x._data for x in part] for part in (results, gradients)]


def narrowed(op, sample, dtype, single=()):
    """The sample with its float64 arrays in `dtype`."""
    named = zip(input_names(op, sample), inputs_of(op, sample), strict=True)
    arrays = [
        x.astype(FLOAT32 if name in single and dtype in HALF else dtype)
        if x.dtype == FLOAT64
        else x
        for name, x in named
    ]
    return with_inputs(op, sample, arrays)


def widened(op, sample):
    return op.map_inputs(lambda x: x.astype(FLOAT64) if x.dtype in FLOATING else x, sample)


def row_major(x):
    return x.copy(order="C")


def strided(x):
    """The same values, with gaps between them and running backwards."""
    spacious = np.zeros([2 * size for size in x.shape], x.dtype)
    view = spacious[(*[slice(None, None, -2)] * x.ndim, ...)]
    view[...] = x
    return view


def channels_last(x):
    """The same values with the second axis innermost, or the first if there are only two."""
    if x.ndim < 2:
        return x.copy()
    axis = 1 if x.ndim > 2 else 0
    return np.moveaxis(np.moveaxis(x, axis, -1).copy(), -1, axis)


def repeating(x):
    """The first slab, repeated with a stride of zero. Only floating values may change so."""
    return np.broadcast_to(x[:1].copy(), x.shape) if x.ndim and x.dtype in FLOATING else x


def is_plain_elementwise(op):
    return op.fusion is Fusion.ELEMENTWISE and set(op.parameters.values()) == {Kind.OPERAND}


def reshaped_samples(op, sample):
    """For an elementwise op: a 0-d sample, and one large enough for generated code."""
    if is_plain_elementwise(op) and all(x.size for x in sample):
        yield tuple(np.array(x.flat[0]) for x in sample)
        shape = (2, 3, LARGE // 30 + 1, 5)
        yield tuple(np.resize(x, shape) for x in np.broadcast_arrays(*sample))


def emptied(op, sample):
    """The sample with no batch: the first input's first axis, and all like it, have size 0."""
    arrays = inputs_of(op, sample)
    if not arrays or not arrays[0].ndim:
        return None
    batch = arrays[0].shape[:1]
    for candidate in (
        [x[:0] if x.shape[:1] == batch else x for x in arrays],
        [arrays[0][:0], *arrays[1:]],
    ):
        arguments = with_inputs(op, sample, candidate)
        try:
            op.infer(*arguments)
        except (ValueError, IndexError):
            continue
        return arguments
    return None
