"""Ops with more than one differentiable output, in the engine and in compiled code."""

from __future__ import annotations

import gc
import weakref

import numpy as np
import pytest

import oarlock
from oarlock import Tensor
from oarlock.core.declare import composite, primitive
from oarlock.core.op import TensorType
from oarlock.core.registry import OPS


def x_grad(grown_grad, product_grad, grown, y):
    total = 0 if grown_grad is None else grown_grad * grown
    return total if product_grad is None else total + product_grad * y


def y_grad(product_grad, x):
    return None if product_grad is None else product_grad * x


def plain(x, y):
    return x.exp(), x * y, x > 0


@pytest.fixture(params=[primitive, composite])
def pair(request):
    @request.param(
        infer=lambda x, y: [TensorType(x.shape, d) for d in (x.dtype, x.dtype, np.dtype(bool))],
        kernel=lambda x, y: (np.exp(x), x * y, x > 0),
        grads={"x": x_grad, "y": y_grad},
        outputs=("grown", "product", "positive"),
        differentiable_outputs=2,
    )
    def pair(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`exp(x)`, `x * y` and `x > 0`."""
        return plain(x, y)

    yield pair
    del OPS["pair"]


def inputs():
    return [oarlock.to_tensor(x, "float64", stop_gradient=False) for x in ([0.5, -1], [2, 3])]


def derivatives(function, used, create_graph):
    sources = inputs()
    results = function(*sources)
    loss = sum(results[position].sin().sum() for position in used)
    found = oarlock.grad(loss, sources, create_graph=create_graph, allow_unused=True)
    if create_graph:
        found = oarlock.grad(found[0].square().sum(), sources, allow_unused=True)
    return [np.zeros(2) if x is None else x.numpy() for x in found]


@pytest.mark.parametrize("used", [[0], [1], [0, 1]])
@pytest.mark.parametrize("create_graph", [False, True])
def test_derivatives_eagerly_and_compiled(pair, used, create_graph):
    def chained(op):
        return lambda x, y: op(op(x * 0.5, y)[1] * 0.5, y)

    expected = derivatives(chained(plain), used, create_graph)
    for function in (chained(pair), oarlock.jit.to_static(chained(pair), full_graph=True)):
        np.testing.assert_allclose(derivatives(function, used, create_graph), expected, 1e-12)


def test_later_outputs_carry_no_gradient_and_graphs_have_no_cycles(pair):
    results = pair(*inputs())
    assert [x.stop_gradient for x in results] == [False, False, True]
    node = weakref.ref(results[0]._edge.edges[0])
    gc.disable()
    try:
        del results
        assert node() is None
    finally:
        gc.enable()


def test_an_overwritten_output_is_noticed(pair):
    grown, product, _ = pair(*inputs())
    grown.add_(product)
    with pytest.raises(RuntimeError, match=r"pair: .* overwritten in place"):
        grown.sum().backward()


def test_anomaly_detection_watches_the_shared_node(pair):
    x, y = (oarlock.to_tensor([value], stop_gradient=False) for value in (1.0, 1e30))
    with oarlock.autograd.detect_anomaly():
        product = pair(x, y)[1]
    with pytest.raises(RuntimeError, match="the gradient of pair first made Inf"):
        product.backward(oarlock.to_tensor([1e30]))
