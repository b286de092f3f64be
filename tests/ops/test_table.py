"""What must hold for every op, checked on the samples in `samples/`."""

import inspect

import numpy as np
import pytest

import oarlock
from oarlock.core.interpreter import interpret
from oarlock.core.op import ComplexGrads, Effect, Fusion
from oarlock.core.registry import OPS
from oarlock.core.tensor import wrap
from oarlock.core.tracing import trace
from oarlock.foundation.dtypes import COMPLEX, COMPLEX128, FLOAT32, FLOAT64, FLOATING, HALF, INEXACT
from oarlock.foundation.scalar import Expr, expressions
from tests.ops import harness
from tests.ops.harness import TOLERANCE, assert_close, call, inputs_of, results_and_gradients
from tests.ops.samples import all_rows

ROWS = all_rows()


def for_rows(applies=lambda op, row: True):
    chosen = [pytest.param(OPS[r.op], r, id=r.op) for r in ROWS if applies(OPS[r.op], r)]
    return pytest.mark.parametrize(("op", "row"), chosen)


def samples_of(op, row):
    """The row's samples, and those that derive from its first by a change of shape."""
    return [*row.samples, *harness.reshaped_samples(op, row.samples[0])]


def assert_all_close(actual, expected, tolerance):
    """Compare two answers of `results_and_gradients`."""
    for what, mine, theirs in zip(("output", "gradient"), actual, expected, strict=True):
        for position, (x, y) in enumerate(zip(mine, theirs, strict=True)):
            assert (x is None) == (y is None), f"{what} {position}"
            if x is not None:
                assert_close(x, y, tolerance, f"{what} {position}")


def assert_types_are_inferred(op, sample, arrays):
    for array, inferred in zip(arrays, op.as_tuple(op.infer(*sample)), strict=True):
        assert (array is None) == (inferred is None)
        if array is not None:
            assert type(array) is np.ndarray
            assert (array.dtype, array.ndim) == (inferred.dtype, len(inferred.shape))
            for size, wanted in zip(array.shape, inferred.shape, strict=True):
                assert wanted in (None, size)


@pytest.mark.parametrize("name", sorted(OPS))
def test_every_op_has_samples(name):
    assert any(row.op == name and row.samples for row in ROWS), "add a row in tests/ops/samples"


@for_rows()
def test_values_and_types(op, row):
    assert row.reference is not None or Effect.RANDOM in op.effects
    for sample in samples_of(op, row):
        arrays = [None if x is None else x._data for x in call(op, sample)]
        assert_types_are_inferred(op, sample, arrays)
        if row.reference is None:
            continue
        expected = op.as_tuple(row.reference(*op.map_inputs(np.copy, sample)))
        for name, array, wanted in zip(op.outputs, arrays, expected, strict=True):
            if wanted is None:
                assert array is None, name
            elif wanted is not ...:
                assert_close(array, wanted, TOLERANCE.get(array.dtype, 1e-6) * row.slack, name)


@for_rows(lambda op, row: Effect.RANDOM in op.effects)
def test_random_ops_follow_the_seed(op, row):
    sample = max(row.samples, key=lambda sample: call(op, sample)[0].size)
    first, again = call(op, sample)[0], call(op, sample)[0]
    later = op.as_tuple(op.forward(*op.map_inputs(wrap, sample)))[0]
    assert first.tolist() == again.tolist() != later.tolist()


@for_rows()
def test_only_views_share_memory_and_inputs_stay_unchanged(op, row):
    for sample in samples_of(op, row):
        for dtype in {FLOAT64, FLOAT32} & {FLOAT64, *row.dtypes}:
            copy = harness.narrowed(op, op.map_inputs(np.copy, sample), dtype)
            arrays = inputs_of(op, copy)
            before = [array.tobytes() for array in arrays]
            results, _ = results_and_gradients(op, copy)
            assert [array.tobytes() for array in arrays] == before
            for result in results:
                if result is not None and result.size:
                    shares = any(np.shares_memory(result, array) for array in arrays)
                    assert shares == (op.fusion is Fusion.VIEW)
                    arrays.append(result)


@for_rows(lambda op, row: op.inputs)
@pytest.mark.parametrize("lay_out", [harness.strided, harness.channels_last, harness.repeating])
def test_layout_changes_nothing(op, row, lay_out):
    def dense(x):
        return harness.row_major(lay_out(x))

    for sample in samples_of(op, row):
        for dtype in {FLOAT64, FLOAT32} & {FLOAT64, *row.dtypes}:
            typed = harness.narrowed(op, sample, dtype)
            actual = results_and_gradients(op, op.map_inputs(lay_out, typed), lay_out=lay_out)
            expected = results_and_gradients(op, op.map_inputs(dense, typed), lay_out=dense)
            assert_all_close(actual, expected, TOLERANCE[dtype] * row.slack)


@for_rows(lambda op, row: any(harness.emptied(op, sample) for sample in row.samples))
def test_an_empty_batch(op, row):
    for sample in filter(None, (harness.emptied(op, sample) for sample in row.samples)):
        for dtype in {FLOAT64, FLOAT32} & {FLOAT64, *row.dtypes}:
            typed = harness.narrowed(op, sample, dtype)
            try:
                results, gradients = results_and_gradients(op, typed)
            except IndexError as error:
                assert "needs" in str(error)  # Indices that have nothing left to point at.
                continue
            assert_types_are_inferred(op, typed, results)
            shapes = [inputs_of(op, typed)[i].shape for i in harness.differentiable(op, typed)]
            for gradient, shape in zip(gradients, shapes, strict=False):
                assert gradient is None or gradient.shape == shape


def has_floating_inputs(op, sample):
    return any(x.dtype == FLOAT64 for x in inputs_of(op, sample))


@for_rows(lambda op, row: any(has_floating_inputs(op, sample) for sample in row.samples))
def test_narrow_dtypes_agree_with_float64(op, row):
    for sample in samples_of(op, row):
        if not has_floating_inputs(op, sample):
            continue
        for dtype in row.dtypes:
            typed = harness.narrowed(op, sample, dtype, row.single)
            actual = results_and_gradients(op, typed)
            expected = results_and_gradients(op, harness.widened(op, typed))
            assert_types_are_inferred(op, typed, actual[0])
            names_a_dtype = any(isinstance(argument, np.dtype) for argument in sample)
            if expected[0][0].dtype in FLOATING and not names_a_dtype:
                assert actual[0][0].dtype in (dtype, *[FLOAT32] * bool(row.single))
            if dtype in HALF:
                # Later outputs may be private notes, such as which elements were kept.
                count = op.differentiable_outputs
                actual[0], expected[0] = actual[0][:count], expected[0][:count]
            if Effect.RANDOM not in op.effects:
                assert_all_close(actual, expected, TOLERANCE[dtype] * row.slack)


def directional_derivative(op, sample, arrays, directions, used):
    """A scalar function of the `used` outputs, differentiated along each direction in turn.

    A direction maps input positions to arrays.
    """
    tensors = harness.tensors_of(
        op, harness.with_inputs(op, sample, arrays), {p for d in directions for p in d}
    )
    results, value = call(op, sample, tensors), 0
    for position in used:
        out = results[position].astype("float64")
        # The sine makes the incoming gradient vary, so that rules are differentiated in it too.
        value = value + (out.sin() * wrap(harness.weights_like(out._data, position))).sum()
    for order, direction in enumerate(directions, 1):
        if value.stop_gradient:
            return 0.0
        sources = [tensors[position] for position in direction]
        is_last = order == len(directions)
        gradients = oarlock.grad(value, sources, create_graph=not is_last, allow_unused=True)
        value = oarlock.zeros([], "float64")
        for gradient, step in zip(gradients, direction.values(), strict=True):
            if gradient is not None:
                value = value + (gradient * wrap(step)).sum()
    return value.item()


@for_rows(lambda op, row: op.rules and row.derivatives)
def test_gradients_match_finite_differences(op, row):
    generator, step = np.random.default_rng(0), 1e-6
    checked = 0
    for sample in row.samples:
        arrays, positions = inputs_of(op, sample), harness.differentiable(op, sample)
        results = call(op, sample)[: op.differentiable_outputs]
        outputs = [i for i, x in enumerate(results) if x is not None]
        if not positions or results[0]._data.dtype != FLOAT64:
            continue
        # Each input alone, which leaves the other rules unused; then all together, to each order.
        plans = [([[position]], outputs) for position in positions]
        plans += [([positions] * order, outputs) for order in range(1, row.derivatives + 1)]
        # Each output alone, which leaves the other gradients None.
        plans += [([positions], [output]) for output in outputs if len(outputs) > 1]
        for plan, used in plans:
            *earlier, last = directions = [
                {i: row.along(generator.normal(size=arrays[i].shape)) for i in moved}
                for moved in plan
            ]
            ahead, behind = (
                directional_derivative(
                    op,
                    sample,
                    [
                        np.asarray(x + by * last[i]) if i in last else x
                        for i, x in enumerate(arrays)
                    ],
                    earlier,
                    used,
                )
                for by in (step, -step)
            )
            tolerance = 1e-6 * row.slack
            noise = tolerance * max(1, abs(ahead))
            expected = pytest.approx((ahead - behind) / (2 * step), rel=tolerance, abs=noise)
            assert directional_derivative(op, sample, arrays, directions, used) == expected, plan
            checked += 1
    assert checked, "an op with gradient rules needs a float64 sample"


def accepts(op, sample):
    """Whether the op takes the sample's dtypes."""
    try:
        call(op, sample)
    except (TypeError, ValueError):
        return False
    return True


@for_rows(lambda op, row: op.rules and op.complex_grads is not ComplexGrads.REFUSED)
def test_complex_gradients_match_finite_differences(op, row):
    generator, step = np.random.default_rng(0), 1e-6

    def draw(x):
        real, imaginary = generator.normal(size=(2, *x.shape))
        return row.along(real + 1j * imaginary if x.dtype in COMPLEX else real)

    def loss(sample, arrays, positions):
        tensors = harness.tensors_of(op, harness.with_inputs(op, sample, arrays), positions)
        out = row.invariant(*call(op, sample, tensors))
        mixed = out * wrap(harness.weights_like(out._data) * (1 + 0.5j))
        return mixed.real().sin().sum(), [tensors[position] for position in positions]

    for given in row.samples:
        tensors = (*inputs_of(op, given), call(op, given)[0]._data)
        if not row.derivatives and not any(x.dtype in COMPLEX for x in tensors):
            continue
        moved = op.map_inputs(
            lambda x: row.along(x + 0.1j * draw(x)) if x.dtype == FLOAT64 else x, given
        )
        sample = moved if accepts(op, moved) else given
        arrays, positions = inputs_of(op, sample), harness.differentiable(op, sample, INEXACT)
        if not positions or call(op, sample)[0]._data.dtype not in (FLOAT64, COMPLEX128):
            continue
        gradients = oarlock.grad(*loss(sample, arrays, positions), allow_unused=True)
        for position, gradient in zip(positions, gradients, strict=True):
            x, way = arrays[position], draw(arrays[position])
            ahead, behind = (
                loss(sample, [*arrays[:position], near, *arrays[position + 1 :]], ())[0].item()
                for near in (np.asarray(x + step * way), np.asarray(x - step * way))
            )
            slope = 0 if gradient is None else np.vdot(gradient._data, way).real
            tolerance = 1e-6 * row.slack
            assert slope == pytest.approx((ahead - behind) / (2 * step), tolerance, tolerance)


@for_rows(lambda op, row: op.is_composite)
def test_composites_agree_with_their_body(op, row):
    count = op.differentiable_outputs
    for sample in row.samples:
        results, gradients = results_and_gradients(op, sample)
        for options in ({"function": op.declaration}, {"create_graph": True}):
            plain_results, plain_gradients = results_and_gradients(op, sample, **options)
            assert_all_close(
                (results[:count], gradients),
                (plain_results[:count], plain_gradients),
                TOLERANCE[FLOAT64] * row.slack,
            )


@for_rows()
@pytest.mark.parametrize("symbolic", [False, True])
def test_a_traced_graph_equals_eager(op, row, symbolic):
    for sample in row.samples:
        positions = harness.differentiable(op, sample)

        def program(*tensors, sample=sample, positions=positions):
            results = call(op, sample, tensors)
            gradients = []
            if outputs := harness.carriers(op, results):
                sources = [tensors[position] for position in positions]
                seeds = [x.cos() for x in outputs]
                gradients = oarlock.grad(outputs, sources, seeds, allow_unused=True)
            return [x for x in (*results, *gradients) if x is not None]

        tensors = harness.tensors_of(op, sample, positions)
        graph = trace(program, tensors, {(0, 0)} if symbolic else ())
        graph.verify()
        assert any(instruction.op is op for instruction in graph.instructions)
        expected = program(*tensors)
        oarlock.seed(0)
        for x, y in zip(interpret(graph, harness.tensors_of(op, sample)), expected, strict=True):
            assert x.dtype is y.dtype
            assert_close(x._data, y._data, TOLERANCE[FLOAT64])


@for_rows(lambda op, row: op.api is not None and op.api.function)
def test_functions_methods_and_twins_equal_the_op(op, row):
    for sample in row.samples:
        expected = results_and_gradients(op, sample)
        functions = [getattr(oarlock, op.name), getattr(oarlock.Tensor, op.name)]
        out = expected[0][0]
        if op.api.in_place and (out.shape, out.dtype) == (sample[0].shape, sample[0].dtype):

            def twin(x, *others):
                target = x.clone()
                assert getattr(target, f"{op.name}_")(*others) is target
                return target

            functions.append(twin)
        for function in functions:
            assert_all_close(results_and_gradients(op, sample, function=function), expected, 0)


@for_rows(lambda op, row: op.scalar is not None)
def test_scalar_rules_yield_expressions(op, row):
    rule = op.scalar
    arity = rule.nin if isinstance(rule, np.ufunc) else len(inspect.signature(rule).parameters)
    for expression in expressions(rule, arity):
        assert isinstance(expression, Expr)
        assert expression.function != "constant"
