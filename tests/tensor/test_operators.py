"""Operators with operands that are not tensors."""

import operator

import numpy as np
import pytest

import oarlock as paddle

STEMS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]
MIRRORS = {stem: f"r{stem}" for stem in STEMS} | {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@pytest.mark.parametrize("stem", MIRRORS)
def test_a_foreign_operand_gets_its_turn(stem):
    apply, x = getattr(operator, f"__{stem}__"), paddle.ones([2], "int32")
    foreign = type("Foreign", (), {f"__{MIRRORS[stem]}__": lambda self, other: other})()
    assert apply(x, foreign) is x
    for operands in (x, None), (None, x):
        with pytest.raises(TypeError, match="NoneType"):
            apply(*operands)


def test_functions_and_dtypes_still_raise():
    with pytest.raises(TypeError, match="multiply: needs a Tensor or a number, got str"):
        paddle.multiply(paddle.ones([2]), "2")
    with pytest.raises(TypeError, match="add: needs tensors of one dtype"):
        paddle.ones([2]) + paddle.ones([2], "int64")


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (lambda x: x * 65536, None),
        (lambda x: 1e-8 * x, None),
        (lambda x: x / 1e6, None),
        (lambda x: 1e5 / (x + 1), None),
        (lambda x: x - 65600, None),
        (lambda x: x.scale(65536.0), lambda x: x * 65536),
        (lambda x: x.clone().multiply_(1e5), lambda x: x * 1e5),
    ],
)
def test_float16_with_a_number_outside_its_range(function, reference):
    values = np.array([0, 2**-10, 0.5, 1024], np.float16)
    result = function(paddle.to_tensor(values))
    with np.errstate(over="ignore"):
        expected = (reference or function)(values.astype(np.float32)).astype(np.float16)
    np.testing.assert_array_equal(result.numpy(), expected, strict=True)


def test_float16_gradients_and_comparisons_with_such_a_number():
    x = paddle.to_tensor([0, 1], "float16", stop_gradient=False)
    (x * 2**17).backward(paddle.full([2], 2**-10, "float16"))
    assert x.grad.tolist() == [128, 128]
    assert (x < 1e-10).tolist() == [True, False]


def test_numbers_alone_under_a_float16_default():
    paddle.set_default_dtype("float16")
    try:
        assert (paddle.to_tensor([1]) * 1e-9).dtype == paddle.float16
        assert paddle.where(paddle.to_tensor([True]), 1.0, -1e9).tolist() == [1]
    finally:
        paddle.set_default_dtype("float32")


def test_bitwise_functions_still_take_a_name_by_position():
    x = paddle.to_tensor([6])
    assert paddle.bitwise_and(x, x - 3, "name").item() == 2 and x.bitwise_not("name").item() == -7
