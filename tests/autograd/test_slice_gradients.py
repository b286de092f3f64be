"""The engine adds the gradients of slices in place, and must not write to anyone else's memory."""

import itertools

import numpy as np
import pytest

import oarlock

USES = {
    "whole": lambda x: x + 0,
    "overlapping": lambda x: x[1:],
    "backwards": lambda x: x[::-1, ::2],
    "element": lambda x: x[2, 1],
}


@pytest.mark.parametrize("names", list(itertools.permutations(USES)))
def test_gradients_meet_in_any_order(names):
    x = oarlock.zeros([3, 4])
    x.stop_gradient = False
    outputs = [USES[name](x) for name in names]
    seeds = [oarlock.full_like(out, 10**position) for position, out in enumerate(outputs)]
    (expected,) = oarlock.grad(outputs, x, seeds, create_graph=True)
    oarlock.autograd.backward(outputs, seeds)
    np.testing.assert_array_equal(x.grad, expected.detach())
    assert [seed.unique().tolist() for seed in seeds] == [[1], [10], [100], [1000]]


def test_a_selection_is_no_view_and_takes_writes():
    x = oarlock.arange(24.0).reshape([2, 3, 4])
    x.stop_gradient = False
    picked = x.index_select(oarlock.to_tensor([2, 0]), 1)
    picked.flatten()[:4] = 0
    assert picked[0, 0].tolist() == [0] * 4
    picked.sum().backward()
    assert x.grad[:, :, 0].tolist() == [[1, 0, 0], [1, 0, 1]]
    assert x.sum().item() == 276
