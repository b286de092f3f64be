"""Special functions."""

from math import inf, nan

from conformance.language import check, each, integers, normal, tensor, uniform

FLOATS = each("float32", "float64")
GAMMAS = each("lgamma", "gammaln", "digamma")
BESSELS = each("i0", "i0e", "i1", "i1e")

check(GAMMAS, uniform(2, 3, low=0.2, high=9, dtype=FLOATS))
check(
    GAMMAS,
    each(tensor([-0.5, -2.25]), uniform(low=1, high=2), normal(0, 2), integers(3, low=1, high=5)),
)
check.using(gradients=False)(GAMMAS, tensor([0.0, -1.0, inf, nan]))
check("polygamma", uniform(2, 3, low=0.2, high=9, dtype=FLOATS), each(0, 1, 3))
check("polygamma", tensor([-0.25, 1.0]), each(2, -1, 1.5))
check("multigammaln", uniform(2, 3, low=2, high=9, dtype=FLOATS), each(1, 2, 4, 0))
check(BESSELS, uniform(2, 3, low=-9, high=9, dtype=FLOATS))
check(BESSELS, each(tensor([0.01, 20.0]), normal(), normal(0, 2), integers(3, low=-3, high=5)))
check("erfinv", each(uniform(2, 3, low=-0.99, high=0.99, dtype=FLOATS), tensor([0.0]), normal(0)))
check.using(gradients=False)("erfinv", tensor([1.0, -1.0]))
check(
    each("gammainc", "gammaincc"),
    uniform(4, low=0.5, high=5, grad=False),
    uniform(4, low=0, high=5),
)
check("gammaincc", tensor([2.0, 3.0], grad=False), each(tensor([0.0, 9.0]), tensor([-1.0, 1.0])))
check("logit", uniform(2, 3, low=0, high=1, dtype=FLOATS), each(None, 0.0, 0.3))
check("logit", tensor([0.0, 0.5, 1.0, 2.0]), 0.1)
check.using(gradients=False)("logit", tensor([0.0, 1.0, 2.0, nan]))
check("logaddexp", normal(2, 3), each(normal(3), normal(), normal(2, 1, dtype="float64")))
check("logaddexp", tensor([1000.0, -1000.0, 1.0]), tensor([999.0, -1001.0, -50.0]))
check("logaddexp", integers(3, low=0, high=5), integers(3, low=0, high=5))
check("sinc", each(normal(2, 3, dtype=FLOATS), normal(), normal(0), tensor([0.5, 0.03])))
check.using(gradients=False)("sinc", tensor([0.0, 0.001]))
check("stanh", normal(2, 3), each(0.67, 2.0), 1.5)
check(
    each("lgamma_", "gammaln_", "digamma_", "i0_", "logit_", "sinc_", "Tensor.erfinv_"),
    uniform(3, low=0.1, high=0.9, grad=False),
)
check(each("polygamma_", "multigammaln_"), uniform(3, low=2, high=3, grad=False), 2)
check(
    each("gammainc_", "gammaincc_"),
    uniform(3, low=2, high=3, grad=False),
    uniform(3, low=2, high=3, grad=False),
)
