"""A perceptron with one hidden layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.neural_network import MLPClassifier

from routing_monitor.base.arrays import Array
from routing_monitor.detection.detector import Sample, Scaler, exact_product, labelled
from routing_monitor.detection.training import budgeted

STEPS, BATCH = 300, 128


@dataclass(frozen=True, eq=False)
class Mlp:
    scaler: Scaler
    weights: list[Array]
    biases: list[Array]

    def score(self, sample: Sample) -> Array:
        hidden = np.maximum(exact_product(self.scaler(sample), self.weights[0]) + self.biases[0], 0)
        return (exact_product(hidden, self.weights[1]) + self.biases[1])[:, 0]


def fit(positives: Sequence[Sample], negatives: Sequence[Sample], seed: int) -> Mlp:
    scaler, rows, labels = labelled(positives, negatives)
    model = MLPClassifier(
        (32,),
        alpha=1.0,
        batch_size=min(BATCH, len(rows)),
        learning_rate_init=0.005,
        max_iter=max(5, STEPS // math.ceil(len(rows) / BATCH)),
        random_state=seed,
    )
    with budgeted():
        model.fit(rows.astype(np.float32), labels)
    return Mlp(scaler, model.coefs_, model.intercepts_)
