"""`einsum` and `tensordot`."""

from conformance.language import check, each, integers, normal, tensor

check("einsum", each("i->", "i", "i->i", "i->ii", "...", "...->...", "I->i"), normal(3))
check("einsum", each("ij->ji", "ji", "ij->", "ij->j", "ii", "ii->i", "...j->..."), normal(3, 3))
check("einsum", each("iji->j", "iji->ij", "ijk->kij", "i...i", "k...->...k"), normal(3, 2, 3))
check("einsum", each("->", "...->..."), normal())
check("einsum", each("i,i", "i,j", "i,i->i", "i,j->ji", "i,j->", "i,j->j"), normal(3), normal(3))
check(
    "einsum",
    each("ij,jk", "ij,jk->ki", "ij,jk->ijk", "ij,jk->j", "ij,jk->", "ij , jk -> i", "iJ,jK->ik"),
    normal(2, each(3, 1)),
    normal(each(3, 1), 4),
)
check("einsum", "ij,jk", normal(2, 3, dtype="float64"), normal(3, 4, dtype="float64"))
check("einsum", "ij,jk", normal(2, 0), normal(0, 4))
check("einsum", "ij,jk", normal(0, 3), normal(3, 4))
check("einsum", ",ij->ij", normal(), normal(3, 4))
check("einsum", each("ii,ij->j", "ij,ji", "ij,ij->i", "ij,kj->ik"), normal(3, 3), normal(3, 3))
check(
    "einsum", each("bij,bjk->bik", "bij,bjk->kbi", "bij,bjk->ik"), normal(2, 3, 4), normal(2, 4, 2)
)
check("einsum", "...ij,...jk->...ik", normal(2, each(1, 3), 2, 4), normal(3, 4, 2))
check("einsum", each("i...,i...", "i...,j...->j...i"), normal(2, 3, 4), normal(2, 4))
check("einsum", each("bqc,bchw->bqhw", "bqc,bchw->bhwq"), normal(2, 3, 4), normal(2, 4, 2, 3))
check("einsum", "bnhd,bmhd->bhnm", normal(2, 3, 2, 4), normal(2, 5, 2, 4))
check("einsum", "bhwc,hkc->bhwk", normal(2, 3, 2, 4), normal(3, 5, 4))
check("einsum", each("ij,jk,kl", "ij,jk,kl->lj"), normal(5, 2), normal(2, 6), normal(6, 1))
check("einsum", "bn,anm,bm->ba", normal(2, 3), normal(4, 3, 5), normal(2, 5))
check("einsum", "ab,bc,cd,de,ef,fa", *[normal(3, 3)] * 6)
check("einsum", each("ij", "i,i", "ijk,jk", "ij,j1", "ij,jk->i->k"), normal(2, 3), normal(3, 4))
check("einsum", each("ij,ik", "ij,jk->l"), normal(2, 3), normal(3, 4))
check("einsum", "i")

check(
    "tensordot",
    normal(3, 2, 2),
    normal(2, 2, 3),
    each(0, 1, 2, -1, [], [1], [[1]], [[0, 2], [2, 0]], [[2, 1], [0]], [[-1], [0]], [0]),
)
check("tensordot", normal(3, each(1, 4)), normal(each(1, 4), 2), 1)
check("tensordot", normal(3, 0), normal(0, 2), 1)
check("tensordot", normal(), normal(2), 0)
check("Tensor.tensordot", normal(2, 3), normal(2, 3))
check.using(static=False)("tensordot", normal(2, 3), normal(3, 2), tensor([[0, 1], [1, 0]]))
check("einsum", "ij,jk", integers(2, 3, low=0, high=5), integers(3, 2, low=0, high=5))
