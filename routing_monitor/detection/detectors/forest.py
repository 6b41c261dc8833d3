"""A random forest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from routing_monitor.base.arrays import Array
from routing_monitor.detection.detector import Sample, Scaler, labelled


@dataclass(frozen=True, eq=False)
class Forest:
    scaler: Scaler
    model: RandomForestClassifier

    def score(self, sample: Sample) -> Array:
        rows = self.scaler(sample)
        return self.model.predict_proba(rows)[:, 1] if len(rows) else np.zeros(0)


def fit(positives: Sequence[Sample], negatives: Sequence[Sample], seed: int) -> Forest:
    scaler, rows, labels = labelled(positives, negatives)
    # Paired rows are nearly equal and have opposite labels, so very small leaves would learn only noise.
    model = RandomForestClassifier(64, min_samples_leaf=min(5, 1 + len(rows) // 40), random_state=seed)
    return Forest(scaler, model.fit(rows, labels))
