"""Losses where Oarlock departs from Paddle, or Paddle's CPU build has no answer."""

import math

import numpy as np
import pytest
from scipy.special import log_softmax

import oarlock
import oarlock.nn.functional as F
from oarlock import nn, to_tensor


def variable(values):
    return to_tensor(values, stop_gradient=False)


def test_ctc_of_a_long_sequence_and_of_one_that_cannot_be_aligned():
    frames, logits = 2000, variable(np.zeros((2000, 3, 5), "float32"))
    labels, lengths = to_tensor([[1, 2], [1, 1], [0, 0]]), to_tensor([2, 2, 0])
    arguments = logits, labels, to_tensor([frames, 2, 3]), lengths
    # Four cuts make the blanks, 1s, blanks, 2s and blanks, with at least one of each label.
    long = frames * math.log(5) - math.log(math.comb(frames + 2, 4))
    expected = [long, math.inf, 3 * math.log(5)]
    np.testing.assert_allclose(F.ctc_loss(*arguments, reduction="none"), expected, 1e-6)
    mean = F.ctc_loss(*arguments, zero_infinity=True)
    assert float(mean) == pytest.approx((long / 2 + expected[2]) / 3)
    F.ctc_loss(*arguments).backward()
    assert logits.grad.isfinite().all() and not logits.grad[:, 1].any()


def test_padding_and_impossible_classes_never_reach_an_alignment_loss():
    one, labels = to_tensor([1]), to_tensor([[1]])
    frames = variable([[[0.0, 0.0, -math.inf]], [[math.nan] * 3]])
    lattice = variable([[[[-1.0, -2.0], [-3.0, math.nan]], [[math.nan] * 2] * 2]])
    ctc, rnnt = F.ctc_loss(frames, labels, one, one), F.rnnt_loss(lattice, labels, one, one, 0, 0.0)
    (ctc + rnnt).backward()
    assert [float(ctc), float(rnnt)] == pytest.approx([math.log(2), 5])
    assert frames.grad.tolist() == [[[0.5, -0.5, 0]], [[0, 0, 0]]]
    assert lattice.grad.tolist() == [[[[0, -1], [-1, 0]], [[0, 0], [0, 0]]]]


def test_ctc_refuses_bad_labels_and_a_second_derivative():
    logits, one = variable(np.zeros((2, 1, 3), "float32")), to_tensor([1])
    for label in (0, 3, -1):
        with pytest.raises(ValueError, match=rf"other than the blank, 0, got {label}"):
            F.ctc_loss(logits, to_tensor([[label]]), one, one)
    with pytest.raises(ValueError, match="input lengths from 0 to 2, got 3"):
        F.ctc_loss(logits, to_tensor([[1]]), one + 2, one)
    (slope,) = oarlock.grad(
        F.ctc_loss(logits, to_tensor([[1]]), one, one), logits, create_graph=True
    )
    with pytest.raises(RuntimeError, match="no second derivative"):
        slope.square().sum().backward()


@pytest.mark.parametrize("classes", [2, 3, 6, 9])
def test_a_trees_probabilities_add_up_to_one(classes):
    oarlock.seed(0)
    losses = nn.HSigmoidLoss(3, classes)(oarlock.ones([classes, 3]), oarlock.arange(classes))
    assert float((-losses).exp().sum()) == pytest.approx(1, 1e-5)


def test_a_custom_path_ends_at_its_first_negative_node():
    paths = to_tensor([[1, -1, 0]]), to_tensor([[1, 0, 0]])
    loss = F.hsigmoid_loss(
        to_tensor([[1.0]]), to_tensor([0]), 3, to_tensor([[5.0], [2.0]]), None, *paths
    )
    assert loss.item() == pytest.approx(math.log1p(math.exp(-2)))


def test_an_adaptive_softmax_is_a_distribution_and_trains_its_clusters():
    oarlock.seed(0)
    layer, x = nn.AdaptiveLogSoftmaxWithLoss(8, 7, [2, 4], div_value=2), oarlock.randn([7, 8])
    table = layer.log_prob(x).numpy()
    own, loss = layer(x, oarlock.arange(7))
    loss.backward()
    np.testing.assert_allclose(np.exp(table).sum(1), 1, 1e-5)
    np.testing.assert_allclose(own.numpy(), table.diagonal(), 1e-5)
    assert layer.predict(x).tolist() == table.argmax(1).tolist()
    assert len(layer.parameters()) == 5 and all(p.grad.any() for p in layer.parameters())


def test_an_angular_margin():
    cosines, rows, label = np.random.default_rng(0).uniform(-0.9, 0.9, (3, 4)), range(3), [2, 0, 2]
    scores = cosines.copy()
    scores[rows, label] = np.cos(1.2 * np.arccos(cosines[rows, label]) + 0.3) - 0.1
    expected = log_softmax(8 * scores, 1)
    arguments = to_tensor(cosines), to_tensor(label), 1.2, 0.3, 0.1, 8.0
    loss, softmax = F.margin_cross_entropy(*arguments, return_softmax=True, reduction=None)
    np.testing.assert_allclose(loss, -expected[rows, label][:, None])
    np.testing.assert_allclose(softmax, np.exp(expected))
    with pytest.raises(NotImplementedError, match="group of processes"):
        F.margin_cross_entropy(*arguments, group=object())


def test_a_sample_of_classes_has_the_labels_and_distinct_others():
    oarlock.seed(0)
    label = to_tensor([7, 2, 7])
    positions, sample = F.class_center_sample(label, 50, 6)
    assert sample[positions].tolist() == [7, 2, 7] and sample.tolist()[:2] == [2, 7]
    assert len(set(sample.tolist())) == 6
    assert sample.tolist() != F.class_center_sample(label, 50, 6)[1].tolist()


def test_gradients_that_paddle_loses():
    variance, logit = variable([2.0, 0.0]), variable([0.0])
    F.gaussian_nll_loss(
        oarlock.ones([2]), oarlock.zeros([2]), variance, False, 0.5, "sum"
    ).backward()
    assert variance.grad.tolist() == [0.125, -1]
    F.binary_cross_entropy_with_logits(logit, oarlock.ones([1])).backward()
    assert logit.grad.tolist() == [-0.5]
    x = variable([1.0, 2.0])
    F.pairwise_distance(x, x.detach(), epsilon=0).backward()
    assert x.grad.tolist() == [0, 0]


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_a_focal_loss_stays_finite_at_saturation(gamma):
    logits = variable([-200.0, 200.0, -200.0, 200.0])
    loss = F.sigmoid_focal_loss(logits, to_tensor([0.0, 1.0, 1.0, 0.0]), gamma=gamma)
    loss.backward()
    assert float(loss) == 200 and logits.grad.tolist() == [0, 0, -0.25, 0.75]


def test_a_triplet_layer_uses_its_distance_in_a_graph_too():
    loss = nn.TripletMarginWithDistanceLoss(nn.PairwiseDistance(1, 0.0), margin=0.0)
    converted = oarlock.jit.to_static(lambda *xs: loss(*xs), full_graph=True)
    points = to_tensor([[0.0, 0.0]]), to_tensor([[3.0, 4.0]]), to_tensor([[0.0, 1.0]])
    assert float(loss(*points)) == float(converted(*points)) == 6
    loss.distance_function.p = 2
    assert float(converted(*points)) == 4
