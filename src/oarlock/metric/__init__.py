"""Measures of a classifier, gathered batch by batch."""

from oarlock.metric.base import Metric
from oarlock.metric.binary import Auc, Precision, Recall
from oarlock.metric.top_k import Accuracy, accuracy

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]
