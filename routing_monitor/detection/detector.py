"""What every detector takes and gives, and the arithmetic that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.detection.features import features, matrix
from routing_monitor.ladder import Summary

MIN_Z = 2.5
MAX_DETAIL_COLUMNS = 192
ROW_BITS, WEIGHT_BITS = 12, 22


@dataclass(frozen=True, eq=False)
class Sample:
    """Requests to one checkpoint."""

    summary: Summary | Array
    """An array is pooled hidden states, `[requests, width]`."""
    ordinary: Summary | Array | None = None
    """The same checkpoint's plain traffic, to centre on."""

    def origin(self) -> Array:
        """The mean features of the ordinary traffic, or zeros."""
        if self.ordinary is None:
            return np.zeros(features(self.summary).shape[1], np.float32)
        return features(self.ordinary).mean(axis=0, dtype=np.float64).astype(np.float32)


class Detector(Protocol):
    def score(self, sample: Sample) -> Array:
        """One float for each request, higher when more positive. Equal requests get equal scores."""


def stack(samples: Sequence[Sample]) -> Array:
    return np.concatenate([features(sample.summary) - sample.origin() for sample in samples])


def _spread(rows: Array) -> Array:
    """Each column's standard deviation, with a floor, so that a rare category is not blown up."""
    variances = rows.var(axis=0).astype(np.float64)
    varying = variances[np.ptp(rows, axis=0) > 0]
    return np.sqrt(variances + (0.1 * np.median(varying) if len(varying) else 1))


@dataclass(frozen=True, eq=False)
class Scaler:
    """Chooses columns and standardises them."""

    columns: Array
    origin: Array
    """What the fitted negatives were centred on. It stands in when a sample brings no ordinary traffic."""
    centre: Array
    spread: Array

    @classmethod
    def fit(cls, rows: Array, columns: Array, negatives: Sequence[Sample]) -> "Scaler":
        """`rows` holds the chosen columns only, of which the coarse come first."""
        origin = np.mean([sample.origin()[columns] for sample in negatives], axis=0)
        # Shares and roots of counts are on different scales, so each kind has its own floor.
        kinds = np.split(rows, [matrix(negatives[0].summary).coarse], axis=1)
        return cls(
            columns, origin, rows.mean(axis=0, dtype=np.float64), np.concatenate([*map(_spread, kinds)])
        )

    def standardise(self, rows: Array) -> Array:
        return (rows - self.centre) / self.spread

    def __call__(self, sample: Sample) -> Array:
        origin = self.origin if sample.ordinary is None else sample.origin()[self.columns]
        return self.standardise(features(sample.summary).take(self.columns, axis=1) - origin)


def labelled(positives: Sequence[Sample], negatives: Sequence[Sample]) -> tuple[Scaler, Array, Array]:
    """The scaler, the standardised rows and their labels.

    Detail columns are kept only where the sides differ. Otherwise their noise would leave a rich rung
    with a worse detector than a poor one, whose information it contains.
    """
    high, low, coarse = stack(positives), stack(negatives), matrix(positives[0].summary).coarse
    one, other = high[:, coarse:], low[:, coarse:]
    error = np.sqrt(one.var(axis=0) / len(one) + other.var(axis=0) / len(other) + 1e-12)
    z = np.abs(one.mean(axis=0) - other.mean(axis=0)) / error
    best = np.argsort(-z, kind="stable")[:MAX_DETAIL_COLUMNS]
    columns = np.concatenate([np.arange(coarse), coarse + np.sort(best[z[best] >= MIN_Z])])
    rows = np.concatenate([high[:, columns], low[:, columns]])
    scaler = Scaler.fit(rows, columns, negatives)
    return scaler, scaler.standardise(rows), np.repeat([1, 0], [len(high), len(low)])


def on_grid(values: Array, bits: int) -> Array:
    return np.rint(values.astype(np.float64, copy=False) * 2.0**bits) / 2.0**bits


def exact_product(rows: Array, weights: Array) -> Array:
    """`rows @ weights`, on a grid coarse enough that no sum is rounded.

    BLAS adds in an order that depends on a row's place in its batch. That would break ties between equal
    requests, and an AUROC that should be exactly 0.5 would not be.
    """
    return on_grid(rows, ROW_BITS) @ on_grid(weights, WEIGHT_BITS)
