"""Users' own distributions and formulas, transforms over events, and constraints."""

import numpy as np
import pytest
from scipy import stats

import oarlock
from oarlock import distribution as D
from oarlock.distribution import constraint, variable


class Wait(D.ExponentialFamily):
    _mean_carrier_measure = 0

    def __init__(self, rate):
        self.rate = rate
        super().__init__(rate.shape)

    @property
    def _natural_parameters(self):
        return (-self.rate,)

    def _log_normalizer(self, x):
        return -(-x).log()


def test_an_exponential_family_gets_its_entropy_and_divergence_with_gradients():
    def results(family):
        rates = [oarlock.to_tensor(x, stop_gradient=False) for x in ([0.5, 2], [1.5, 3])]
        p, q = map(family, rates)
        total = p.entropy() + 2 * D.kl_divergence(p, q)
        return [x.numpy() for x in (total, *oarlock.grad(total, rates))]

    np.testing.assert_allclose(results(Wait), results(D.Exponential), 1e-5)


def test_the_nearest_registered_formula_wins():
    class Narrow(D.Normal):
        pass

    plain, narrow = D.Normal(0, 1), Narrow(0, 1)
    assert D.kl_divergence(narrow, narrow).item() == 0
    D.register_kl(Narrow, D.Normal)(lambda p, q: "first")
    D.register_kl(D.Normal, Narrow)(lambda p, q: "second")
    assert [D.kl_divergence(narrow, plain), D.kl_divergence(plain, narrow)] == ["first", "second"]
    with pytest.warns(RuntimeWarning, match=r"register_kl\(Narrow, Narrow\)"):
        assert D.kl_divergence(narrow, narrow) == "first"
    with pytest.raises(TypeError, match="subclasses of Distribution"):
        D.register_kl(int, Narrow)


def test_a_shared_scale_stretches_every_element_of_an_event():
    base = D.Independent(D.Normal(oarlock.zeros([3]), oarlock.ones([3])), 1)
    doubled = D.AffineTransform(oarlock.zeros([1]), oarlock.full([1], 2.0))(base)
    found = doubled.log_prob(oarlock.ones([3])).item()
    assert found == pytest.approx(3 * stats.norm(0, 2).logpdf(1), 1e-6)


def test_a_chain_inverts_shapes_in_reverse():
    chain = D.ChainTransform([D.ReshapeTransform((2, 3), (6,)), D.StickBreakingTransform()])
    assert (chain.forward_shape((5, 2, 3)), chain.inverse_shape((5, 7))) == ((5, 7), (5, 2, 3))


def test_a_transform_may_define_only_the_inverse_determinant():
    class Halve(D.Transform):
        def _forward(self, x):
            return x / 2

        def _inverse_log_det_jacobian(self, y):
            return oarlock.full_like(y, np.log(2))

    assert Halve().forward_log_det_jacobian(oarlock.ones([])).item() == pytest.approx(-np.log(2))
    with pytest.raises(NotImplementedError, match="Halve: inverse"):
        Halve().inverse(oarlock.ones([]))


def test_constraints():
    x = oarlock.to_tensor([[0.25, 0.75], [-1, 2], [np.nan, 0]])
    assert constraint.simplex(x).tolist() == [True, False, False]
    assert constraint.Range(0, 1).check(x).tolist() == [[True, True], [False] * 2, [False, True]]
    assert variable.Independent(variable.real, 1).constraint(x).tolist() == [True, True, False]
    both = variable.Stack([variable.real, variable.positive], 1)
    assert both.constraint(-x).tolist() == [[True, False], [True, False], [False, True]]


def test_a_converted_function_draws_afresh_at_any_batch_size():
    @oarlock.jit.to_static(input_spec=[oarlock.static.InputSpec([None, 2])], full_graph=True)
    def act(logits):
        policy = D.Categorical(logits)
        noise = D.TanhTransform()(D.Normal(logits, logits.exp())).rsample([3])
        return policy.sample([3]), policy.entropy(), noise

    for batch in (4, 7):
        logits = oarlock.zeros([batch, 2])
        (chosen, entropy, noise), again = act(logits), act(logits)[2]
        assert (chosen.shape, noise.shape) == ([3, batch], [3, batch, 2])
        assert noise.tolist() != again.tolist()
        np.testing.assert_allclose(entropy, [np.log(2)] * batch, 1e-6)
