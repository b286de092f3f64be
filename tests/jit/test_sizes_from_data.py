"""An integer tensor as a slice's bound or the end of a range, whatever it holds."""

import pytest

import oarlock as paddle


def cut(x, t):
    return [x[:t], x[t:], x[t::-1], x[1:t:2], x[: t + 1].sum() * paddle.arange(t, dtype="float32")]


@pytest.mark.parametrize(("shape", "dtype"), [([], "int64"), ([1], "int32")])
def test_one_trace_serves_every_value(shape, dtype):
    converted = paddle.jit.to_static(cut, full_graph=True)
    for value in (2, 0, 5, 9, -1, -9):
        results = []
        for function in (cut, converted):
            x = paddle.arange(5.0).requires_grad_()
            parts = function(x, paddle.full(shape, value, dtype))
            paddle.concat(parts).sum().backward()
            results.append([part.tolist() for part in [*parts, x.grad]])
        assert results[0] == results[1]
    assert converted.retrace_reasons == []


def test_a_bound_from_outside_is_read_on_every_call():
    bound = paddle.to_tensor(1)
    head = paddle.jit.to_static(lambda x: x[:bound] * 2, full_graph=True)
    assert head(paddle.ones([4])).tolist() == [2]
    bound.fill_(3)
    assert head(paddle.ones([4])).tolist() == [2, 2, 2]
