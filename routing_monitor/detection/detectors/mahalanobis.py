"""Distance from ordinary traffic, under a shrunk covariance that is kept at low rank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.detection.detector import ROW_BITS, Sample, Scaler, exact_product, on_grid, stack
from routing_monitor.detection.training import budgeted

MAX_RANK = 256
MAX_SIDE = 2048
"""With more columns than this, the covariance comes from this many rows."""
MIN_SHRINKAGE = 0.01
"""Shares sum to a constant, so some directions never vary at all."""


@dataclass(frozen=True, eq=False)
class Mahalanobis:
    scaler: Scaler
    axes: Array
    """`[columns, rank]`: principal axes, each scaled by the root of 1 - floor / its variance."""
    floor: Array
    """The variance in every other direction."""

    def score(self, sample: Sample) -> Array:
        """The squared distance."""
        rows = on_grid(self.scaler(sample), ROW_BITS)
        along = exact_product(rows, self.axes)
        return (_squares(rows) - _squares(along)) / self.floor


def _squares(rows: Array) -> Array:
    return np.square(rows, order="C").sum(axis=1)


def _shrinkage(rows: Array, variances: Array) -> float:
    """Ledoit and Wolf's, from the spectrum: scikit-learn's would form every entry of a wide covariance."""
    count, width = rows.shape
    power = np.sum(variances**2)
    noise = (np.mean(_squares(rows) ** 2) - power) / count
    signal = power - variances.sum() ** 2 / width
    return float(np.clip(noise / signal, MIN_SHRINKAGE, 1)) if signal > 0 else 1


def fit(positives: Sequence[Sample], negatives: Sequence[Sample], seed: int) -> Mahalanobis:
    rows = stack(negatives)
    scaler = Scaler.fit(rows, np.arange(rows.shape[1]), negatives)
    if min(rows.shape) > MAX_SIDE:
        rows = rows[np.arange(MAX_SIDE) * len(rows) // MAX_SIDE]
    rows = scaler.standardise(rows).astype(np.float32)
    count, width = rows.shape
    with budgeted():
        # The smaller of the two Gram matrices has the same spectrum as the covariance.
        gram = rows.T @ rows if width <= count else rows @ rows.T
        values, vectors = np.linalg.eigh(gram / count)
        variances = values[::-1].astype(np.float64).clip(min=0)
        rank = min(MAX_RANK, width - 1, int(np.sum(variances > 1e-5 * variances[0])))
        axes = vectors[:, ::-1][:, :rank]
        if width > count:
            axes = rows.T @ axes / np.sqrt(count * variances[:rank])
    shrinkage = _shrinkage(rows, variances)
    target = shrinkage * (variances.sum() / width or 1)
    floor = (1 - shrinkage) * variances[rank:].sum() / (width - rank) + target
    weights = np.sqrt(np.maximum(1 - floor / ((1 - shrinkage) * variances[:rank] + target), 0))
    return Mahalanobis(scaler, (axes * weights).astype(np.float32), np.array([floor]))
