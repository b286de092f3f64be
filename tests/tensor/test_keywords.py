"""PyTorch-style keywords."""

import inspect
import pickle

import pytest

import oarlock as paddle
from oarlock.tensor.keywords import ALIASES


def test_each_keyword_stands_for_a_parameter():
    for (keyword, parameter), names in ALIASES.items():
        for name in names.split():
            function = getattr(paddle, name, None) or getattr(paddle.Tensor, name)
            assert inspect.isfunction(function), name
            parameters = inspect.signature(function).parameters
            assert parameter in parameters, name
            assert keyword not in parameters, name


def test_keywords_reach_functions_their_other_names_methods_and_twins():
    x = paddle.to_tensor([[1.0, 2.0]])
    assert paddle.add(input=x, other=x).tolist() == [[2, 4]]
    assert paddle.cat(tensors=[x, x], dim=1).shape == [1, 4]
    assert x.sum(dim=1).tolist() == [3]
    assert x.squeeze_(dim=0).shape == [2]


def test_a_keyword_beside_its_parameter_is_refused():
    with pytest.raises(TypeError, match="one of 'axis' and 'dim'"):
        paddle.ones([2]).squeeze(axis=0, dim=0)


def test_a_function_with_keywords_still_pickles():
    assert pickle.loads(pickle.dumps(paddle.concat)) is paddle.concat
