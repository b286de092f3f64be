"""Densities, moments, divergences and seeded draws, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

import oarlock
from oarlock import distribution as D

DRAWS = 20_000


def double(values, **options):
    return oarlock.to_tensor(values, "float64", **options)


def continuous_bernoulli(probs):
    rate = special.logit(1 - probs)
    return stats.truncexpon(rate, scale=1 / rate)


# The parameters, and SciPy's distribution for them.
FAMILIES = {
    "Normal": ((0.5, 2), stats.norm),
    "LogNormal": ((0.2, 0.4), lambda loc, scale: stats.lognorm(scale, scale=np.exp(loc))),
    "Uniform": ((-1, 2), lambda low, high: stats.uniform(low, high - low)),
    "Laplace": ((0.5, 2), stats.laplace),
    "Cauchy": ((0.5, 2), stats.cauchy),
    "Gumbel": ((0.5, 2), stats.gumbel_r),
    "StudentT": ((7, 0.5, 2), stats.t),
    "Exponential": ((3,), lambda rate: stats.expon(scale=1 / rate)),
    "Gamma": ((2.5, 3), lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
    "Chi2": ((5,), stats.chi2),
    "Beta": ((1.5, 2), stats.beta),
    "ContinuousBernoulli": ((0.2,), continuous_bernoulli),
    "Bernoulli": ((0.3,), stats.bernoulli),
    "Binomial": ((12, 0.3), stats.binom),
    "Poisson": ((4.5,), stats.poisson),
    "Geometric": ((0.3,), lambda probs: stats.geom(probs, -1)),
}
every_family = pytest.mark.parametrize("name", FAMILIES)


def build(name, parameters=None):
    parameters = parameters or FAMILIES[name][0]
    return getattr(D, name)(*map(double, parameters)), FAMILIES[name][1](*parameters)


def log_density(reference):
    return getattr(reference, "logpmf", None) or reference.logpdf


@every_family
def test_formulas(name):
    ours, reference = build(name)
    points = reference.ppf([0.01, 0.3, 0.8, 0.999])
    np.testing.assert_allclose(ours.log_prob(double(points)), log_density(reference)(points), 1e-9)
    assert ours.entropy().item() == pytest.approx(reference.entropy(), 1e-9)
    if name != "Cauchy":
        assert [ours.mean.item(), ours.variance.item()] == pytest.approx(reference.stats(), 1e-9)
    if hasattr(ours, "cdf"):
        points = [-3, *points, 50]
        np.testing.assert_allclose(ours.cdf(double(points)), reference.cdf(points), 1e-9)
    if hasattr(ours, "icdf"):
        np.testing.assert_allclose(ours.icdf(double([0.1, 0.7])), reference.ppf([0.1, 0.7]), 1e-9)


@every_family
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_draws(name, dtype):
    oarlock.seed(0)
    parameters, reference = FAMILIES[name]
    ours = getattr(D, name)(*[oarlock.to_tensor(x, dtype) for x in parameters])
    draws, reference = ours.sample([DRAWS]).numpy(), reference(*parameters)
    assert draws.dtype == dtype
    cuts = reference.ppf(np.linspace(0.02, 0.98, 13))
    np.testing.assert_allclose((draws[:, None] <= cuts).mean(0), reference.cdf(cuts), atol=0.013)


@every_family
def test_gradients_of_the_formulas(name):
    point = double(build(name)[1].ppf(0.6))

    def total(*parameters):
        p = getattr(D, name)(*parameters)
        return p.log_prob(point) + 2 * p.entropy() + (0 if name == "Cauchy" else 3 * p.variance)

    *fixed, last = parameters = FAMILIES[name][0]
    # A number of trials has no derivative.
    fixed, moved = (fixed, [last]) if name == "Binomial" else ([], parameters)
    sources = [double(x, stop_gradient=False) for x in moved]
    slopes = oarlock.grad(total(*fixed, *sources), sources)
    for slope, step in zip(slopes, np.eye(len(moved)) * 1e-6, strict=True):
        ahead, behind = (total(*fixed, *map(double, moved + s)).item() for s in (step, -step))
        assert slope.item() == pytest.approx((ahead - behind) / 2e-6, 1e-5, 1e-6)


@pytest.mark.parametrize("name", sorted(FAMILIES.keys() - {"Gumbel", "StudentT"}))
def test_divergences(name):
    (p, ours), (q, theirs) = build(name), build(name, [x * 1.25 for x in FAMILIES[name][0]])
    expected = ours.expect(lambda x: log_density(ours)(x) - log_density(theirs)(x), **ends(ours))
    assert D.kl_divergence(p, q).item() == pytest.approx(expected, 1e-4)


def ends(reference):
    """SciPy's integrals need ends at which the densities have not underflowed."""
    is_discrete = hasattr(reference, "pmf")
    if is_discrete or reference.dist.name == "cauchy":
        return {}
    return {"lb": reference.ppf(1e-10), "ub": reference.isf(1e-10)}


@pytest.mark.parametrize(
    "name",
    ["Normal", "LogNormal", "Uniform", "Laplace", "Gumbel", "Exponential", "Gamma", "Chi2"],
)
def test_reparameterized_draws_give_the_gradient_of_the_mean(name):
    oarlock.seed(0)
    sources = [double(x, stop_gradient=False) for x in FAMILIES[name][0]]
    estimate = oarlock.grad(getattr(D, name)(*sources).rsample([DRAWS]).mean(), sources)
    exact = oarlock.grad(getattr(D, name)(*sources).mean, sources, allow_unused=True)
    exact = [0 if slope is None else slope.item() for slope in exact]
    assert [slope.item() for slope in estimate] == pytest.approx(exact, 0.03, 0.03)


def test_a_gamma_draw_keeps_its_quantile():
    oarlock.seed(0)
    shapes = np.array([0.05, 0.5, 3, 200])
    concentration = double(shapes, stop_gradient=False)
    draws = D.Gamma(concentration, double(1)).rsample()
    draws.backward()
    quantiles = special.gammainc(shapes, draws.numpy())
    ahead, behind = (special.gammaincinv(shapes * (1 + s), quantiles) for s in (1e-6, -1e-6))
    np.testing.assert_allclose(concentration.grad, (ahead - behind) / (2e-6 * shapes), 1e-5)


@pytest.mark.parametrize("probs", [0.4992, 0.4989, 0.47])
def test_continuous_bernoulli_near_one_half(probs):
    ours, reference = D.ContinuousBernoulli(probs), continuous_bernoulli(probs)
    x = oarlock.to_tensor([0.3])
    found = [ours.mean, ours.variance, ours.prob(x), ours.cdf(x), ours.icdf(x)]
    expected = [*reference.stats(), reference.pdf(0.3), reference.cdf(0.3), reference.ppf(0.3)]
    assert [each.item() for each in found] == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize(
    ("distribution", "points", "expected"),
    [
        (lambda: D.Poisson(0.0), [-1, 0, 1], [0, 1, 0]),
        (lambda: D.Binomial(2, 1.0), [-1, 0, 2, 3], [0, 0, 1, 0]),
        (lambda: D.Geometric(1.0), [-1, 0, 1], [0, 1, 0]),
        (lambda: D.Exponential(2.0), [-1, 0], [0, 2]),
        (lambda: D.Gamma(1.0, 2.0), [0], [2]),
        (lambda: D.Beta(1.0, 1.0), [0, 1], [1, 1]),
    ],
)
def test_the_edges_of_the_support(distribution, points, expected):
    found = distribution().prob(oarlock.to_tensor(points, "float32"))
    np.testing.assert_allclose(found, expected, 1e-6)
    assert np.isfinite(distribution().entropy().item())


def test_large_counts_keep_their_digits():
    found = D.Poisson(1e6).log_prob(oarlock.to_tensor(1e6)).item()
    assert found == pytest.approx(stats.poisson(1e6).logpmf(1e6), 1e-6)
    assert D.kl_divergence(D.Binomial(2000, 0.01), D.Binomial(1999, 0.01)).item() == np.inf


def assert_moments(draws, mean, covariance):
    np.testing.assert_allclose(draws.mean(0), mean, atol=0.04 * np.sqrt(covariance.max()))
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.04 * covariance.max())


def test_draws_of_vectors():
    oarlock.seed(0)
    weights = np.array([[1, 2, 5], [3, 0.5, 0.5]])
    shares, covariance = weights[1] / 4, np.array([[2, 1, 0], [1, 3, -1], [0, -1, 1.0]])
    for ours, reference in [
        (D.Dirichlet(double(weights)), stats.dirichlet(weights[1])),
        (D.Multinomial(7, double(weights)), stats.multinomial(7, shares)),
    ]:
        assert_moments(ours.sample([DRAWS]).numpy()[:, 1], reference.mean(), reference.cov())
        assert ours.entropy()[1].item() == pytest.approx(reference.entropy())
    for options in (
        {"covariance_matrix": double([covariance] * 2)},
        {"precision_matrix": double(np.linalg.inv(covariance))},
    ):
        draws = D.MultivariateNormal(double(weights), **options).sample([DRAWS]).numpy()
        assert_moments(draws[:, 1], weights[1], covariance)
    positions = D.Categorical(double(weights)).sample([DRAWS]).numpy()[:, 1]
    assert np.bincount(positions) / DRAWS == pytest.approx(special.softmax(weights[1]), abs=0.01)


def test_tiny_concentrations_put_everything_in_one_share():
    oarlock.seed(0)
    draws = D.Dirichlet(oarlock.to_tensor([1e-5, 3e-5])).sample([DRAWS]).numpy()
    assert (draws[:, 1] > 0.99).mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("method", ["onion", "cvine"])
def test_every_lkj_correlation_has_the_same_beta_distribution(method):
    oarlock.seed(0)
    factors = D.LKJCholesky(4, oarlock.to_tensor([1.0, 3]), method).sample([DRAWS // 2]).numpy()
    assert not np.triu(factors, 1).any()
    squares = ((factors @ factors.mT) ** 2).mean(0)
    expected = [np.where(np.eye(4), 1, 1 / (2 * concentration + 3)) for concentration in (1, 3)]
    np.testing.assert_allclose(squares, expected, 0.05)


def test_normal_draws():
    oarlock.seed(0)
    p = D.Normal(oarlock.zeros([]), oarlock.ones([2]))
    assert_moments(p.rsample([DRAWS]).numpy(), [0, 0], np.eye(2))
    assert_moments(p.sample([DRAWS], seed=3).numpy(), [0, 0], np.eye(2))
    assert p.sample([2], seed=3).tolist() == p.sample([2], seed=3).tolist()
    draws = D.Normal(1 + 2j, 2.0).sample([DRAWS]).numpy()
    assert_moments(np.stack([draws.real, draws.imag], 1), [1, 2], 2 * np.eye(2))


def test_relaxed_bernoulli_draws_are_logits():
    oarlock.seed(0)
    logits = D.Bernoulli(0.3).rsample([DRAWS], temperature=0.5).numpy()
    assert stats.kstest(logits, stats.logistic(2 * special.logit(0.3), 2).cdf).statistic < 0.013
