"""A step treats all the parameters in a few launches, with the CPU's results."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.nn import ClipGradByGlobalNorm, ClipGradByNorm
from oarlock.optimizer import Adam, Lamb, Momentum

# More sets than one table holds, a set of several blocks, and sets that end inside a vector.
SHAPES = [(), (0,), (3, 3001), *[(size,) for size in range(1, 60)]]


def parameters(place, dtypes=("float32",), shapes=SHAPES):
    """Each has a gradient. One is transposed, unlike its gradient, and one is not aligned."""
    rng, tensors = np.random.default_rng(0), []
    for position, shape in enumerate([*shapes, (6, 5), (41,)]):
        dtype = dtypes[position % len(dtypes)]
        x, grad = (paddle.to_tensor(rng.normal(size=shape), dtype, place) for _ in range(2))
        if shape == (6, 5):
            x = x.T.contiguous().T
        elif shape == (41,):
            x, grad = x[1:], grad[:-1]
        x.stop_gradient = False
        x.grad = grad
        tensors.append(x)
    return tensors


def values(tensors):
    return np.concatenate([x.cpu().astype("float64").numpy().ravel() for x in tensors])


@pytest.mark.parametrize(
    ("make", "options", "dtypes"),
    [
        (Momentum, {"weight_decay": 0.01}, ["float32", "float64"]),
        (Adam, {"multi_precision": True}, ["bfloat16", "float32"]),
        (Momentum, {}, ["float16"]),
        (Lamb, {}, ["float32"]),
    ],
)
def test_steps_agree_with_the_cpu(make, options, dtypes):
    results = []
    for place in ("cpu", "gpu"):
        tensors = parameters(place, dtypes, SHAPES[:5] if make is Lamb else SHAPES)
        # One of them is listed twice, and so takes two steps in turn.
        optimizer = make(0.1, parameters=[*tensors, tensors[2]], **options)
        optimizer.step()
        optimizer.step()
        results.append(values(tensors))
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-6)


def test_a_step_in_mixed_precision_takes_few_launches_and_no_wait(counting):
    tensors = parameters("gpu", ["bfloat16", "float32"])[:-2]
    optimizer = Adam(parameters=tensors, multi_precision=True)
    optimizer.step()
    with counting() as counts:
        optimizer.step()
    assert counts["launches"] <= 3
    assert counts["cupy_launches"] == counts["synchronizations"] == counts["uploads"] == 0


def test_clipping_by_the_global_norm_waits_once(counting):
    tensors = parameters("gpu", ["float32", "float16"])
    before = values(x.grad for x in tensors)
    with counting() as counts:
        ClipGradByGlobalNorm(2.0)([(x, x.grad) for x in tensors])
    assert counts["synchronizations"] <= 1
    assert counts["launches"] <= 5
    expected = before * 2 / np.linalg.norm(before)
    np.testing.assert_allclose(values(x.grad for x in tensors), expected, 1e-3, 1e-7)


def test_clipping_each_by_its_norm_waits_once(counting):
    results = []
    for place in ("cpu", "gpu"):
        tensors = parameters(place, ["float32", "float16"])
        tensors[40].need_clip = False
        with counting() as counts:
            pairs = ClipGradByNorm(4.0)([(x, x.grad) for x in tensors])
        assert counts["synchronizations"] <= 1
        results.append(values(grad for _, grad in pairs))
    assert not np.array_equal(results[0], values(x.grad for x in tensors))
    np.testing.assert_allclose(*results, 1e-3, 1e-7)


@pytest.mark.parametrize("stray", [None, np.inf, np.nan])
def test_the_scaler_unscales_and_checks_with_one_wait(stray, on_gpu, counting):
    tensors = parameters("gpu", ["float32", "float16"])
    if stray is not None:
        tensors[2].grad[2, 3000] = stray
    weights, gradients = values(tensors), values(x.grad for x in tensors)
    optimizer, scaler = Momentum(0.1, parameters=tensors), paddle.amp.GradScaler(True, 4.0)
    with counting() as counts:
        scaler.unscale_(optimizer)
    assert counts["synchronizations"] <= 1
    assert counts["launches"] <= 3
    np.testing.assert_allclose(values(x.grad for x in tensors), gradients / 4, atol=1e-7)
    scaler.step(optimizer)
    assert np.array_equal(values(tensors), weights) == (stray is not None)
