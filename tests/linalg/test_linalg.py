"""What Paddle cannot vouch for: the gradients that it gets wrong, and awkward matrices."""

import numpy as np
import pytest
import scipy.linalg

import oarlock
from oarlock import linalg


def normal(*shape, dtype="float64"):
    real, imaginary = np.random.default_rng(shape).normal(size=(2, *shape))
    return oarlock.to_tensor(real + 1j * imaginary if "complex" in dtype else real, dtype)


def hermitian(x):
    return x + x.transpose([0, 2, 1]).conj()


def complement(x, basis):
    rest = basis(x)[..., x.shape[-1] :]
    return rest @ rest.transpose([0, 2, 1]).conj()


FUNCTIONS = {
    "cholesky_solve": lambda x: linalg.cholesky_solve(x[:, 2:], x[:, :3]),
    "unit triangle": lambda x: linalg.triangular_solve(x[:, :3], x[:, 2:], False, True, True),
    "lu_solve": lambda x: sum(linalg.lu_solve(x[:, 2:], *linalg.lu(x[:, :3]), t) for t in "NTC"),
    "eigh": lambda x: linalg.eigh(hermitian(x[:, :3]), "U")[1].abs(),
    "eigvalsh": lambda x: linalg.eigvalsh(hermitian(x[:, :3])),
    "eig": lambda x: linalg.eig(x[:, :3])[1].abs().sum(-1),
    "eigvals": lambda x: linalg.eigvals(x[:, :3]).abs().sum(-1),
    "pinv": lambda x: linalg.pinv(x),
    "hermitian pinv": lambda x: linalg.pinv(hermitian(x[:, :3]), hermitian=True),
    "complete qr": lambda x: complement(x, lambda x: linalg.qr(x, "complete")[0]),
    "complete svd": lambda x: complement(x, lambda x: linalg.svd(x, True)[0]),
    "r alone": lambda x: linalg.qr(x, "r"),
    "cov": lambda x: linalg.corrcoef(x[0]).triu(1),
}


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_match_finite_differences(name, dtype):
    def loss(x):
        result = FUNCTIONS[name](x)
        return (result * normal(*result.shape, dtype="complex128")).real().sum()

    x, way = normal(2, 5, 3, dtype=dtype), normal(30, dtype=dtype).reshape([2, 5, 3])
    expected = (loss(x + 1e-6 * way) - loss(x - 1e-6 * way)).item() / 2e-6
    x.stop_gradient = False
    loss(x).backward()
    assert np.vdot(x.grad.numpy(), way.numpy()).real == pytest.approx(expected, 1e-5)


def test_a_singular_matrix_has_the_gradient_of_its_determinant():
    x = oarlock.to_tensor([[[1.0, 2], [2, 4]], [[1, 2], [3, 4]]], stop_gradient=False)
    (slope,) = oarlock.grad(linalg.det(x), x)
    np.testing.assert_allclose(slope, [[[4, -2], [-2, 1]], [[4, -3], [-2, 1]]], 1e-6)
    (slope,) = oarlock.grad(linalg.slogdet(x)[1], x)
    np.testing.assert_allclose(slope, [np.full((2, 2), np.nan), [[-2, 1.5], [1, -0.5]]], 1e-6)


def test_norms_of_repeated_singular_values_have_finite_gradients():
    x = oarlock.eye(3)
    x.stop_gradient = False
    linalg.norm(x, "nuc").backward()
    np.testing.assert_allclose(x.grad, np.eye(3), atol=1e-6)


def test_the_default_norm_over_two_axes_is_frobenius():
    assert linalg.norm(oarlock.diag(oarlock.to_tensor([3.0, 4])), axis=[0, 1]).item() == 5


@pytest.mark.parametrize("name", ["svd", "svdvals", "eig", "eigh", "eigvalsh", "pinv"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_iterative_routines_refuse_what_is_not_finite(name, value):
    with pytest.raises(ValueError, match="needs finite elements"):
        getattr(linalg, name)(oarlock.to_tensor([[value, 1], [1, 1]]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.det(normal(3)), "det: needs a tensor with at least 2 dimensions"),
        (lambda: linalg.triangular_solve(normal(3, 3), normal(2, 2)), "as many right-hand rows"),
        (lambda: linalg.lu_unpack(normal(2, 2), oarlock.to_tensor([0, 9])), "pivots from 1 to 2"),
        (lambda: linalg.lstsq(normal(3, 2) * 0, normal(3, 1), driver="gels"), "full rank"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_matrix_exp_of_large_and_spoiled_matrices():
    x = normal(2, 4, 4).numpy() * 9
    x[1, 0, 0] = np.inf
    large, spoiled = linalg.matrix_exp(oarlock.to_tensor(x)).numpy()
    np.testing.assert_allclose(large, scipy.linalg.expm(x[0]))
    assert np.isnan(spoiled).all()


def test_a_saved_program_differentiates_decompositions_at_any_batch_size(tmp_path):
    def loss(x):
        u, s, vh = linalg.svd(x)
        q, r = linalg.qr(x)
        return (u @ vh * q * q).sum() + linalg.solve(r, s).square().sum()

    spec = oarlock.static.InputSpec([None, 4, 3], "float64")
    oarlock.jit.save(oarlock.jit.to_static(loss, input_spec=[spec]), str(tmp_path / "loss"))
    loaded = oarlock.jit.load(str(tmp_path / "loss"))
    for batch in (2, 3):
        x = normal(batch, 4, 3)
        x.stop_gradient = False
        np.testing.assert_allclose(*(oarlock.grad(f(x), x)[0].numpy() for f in (loaded, loss)))
