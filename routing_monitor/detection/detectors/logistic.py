"""Logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass

from routing_monitor.base.arrays import Array
from routing_monitor.detection.detector import Sample, Scaler, exact_product, labelled
from routing_monitor.detection.training import budgeted


@dataclass(frozen=True, eq=False)
class Logistic:
    scaler: Scaler
    weights: Array
    bias: Array

    def score(self, sample: Sample) -> Array:
        return exact_product(self.scaler(sample), self.weights) + self.bias


def fit(positives: Sequence[Sample], negatives: Sequence[Sample], seed: int) -> Logistic:
    from sklearn.linear_model import LogisticRegression

    scaler, rows, labels = labelled(positives, negatives)
    with budgeted():
        model = LogisticRegression(C=0.1, max_iter=200).fit(rows, labels)
    return Logistic(scaler, model.coef_[0], model.intercept_)
