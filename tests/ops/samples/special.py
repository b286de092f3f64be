import functools
import math
import statistics

import numpy as np
from scipy import integrate, special

from tests.ops.samples import Row, between, positive, real


def integral(function, low, high):
    return integrate.quad(function, low, high, epsabs=1e-13, epsrel=1e-13)[0]


def each_element(function):
    """Integrals are slow, and the large samples repeat a few values."""
    return np.vectorize(functools.cache(function))


def polygamma(x, order):
    if order:
        moment = integral(lambda t: t**order * math.exp(-x * t) / -math.expm1(-t), 0, 200)
        return (-1) ** (order + 1) * moment
    return integral(lambda t: math.exp(-t) / t + math.exp(-x * t) / math.expm1(-t), 0, 200)


def bessel(x, order, scaled):
    terms = (
        (x / 2) ** (2 * k + order) / math.factorial(k) / math.factorial(k + order)
        for k in range(20)
    )
    return sum(terms) * (math.exp(-abs(x)) if scaled else 1)


def lower_gamma(x, y):
    return sum(y ** (x + k) / math.gamma(x + k + 1) for k in range(40)) * math.exp(-y)


def erfinv(x):
    return statistics.NormalDist().inv_cdf((x + 1) / 2) / math.sqrt(2)


def lower_gamma_slope(x, y):
    weights = [math.log(y) - special.psi(x + k + 1) for k in range(40)]
    terms = (w * y ** (x + k) / math.gamma(x + k + 1) for k, w in enumerate(weights))
    return sum(terms) * math.exp(-y)


GAMMA = (positive(2, 3), positive(3))

ROWS = [
    Row("lgamma", np.vectorize(math.lgamma), (positive(2, 3),), (between(-0.8, -0.2, 3),)),
    Row("polygamma", np.vectorize(polygamma), (positive(2, 3), 0), (positive(3), 2)),
    Row("erfinv", each_element(erfinv), (between(-0.8, 0.8, 2, 3),)),
    Row(
        "bessel",
        np.vectorize(bessel),
        *((real(2, 3), order, scaled) for order, scaled in ((0, False), (1, True), (2, False))),
    ),
    Row("log_odds", lambda x: 2 * np.arctanh(2 * x - 1), (between(0.2, 0.8, 2, 3),)),
    Row("logaddexp", np.logaddexp, (real(2, 3), real(3)), (np.ones(2), np.ones(2))),
    Row("gammainc", each_element(lower_gamma), GAMMA, derivatives=1),
    Row("gammainc_slope", np.vectorize(lower_gamma_slope), GAMMA),
    Row("gammaincc", each_element(lambda x, y: 1 - lower_gamma(x, y)), GAMMA, derivatives=1),
]
