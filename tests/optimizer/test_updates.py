"""Twenty steps of each optimizer against the textbook's formulas in float64."""

import weakref

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.optimizer import SGD, Adam, AdamW, Momentum
from oarlock.regularizer import L1Decay, L2Decay, WeightDecayRegularizer

STEPS = 20


def parameter(value, dtype="float64", **attributes):
    value = np.array(value, dtype)
    attr = paddle.ParamAttr(initializer=nn.initializer.Assign(value), **attributes)
    return paddle.create_parameter(value.shape, dtype, attr=attr)


def give_gradient(p, gradient):
    (p * paddle.to_tensor(np.array(gradient), dtype=p.dtype)).sum().backward()


def sgd(p, g, state, t):
    return p - 0.1 * g


def momentum(p, g, state, t, mu=0.9, nesterov=False, rescale=1, decay=0):
    g = rescale * g + decay * p
    v = state["v"] = mu * state.get("v", 0) + g
    return p - 0.1 * (g + mu * v if nesterov else v)


def adam(p, g, state, t, beta1=0.9, beta2=0.999, epsilon=1e-8, amsgrad=False, decoupled=0):
    m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * g
    v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * g**2
    if amsgrad:
        v = state["top"] = np.maximum(state.get("top", 0), v)
    direction = m / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t)) + epsilon)
    return p * (1 - 0.1 * decoupled) - 0.1 * direction


CASES = {
    "sgd": (SGD, {}, sgd),
    "sgd l2": (SGD, {"weight_decay": 0.2}, lambda p, g, *rest: sgd(p, g + 0.2 * p, *rest)),
    "momentum": (Momentum, {}, momentum),
    "nesterov": (
        Momentum,
        {"momentum": 0.7, "use_nesterov": True, "weight_decay": L2Decay(0.1), "rescale_grad": 0.5},
        lambda *a: momentum(*a, mu=0.7, nesterov=True, decay=0.1, rescale=0.5),
    ),
    "momentum rescaled": (
        Momentum,
        {"weight_decay": 0.1, "rescale_grad": 0.5},
        lambda *a: momentum(*a, decay=0.1, rescale=0.5),
    ),
    "adam": (Adam, {}, adam),
    "adam l2": (Adam, {"weight_decay": 0.2}, lambda p, g, *rest: adam(p, g + 0.2 * p, *rest)),
    "adam l1": (
        Adam,
        {"weight_decay": L1Decay(0.2)},
        lambda p, g, *rest: adam(p, g + 0.2 * np.sign(p), *rest),
    ),
    "amsgrad": (
        Adam,
        {"beta1": 0.5, "beta2": 0.6, "epsilon": 0.1, "amsgrad": True},
        lambda *a: adam(*a, beta1=0.5, beta2=0.6, epsilon=0.1, amsgrad=True),
    ),
    "adamw": (AdamW, {}, lambda *a: adam(*a, decoupled=0.01)),
    "adamw amsgrad": (
        AdamW,
        {"weight_decay": 0.3, "beta2": 0.6, "amsgrad": True},
        lambda *a: adam(*a, beta2=0.6, amsgrad=True, decoupled=0.3),
    ),
    "adamw exempt": (AdamW, {"apply_decay_param_fun": lambda name: False}, adam),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("shape", "dtype", "tolerance"),
    [((), "float32", 2e-5), ((3, 2), "float64", 1e-12), ((17, 19), "float32", 2e-5)],
)
def test_twenty_steps(case, shape, dtype, tolerance):
    optimizer_class, options, reference = CASES[case]
    rng = np.random.default_rng(0)
    expected, state = rng.standard_normal(shape), {}
    p = parameter(expected, dtype)
    optimizer = optimizer_class(0.1, parameters=[p], **options)
    for t in range(1, STEPS + 1):
        gradient = rng.standard_normal(shape)
        give_gradient(p, gradient)
        optimizer.step()
        optimizer.clear_grad()
        expected = reference(expected, gradient, state, t)
    np.testing.assert_allclose(p.numpy(), expected, atol=tolerance, rtol=tolerance)


def after_one_step(optimizer, *parameters, gradient=1.0):
    for p in parameters:
        give_gradient(p, gradient)
    optimizer.step()
    return [p.item() for p in parameters]


def test_a_parameters_own_rate_and_regularizer_win():
    ps = [
        parameter(2.0),
        parameter(2.0, learning_rate=0.5),
        parameter(-2.0, regularizer=L1Decay(0.3)),
        parameter(2.0, regularizer=L2Decay(0)),
    ]
    assert after_one_step(SGD(0.1, ps, weight_decay=1), *ps) == pytest.approx(
        [1.7, 1.85, -2.07, 1.9]
    )
    assert ps[2].grad.item() == 1


def test_a_regularizer_of_ones_own():
    class Cubic(WeightDecayRegularizer):
        def __call__(self, param, grad, block):
            return param * param

    p = parameter(3.0)
    assert after_one_step(SGD(0.1, [p], weight_decay=Cubic()), p) == pytest.approx([2.0])


def test_a_group_scales_the_rate_and_replaces_param_attr():
    a, b = parameter(2.0), parameter(2.0, learning_rate=7.0, regularizer=L1Decay(5))
    groups = [{"params": a, "learning_rate": 0.5, "weight_decay": 0.0}, {"params": iter([b])}]
    assert after_one_step(SGD(0.1, groups, weight_decay=1.0), a, b) == pytest.approx([1.95, 1.7])


@pytest.mark.parametrize(("optimizer_class", "expected"), [(SGD, 1.7), (Momentum, 1.9)])
def test_a_groups_none_turns_decay_off_for_momentum_only(optimizer_class, expected):
    p = parameter(2.0)
    groups = [{"params": [p], "weight_decay": None}]
    optimizer = optimizer_class(0.1, parameters=groups, weight_decay=1.0)
    assert after_one_step(optimizer, p) == pytest.approx([expected])


def test_adamw_groups_and_lr_ratio():
    a, b = parameter(2.0), parameter(2.0)
    groups = [{"params": [a], "weight_decay": 0.5}, {"params": [b], "epsilon": 1.0}]
    optimizer = AdamW(0.1, parameters=groups, weight_decay=0, lr_ratio=lambda p: 2 if p is a else 1)
    assert after_one_step(optimizer, a, b) == pytest.approx([1.6, 1.95])


def test_only_parameters_with_a_gradient_move():
    used, unused, frozen = parameter(1.0), parameter(1.0), parameter(1.0)
    optimizer = SGD(0.1, [used, unused, frozen], weight_decay=1.0)
    give_gradient(frozen, 1.0)
    frozen.stop_gradient = True
    after_one_step(optimizer, used)
    assert [used.item(), unused.item(), frozen.item()] == pytest.approx([0.8, 1, 1])


@pytest.mark.parametrize(("set_to_zero", "expected"), [(True, 0.81), (False, 0.9)])
def test_a_zeroed_gradient_still_steps(set_to_zero, expected):
    p = parameter(1.0)
    optimizer = Momentum(0.1, parameters=[p])
    after_one_step(optimizer, p)
    optimizer.clear_grad(set_to_zero)
    optimizer.step()
    assert p.item() == pytest.approx(expected)
    assert (p.grad is not None) == set_to_zero


def test_clearing_frees_the_gradient():
    p = parameter([1.0, 2.0])
    optimizer = Adam(parameters=[p], grad_clip=nn.ClipGradByGlobalNorm(0.1))
    give_gradient(p, [1.0, 1.0])
    memory = weakref.ref(p.grad._data)
    optimizer.step()
    optimizer.clear_grad()
    assert memory() is None


def test_backward_after_a_step_sees_the_forwards_weights():
    w, x = parameter(3.0), paddle.to_tensor(2.0, dtype="float64", stop_gradient=False)
    optimizer = SGD(1.0, [w])
    y = w * x
    assert after_one_step(optimizer, w) == [2.0]
    y.backward()
    assert x.grad.item() == 3.0


def test_apply_gradients_refuses_bad_pairs_and_changes_nothing():
    a, b, stranger = (paddle.create_parameter([2], "float32") for _ in range(3))
    before, ones = a.tolist(), paddle.ones([2])
    for pair in [(stranger, ones), (a, ones), (b, ones[:1]), (b, ones.astype("float64"))]:
        with pytest.raises(ValueError, match="apply_gradients: needs"):
            SGD(0.5, [a, b]).apply_gradients([(a, ones), pair])
    assert a.tolist() == before


def test_minimize_steps_the_chosen_parameters():
    a, b = parameter(1.0), parameter(1.0)
    loss = a + b
    loss.backward()
    _, pairs = SGD(0.5, [a, b]).minimize(loss, parameters=[b])
    assert [a.item(), b.item()] == [1.0, 0.5]
    assert [(p.name, grad.item()) for p, grad in pairs] == [(b.name, 1.0)]


def test_the_rate_can_be_set_or_scheduled():
    p = parameter(1.0)
    optimizer = SGD(0.5, [p])
    optimizer.set_lr(0.25)
    assert (optimizer.get_lr(), after_one_step(optimizer, p)) == (0.25, [0.75])
    schedule = paddle.optimizer.lr.ExponentialDecay(1.0, 0.5)
    optimizer.set_lr_scheduler(schedule)
    schedule.step()
    optimizer.step()
    assert (optimizer.get_lr(), p.item()) == (0.5, 0.25)
    with pytest.raises(RuntimeError, match="LRScheduler"):
        optimizer.set_lr(0.1)


@pytest.mark.parametrize(
    ("clip", "expected"),
    [
        (nn.ClipGradByValue(3.5), [[3, -3.5], [3.5]]),
        (nn.ClipGradByValue(5, min=0), [[3, 0], [5]]),
        (nn.ClipGradByNorm(10), [[3, -4], [10]]),
        (nn.ClipGradByGlobalNorm(6.5), [[1.5, -2], [6]]),
        (nn.ClipGradByGlobalNorm(14), [[3, -4], [12]]),
    ],
    ids=repr,
)
def test_clipping(clip, expected):
    ps = [parameter([0.0, 0.0]), parameter([0.0]), parameter([0.0], need_clip=False)]
    for p, gradient in zip(ps, [[3.0, -4.0], [12.0], [100.0]], strict=True):
        give_gradient(p, gradient)
    SGD(1.0, ps, grad_clip=clip).step()
    assert [(-p).tolist() for p in ps] == [*expected, [100]]


def test_the_global_norm_does_not_overflow_and_shows_in_grad():
    p = parameter([0.0, 0.0], "float32")
    give_gradient(p, [3e30, 4e30])
    SGD(1.0, [p], grad_clip=nn.ClipGradByGlobalNorm(1)).step()
    np.testing.assert_allclose([-p.numpy(), p.grad.numpy()], [[0.6, 0.8]] * 2, rtol=1e-6)


def test_clipping_comes_before_weight_decay():
    p = parameter(2.0)
    optimizer = SGD(0.1, [p], weight_decay=1.0, grad_clip=nn.ClipGradByValue(0.5))
    assert after_one_step(optimizer, p) == pytest.approx([1.75])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda p: SGD(0.1), AttributeError, "needs 'parameters'"),
        (lambda p: SGD(0.1, p), TypeError, "a list of Tensors"),
        (lambda p: SGD(0.1, [("name", p)]), TypeError, "Tensors as parameters, got tuple"),
        (lambda p: SGD([p]), TypeError, "a number or an LRScheduler"),
        (lambda p: SGD(0.1, [p], grad_clip=1.0), TypeError, "grad_clip"),
        (lambda p: SGD(0.1, [p], weight_decay="l2"), TypeError, "weight_decay"),
        (lambda p: SGD(0.1, [{"params": [p]}] * 2), ValueError, "one group only"),
        (lambda p: SGD(0.1, [{"weights": [p]}]), ValueError, "with 'params'"),
        (lambda p: Momentum(0.1, [p], [p]), TypeError, "a number for 'momentum'"),
        (lambda p: Adam(beta2=1.0, parameters=[p]), ValueError, r"beta2 in \[0, 1\)"),
        (lambda p: AdamW(parameters=[p], weight_decay=L2Decay(1)), TypeError, "weight_decay"),
        (lambda p: nn.ClipGradByValue(-1), ValueError, "min <= max"),
        (lambda p: nn.ClipGradByNorm(-1), ValueError, "not negative"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make(parameter(1.0))
