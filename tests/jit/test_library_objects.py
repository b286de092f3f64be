"""Our own objects that are not layers also change between calls, and a trace must notice."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.distribution import (
    AffineTransform,
    Independent,
    Normal,
    TransformedDistribution,
    kl_divergence,
)
from tests.jit.support import Traces, assert_same

X = paddle.ones([3])


def follows(function, change):
    converted = paddle.jit.to_static(function, full_graph=True)
    first = converted(X)
    change()
    assert not paddle.allclose(function(X), first)
    assert_same([converted(X)], [function(X)])


@pytest.mark.parametrize(
    "use",
    [
        lambda prior, x: prior.log_prob(x),
        lambda prior, x: prior.variance * x,
        lambda prior, x: kl_divergence(Normal(x, x), prior),
        lambda prior, x: Independent(prior, 1).log_prob(x),
        lambda prior, x: TransformedDistribution(prior, [AffineTransform(x, x)]).log_prob(x),
    ],
)
def test_a_distribution_that_gets_another_parameter(use):
    prior = Normal(X * 0, X * 1)
    with Traces() as traces:
        follows(lambda x: use(prior, x), lambda: setattr(prior, "scale", X * 3))
    assert traces.count == 1


def test_a_schedule_that_steps():
    schedule = paddle.optimizer.lr.StepDecay(1.0, 1)
    follows(lambda x: x * schedule(), schedule.step)


def test_a_loss_scale_that_changes(monkeypatch):
    monkeypatch.setenv("OARLOCK_EMULATE_AMP", "1")
    scaler = paddle.amp.GradScaler()
    follows(lambda x: scaler.scale(x), lambda: scaler.set_init_loss_scaling(2.0))


def test_a_metric_that_takes_in_a_batch():
    metric = paddle.metric.Accuracy()
    follows(lambda x: x * metric.accumulate(), lambda: metric.update(np.ones((2, 1))))
