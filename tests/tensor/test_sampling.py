"""Random draws follow their distributions."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import oarlock as paddle

N = 4000


@pytest.fixture(autouse=True)
def seeded():
    paddle.seed(0)


def filled(value=0.0):
    return paddle.full([N], value)


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda: filled().exponential_(lambd=2.0), stats.expon(scale=0.5)),
        (lambda: filled().cauchy_(1, 3), stats.cauchy(1, 3)),
        (lambda: filled().geometric_(0.3), stats.expon(scale=-1 / np.log(0.7))),
        (lambda: filled().log_normal_(0.5, 0.4), stats.lognorm(0.4, scale=np.exp(0.5))),
        (lambda: paddle.log_normal(0.5, 0.4, [N]), stats.lognorm(0.4, scale=np.exp(0.5))),
        (lambda: paddle.standard_gamma(filled(0.6)), stats.gamma(0.6)),
        (lambda: paddle.normal(1 + 2j, 2.0, [N]).imag(), stats.norm(2, np.sqrt(2))),
        (lambda: paddle.uniform([N], "complex64", 1, 3).imag(), stats.uniform(1, 2)),
    ],
)
def test_continuous_draws(draw, law):
    assert stats.kstest(draw().numpy(), law.cdf).pvalue > 1e-3


def assert_frequencies(outcomes, chances):
    counts = Counter(outcomes)
    assert all(chances.get(outcome, 0) > 0 for outcome in counts)
    for outcome, chance in chances.items():
        assert counts[outcome] / N == pytest.approx(chance, abs=0.025)


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda: paddle.poisson(filled(2.5)), stats.poisson(2.5)),
        (lambda: paddle.binomial(paddle.to_tensor(6), filled(0.3)), stats.binom(6, 0.3)),
        (lambda: filled().bernoulli_(0.2), stats.bernoulli(0.2)),
        (lambda: filled().geometric_(0.4).floor(), stats.geom(0.4, loc=-1)),
        (lambda: filled().random_(4), stats.randint(0, 4)),
        (lambda: filled().long().random_(2, 5), stats.randint(2, 5)),
    ],
)
def test_discrete_draws(draw, law):
    assert_frequencies(draw().tolist(), dict(enumerate(law.pmf(range(40)))))


def test_multinomial_draws_in_proportion():
    chances = [0.1, 0, 0.6, 0.3, 0]
    weights = paddle.to_tensor(chances) * 7
    rows = weights.expand([N, 5])
    assert_frequencies(weights.multinomial(N, True).tolist(), dict(enumerate(chances)))
    assert_frequencies(rows.multinomial().ravel().tolist(), dict(enumerate(chances)))
    pairs = itertools.permutations(range(5), 2)
    successive = {(i, j): chances[i] * chances[j] / (1 - chances[i]) for i, j in pairs}
    assert_frequencies(map(tuple, rows.multinomial(2).tolist()), successive)


def test_top_p_sampling_draws_from_the_nucleus():
    x, ps = paddle.to_tensor([0.05, 0.5, 0.15, 0.3]).expand([N, 4]), filled(0.7)
    chances, positions, _, top = x.top_p_sampling(ps, k=2, return_top=True)
    assert_frequencies(positions.ravel().tolist(), {1: 0.5 / 0.8, 3: 0.3 / 0.8})
    assert chances.tolist() == x.take_along_axis(positions, 1).tolist()
    assert top[0].tolist() == [1, 3]
    assert x.top_p_sampling(ps, threshold=filled(0.9))[1].unique().tolist() == [1]
    assert x.top_p_sampling(ps, seed=0)[1].equal_all(x.top_p_sampling(ps, seed=0)[1])


@pytest.mark.parametrize(
    "draw",
    [paddle.poisson, paddle.standard_gamma, paddle.bernoulli, lambda p: paddle.binomial(p * 0, p)],
)
@pytest.mark.parametrize("parameter", [-1.0, np.nan, np.inf])
def test_impossible_parameters_are_refused(draw, parameter):
    with pytest.raises(ValueError, match="needs"):
        draw(paddle.to_tensor([parameter]))


def test_the_generator_repeats_from_a_seed_or_a_state():
    generator = paddle.Generator()
    seed = generator.seed()
    first, state, second = paddle.rand([3]).tolist(), generator.get_state(), generator.random()
    assert paddle.manual_seed(seed) is generator
    assert (generator.initial_seed(), paddle.rand([3]).tolist()) == (seed, first)
    paddle.rand([5])
    generator.set_state(state)
    assert generator.random() == second
