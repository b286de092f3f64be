import numpy as np
import pytest

import oarlock as paddle
from oarlock import metric


def test_the_area_under_the_precision_recall_curve_is_the_average_precision():
    area, scores = metric.Auc("PR"), np.array([0.9, 0.7, 0.5, 0.3])
    area.update(np.stack([1 - scores, scores], 1), np.array([1, 0, 1, 0]))
    assert area.accumulate() == pytest.approx((1 + 2 / 3) / 2)


@pytest.mark.parametrize("score", [-0.5, np.nan])
def test_a_score_that_is_no_probability_changes_nothing(score):
    area = metric.Auc()
    with pytest.raises(ValueError, match=r"probabilities in \[0, 1\]"):
        area.update(np.array([[0, 0.9], [0, 0.1], [0, score]]), np.array([1, 0, 1]))
    assert area.accumulate() == 0


def test_labels_of_a_sequence_are_not_taken_for_one_hot():
    scores = paddle.randn([2, 3, 4])
    accuracy = metric.Accuracy()
    assert accuracy.update(accuracy.compute(scores, scores.argmax(-1))) == 1


def test_scores_and_labels_must_pair_up():
    with pytest.raises(ValueError, match="a label for each row"):
        metric.Accuracy().compute(paddle.ones([3, 4]), paddle.ones([1, 1], "int64"))
    with pytest.raises(ValueError, match="one probability for each label"):
        metric.Precision().update(np.ones((3, 2)), np.ones(3))
