"""A step's updates run together, with the results of running them one by one."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.backends.cpu.native import updates
from oarlock.optimizer import SGD, Adam, Lamb, Momentum

SHAPES = [(), (0,), (17,), (3, 5), (301, 299), (1,), (40_000,)]


def parameters():
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in SHAPES]
    return [paddle.to_tensor(array, stop_gradient=False) for array in arrays]


def trained(make):
    tensors = parameters()
    # One of them is listed twice, and so takes two steps in turn.
    optimizer = make(0.1, parameters=[*tensors, tensors[4]])
    for _ in range(2):
        sum(x.sin().sum() for x in tensors).backward()
        optimizer.step()
        optimizer.clear_grad()
    return [x.numpy() for x in tensors]


@pytest.mark.parametrize("make", [SGD, Momentum, Adam, Lamb])
def test_results_are_those_of_separate_updates(make, monkeypatch):
    together = trained(make)
    monkeypatch.setattr(updates, "can_update", lambda arrays, updated: False)
    for actual, expected in zip(together, trained(make), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0 if actual.size > 1 else 1e-4)


def test_all_the_parameters_share_a_launch(monkeypatch):
    counts, update = [], updates.update
    monkeypatch.setattr(
        updates, "update", lambda *given: (counts.append(len(given[1])), update(*given))
    )
    tensors = [x for x in parameters() if x.size]
    sum(x.sin().sum() for x in tensors).backward()
    Adam(parameters=tensors).step()
    assert counts == [len(tensors)]
