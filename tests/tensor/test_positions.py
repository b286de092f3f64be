"""Sorting and scattering, where Paddle cannot be the oracle."""

import numpy as np
import pytest

import oarlock as paddle


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, -1e-45, 2, -2], "float32"),
        np.array([-(2**31), 2**31 - 1, 0, -1], "int32"),
        np.array([-(2**31) - 1, 2**31, 0, -1]),
        np.array([True, False]),
    ],
)
def test_long_sorts_are_stable_at_the_extremes(values, descending):
    x = np.random.default_rng(0).choice(values, 700)
    keys = [(value != value, 0 if value != value else value) for value in x.tolist()]
    expected = sorted(range(len(x)), key=keys.__getitem__, reverse=descending)
    assert paddle.to_tensor(x).argsort(descending=descending).tolist() == expected
    assert paddle.to_tensor(x).topk(99, largest=descending).indices.tolist() == expected[:99]


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_batched_search_places_infinities_and_nan(side):
    row = np.array([-np.inf, 1, 1, np.inf, np.nan], "float32")
    rows = paddle.to_tensor([row, row])
    expected = np.searchsorted(row, row, side).tolist()
    assert paddle.searchsorted(rows, rows, side=side).tolist() == [expected] * 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x: paddle.diag_embed(x, 1, 0, 2),
        lambda x: paddle.diagonal_scatter(x.T @ x, x[0, :2], 1),
        lambda x: x.gather(paddle.to_tensor(1), 1),
        lambda x: x.index_select(paddle.to_tensor([-1]), 1),
        lambda x: x[:, ::-1, None][:, [0, 0]],
        lambda x: x.as_strided([2, 2], [1, 1], 8),
        lambda x: x[0].scatter_reduce(0, paddle.to_tensor([0, 0]), x[1] - 4, "prod"),
        lambda x: x.unique(),
    ],
)
def test_gradients_that_paddle_gets_wrong(function):
    x = paddle.to_tensor([[1, 5, 2], [4, 3, 6]], "float64", stop_gradient=False)
    assert paddle.autograd.gradcheck(function, [x])


def test_masked_scatter_needs_enough_values_when_converted_too():
    converted = paddle.jit.to_static(lambda *xs: paddle.masked_scatter(*xs), full_graph=True)
    x, values = paddle.zeros([3]), paddle.to_tensor([7.0, 8])
    for function in (paddle.masked_scatter, converted):
        assert function(x, paddle.to_tensor([True, False, True]), values).tolist() == [7, 0, 8]
        with pytest.raises(ValueError, match="masked_scatter"):
            function(x, x == 0, values)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.tensor_split(3), x.vsplit([1, -1])),
        lambda x: (x.mode(0), x.kthvalue(2, 0), x.topk(2, 0)),
        lambda x: (paddle.diag_embed(x.T), paddle.block_diag([x, x[0]]), x.rot90()),
        lambda x: (x.narrow(0, -2, 2), paddle.crop(x, [-1, 1], [1, 1])),
        lambda x: x.new_ones((1,) + x.shape[:1] + [1]) * (x.shape[1:] == (2,)),
        lambda x: x.select_scatter(x[0] * 2, 0, -1),
        lambda x: x.index_add(x.argmax(0), 0, x[:2]),
        lambda x: x.repeat_interleave(x.argmax(1), 0),
        lambda x: (x.take(x.argsort(0) * 5, "wrap"), x.isin(x[1:]), x[:, 0].combinations()),
        lambda x: (x > 0.5).long().unique_consecutive(True, True, 0),
    ],
)
def test_conversion_with_an_open_batch(function):
    spec = [paddle.static.InputSpec([None, 2])]
    converted = paddle.jit.to_static(function, input_spec=spec, full_graph=True)
    for rows in (4, 7):
        x = paddle.to_tensor(np.random.default_rng(rows).random((rows, 2), "float32"))
        actual, expected = (paddle.utils.flatten(f(x)) for f in (converted, function))
        assert [y.tolist() for y in actual] == [y.tolist() for y in expected]


def test_typed_constructors_convert_arrays():
    assert paddle.FloatTensor(np.ones(2)).dtype == paddle.float32
    assert paddle.LongTensor(paddle.to_tensor([1.5])).tolist() == [1]
