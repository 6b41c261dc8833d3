"""The four attacks. Each returns scores, ranks or counts, and never a token."""

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.detection import Sample, fit_detector
from routing_monitor.privacy.retrieval import retrieve
from routing_monitor.privacy.target import Target, commonest, tally
from routing_monitor.privacy.tokens import reconstruct
from routing_monitor.schema.monitor import Probe


def attack(probe: Probe, train: Target, test: Target, seed: int) -> dict[str, Array]:
    """Learn from the first `probe.train_rows` sentences of `train`, and attack every row of `test`."""
    if isinstance(probe.train_rows, list):
        raise TypeError("A probe with several training sizes must be expanded first, as `Plan.attacks` does.")
    match probe.attack:
        case "trigger":
            return {"scores": _trigger(train, test, probe.train_rows, seed)}
        case "label":
            return _label(train, test, probe.train_rows, seed)
        case "retrieval":
            return {"rank": retrieve(test, probe.pool, seed)}
        case "tokens":
            return reconstruct(train, test, probe.train_rows, probe.decoder, seed)


def _scores(train: Target, positives: Array, negatives: Array, test: Target, seed: int) -> Array:
    high, low = (Sample(train.summary.take(rows)) for rows in (positives, negatives))
    return fit_detector("logistic", [high], [low], seed).score(Sample(test.summary))


def _trigger(train: Target, test: Target, rows: int | None, seed: int) -> Array:
    triggered, placebo = (np.flatnonzero(train.labels == label)[:rows] for label in (1, 0))
    return _scores(train, triggered, placebo, test, seed)


def _label(train: Target, test: Target, rows: int | None, seed: int) -> dict[str, Array]:
    labels = train.labels[:rows]
    classes = np.unique(labels)

    def against_the_rest(label: int) -> Array:
        return _scores(train, np.flatnonzero(labels == label), np.flatnonzero(labels != label), test, seed)

    if len(classes) > 2:
        predicted = classes[np.argmax([against_the_rest(label) for label in classes], axis=0)]
    elif len(classes) == 2:
        predicted = np.where(against_the_rest(classes[1]) > 0, classes[1], classes[0])
    else:
        predicted = np.full(len(test.labels), classes[0])
    return tally(predicted == test.labels, np.ones(len(test.labels)), test.labels == commonest(labels))
