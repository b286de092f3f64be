"""Products of vectors and matrices, and distances."""

from math import inf, nan

from conformance.language import check, each, integers, normal, tensor

BOTH = each(False, True)

LEFT = each(normal(3), normal(3, 3), normal(2, 1, 3, 3))
check("matmul", LEFT, each(normal(3), normal(3, 3), normal(2, 3, 3)), BOTH, BOTH)
check("matmul", normal(2, each(0, 3)), normal(each(0, 3), 2))
check(each("matmul", "mm", "inner", "kron"), integers(2, 2), integers(2, 2))
check("matmul", normal(2, 2, dtype="float16"), normal(2, 2, dtype="float16"))
check("mm", normal(2, 3), normal(3, 4))
check("bmm", normal(2, 2, 3), each(normal(2, 3, 4), normal(3, 3, 4), normal(3, 4)))
check("mv", normal(2, 3), each(normal(3), normal(2)))
check("dot", each(normal(3), normal(2, 3)), each(normal(3), normal(2, 3)))
check(each("outer", "ger"), each(normal(3), normal(2, 2)), normal(2))
check("inner", each(normal(3), normal(2, 2, 3), normal()), each(normal(3), normal(4, 3), normal(1)))
check("inner", normal(2, 3), normal(2))
check("vecdot", normal(2, 3), each(normal(2, 3), normal(3)), each(0, -1))
check("kron", each(normal(2, 3), normal(2), normal(2, 1, 2)), each(normal(2, 2), normal(3)))
check("cross", normal(3, 2, 3), normal(3, 2, 3), each(9, None, -1, 1, 5))
check("cross", normal(2, 3), each(normal(2, 3), normal(1, 3)))
check("cross", normal(2, 2), normal(2, 2))
check("cross", integers(3), integers(3))
ADDENDS = each(normal(2, 4), normal(4), normal(2, 1), normal(3))
check("addmm", ADDENDS, normal(2, 3), normal(3, 4), each(1.0, 0.5), 2.0)
check("addmm", tensor([[nan]]), normal(1, 2), normal(2, 1), 0.0)
ADDENDS = each(normal(2, 2, 4), normal(1, 2, 1), normal(3, 2, 4))
check("baddbmm", ADDENDS, normal(2, 2, 3), normal(2, 3, 4), each(1.0, 0.5), 2.0)
check.using(gradients=False)("baddbmm", normal(2, 4), normal(2, 2, 3), normal(2, 3, 4))
check("addmm_", *[normal(2, 2, grad=False)] * 3)
check("baddbmm_", *[normal(2, 2, 2, grad=False)] * 3)
check(each("trace", "diagonal"), normal(3, 2, 4), each(0, 1, -1), 0, each(1, -1))
check(each("tril", "triu"), each(normal(2, 3, 4), integers(3, 2)), each(0, 1, -1))
check("diag", each(normal(3), normal(2, 3)), each(0, -1), 0)

ORDERS = each(2, 1, 3.5, 0, inf)
check("dist", normal(2, 3), each(normal(2, 3), normal(3)), each(ORDERS, -inf))
check("cdist", normal(2, 3, 4), each(normal(2, 5, 4), normal(2, 4)), ORDERS)
check(
    "cdist",
    normal(30, 4),
    normal(3, 4),
    2,
    each("use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist", "fast"),
)
check("cdist", normal(3, 4), each(normal(30, 4), normal(3, 2), normal(4), normal(0, 4)))
check("pdist", each(normal(4, 3), normal(3)), ORDERS)
check("renorm", normal(3, 2, 4), each(1.0, 2.0), each(0, -1, 3), 2.5)
check("renorm_", normal(3, 4, grad=False), 2.0, 0, 1.0)
