"""Reductions, running results, quantiles and histograms."""

from math import inf, nan

from conformance.language import booleans, check, each, integers, normal, tensor, uniform

values = check.using(gradients=False)
BOTH = each(False, True)
TIED = integers(3, 6, high=3, dtype="float32")
GAPS = tensor([[1.0, nan, 3.0, 2.0, 7.0], [4.0, 0.5, 6.0, 5.0, -1.0], [nan, 8.0, nan, 9.0, 2.5]])


def names(text):
    return each(*text.split())


REDUCTIONS = names("sum mean max min amax prod logsumexp nansum nanmean var std count_nonzero")
check(REDUCTIONS, normal(2, 3, 4), each(None, -1, [0, 2]), keepdim=BOTH)
check(REDUCTIONS, normal(2, 3, dtype="float64"), each([], 0, 2))
check(names("sum mean max min prod logsumexp nansum"), normal(), each(None, 0, -1))
check(names("sum mean prod nansum"), normal(0, 3), each(None, 0, 1))
check(names("sum mean max min prod nansum"), integers(2, 3, dtype=each("int32", "int64")), 1)
check(names("sum mean max"), normal(2, 3, dtype=each("float16", "bfloat16")))
check(
    names("sum any all count_nonzero"),
    each(booleans(2, 3), booleans(0, 2)),
    each(None, 0),
    keepdim=BOTH,
)
check(names("any all"), each(integers(2, 3), GAPS), 1)
check(names("max min amax amin"), TIED, each(None, 1))
check(names("sum prod nansum"), normal(2, 3), 0, dtype="float64")
check(names("nansum nanmean"), GAPS, each(None, 0, 1))
values(names("sum mean max min"), GAPS, 1)
check(names("var std"), normal(2, 3), 1, False)
check("var", normal(2, 4), 1, correction=each(0, 2))
check("logsumexp", tensor([[1000.0, 999.0], [-inf, 1.0]]), 1)
check(names("sum mean prod var logsumexp amax"), input=normal(2, 3), dim=1)
check("reduce_as", normal(2, 3, 4), each(normal(4), normal(3, 1), normal(2, 1, 4), normal(2, 3, 4)))
check("reduce_as", integers(2, 3, dtype="int32"), integers(3, dtype="int32"))

SCANS = names("cumsum logcumsumexp cummax cummin")
check(SCANS, each(normal(2, 5), normal(0, 2)), each(None, 0, -1))
check(SCANS, normal(), each(None, 0))
check(names("cumsum logcumsumexp"), normal(2, 3), 1, "float64")
check(names("cumsum cummax cumprod"), integers(2, 4, dtype=each("int32", "int64")), 1)
check(names("cummax cummin"), each(TIED, GAPS), 1, each("int32", "float32"))
check.using(tolerance=1e-4)("logcumsumexp", tensor([1000.0, -1000.0, 1001.0, 3.0]))
check("cumprod", each(normal(2, 5), tensor([[2.0, 0.0, 3.0, 0.0]]), normal(0, 2)), each(0, -1))
values(names("cumsum_ cumprod_"), normal(2, 3, grad=False), 1)
check(lambda x, axis: x.clone().cumsum_(axis), normal(2, 3), each(1, None))
values(lambda x: x.clone().cumprod_(), normal(2, 3, grad=False))
check("diff", each(normal(3, 4), integers(3, 4), booleans(3, 4)), each(1, 2, 0), each(0, -1))
check("diff", normal(2, 3), prepend=each(None, normal(2, 1)), append=each(None, normal(2, 2)))
INTEGRALS = names("trapezoid cumulative_trapezoid")
check(INTEGRALS, normal(3, 3), each(None, normal(3), normal(3, 3)), axis=each(0, -1))
check(INTEGRALS, normal(4), each(None, normal(4)), 0.5)
check(INTEGRALS, integers(4))
values("vander", each(normal(3), integers(3), normal(2, 2)), each(None, 0, 1, 5, -1), BOTH)

MODES = each("avg", "min")
check(names("median nanmedian"), normal(3, 4), each(None, 0, -1), BOTH, MODES)
check(names("median nanmedian"), each(GAPS, normal(5, dtype="float64")), each(None, -1), mode=MODES)
check(names("median nanmedian"), each(tensor([4, 1, 2, 9]), normal(), tensor([2.0, 1, 2, 2, 3])))
values(names("median nanmedian"), each(normal(0, 3), tensor([[nan], [nan]])), 0)
check("nanmedian", normal(2, 3, 2), each([0, 2], (1,), []), BOTH)
check("median", normal(2, 4), each(2, [0]), mode=each("avg", "max"))
check("median", normal(2, 4), dim=1)
INTERPOLATIONS = each("linear", "lower", "higher", "nearest", "midpoint")
check(
    "quantile", normal(3, 6), each(0.35, [0, 0.5, 1]), each(None, 1), interpolation=INTERPOLATIONS
)
check("quantile", normal(2, 3, 4, dtype="float64"), each([0.3], [0.2, 0.9]), each([0, 2], -2), BOTH)
check("quantile", normal(5), each(tensor(0.3, grad=False), tensor([0.1, 0.6], grad=False)))
check("quantile", normal(5), each(1.5, [], "half"))
check("quantile", normal(), 0.5)
values("quantile", GAPS, 0.4, each(None, 1))
check("nanquantile", GAPS, each(0.4, [0.1, 0.7]), each(None, 1), interpolation=INTERPOLATIONS)
values("nanquantile", tensor([nan, nan]), 0.5)

check("bincount", integers(9, dtype=each("int32", "int64")), minlength=each(0, 8))
check("bincount", integers(9), each(normal(9), normal(9, dtype="float64"), integers(9)))
check("bincount", each(integers(0), tensor([1, -1]), integers(2, 2), normal(2)), minlength=2)
DATA = each(normal(4, 9), integers(20, high=9), tensor([1.0, 1.0]), tensor([1.0, nan, 2.0]))
check("histogram", DATA, each(4, 1))
check("histogram", each(normal(30), integers(20)), 6, each(-1, 1), 3, density=BOTH)
check("histogram", normal(9), 3, weight=uniform(9), density=BOTH)
check("histogram", normal(9), each(3, 0), 2, each(1, 3))
values("histogram_bin_edges", each(normal(9), integers(5), tensor([1.0])), 4, 0, each(0, 2, -1))
values(
    "histogramdd", normal(2, 9, 2), each(3, [2, 4], [2]), each(None, [-1.0, 1.0, 0.0, 2.0]), BOTH
)
values("histogramdd", normal(9, 2), 2, weights=uniform(9, grad=False))
values("histogramdd", normal(9, 2), (tensor([-1.0, 0.0, 2.0]), tensor([-3.0, 0.5, 0.7, 1.0])))
