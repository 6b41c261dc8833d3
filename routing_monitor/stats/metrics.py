"""Detection metrics from ranks, which keep all that the metrics use of the scores, ties included."""

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.schema.monitor import Metric

_FALSE_POSITIVE_PERCENT: dict[Metric, int] = {"tpr_at_1": 1, "tpr_at_5": 5}


def to_ranks(scores: Array) -> Array:
    """Dense ranks in the smallest unsigned type. Scores with a NaN have no ranks, and stay NaN."""
    if np.isnan(scores).any():
        return np.full(scores.shape, np.nan, np.float16)
    values, ranks = np.unique(scores, return_inverse=True)
    return ranks.reshape(scores.shape).astype(np.min_scalar_type(len(values)))


def detection_metrics(positive: Array, negative: Array) -> dict[Metric, float]:
    size = int(max(positive.max(), negative.max())) + 1
    # From the highest threshold down.
    hits, alarms = (np.bincount(side, minlength=size)[::-1] for side in (positive, negative))
    found, false = hits.cumsum(), alarms.cumsum()
    twice_wins = int(hits @ (2 * (len(negative) - false) + alarms))
    metrics: dict[Metric, float] = {
        "auroc": twice_wins / (2 * len(positive) * len(negative)),
        "average_precision": float(np.sum(hits * found / np.maximum(found + false, 1)) / len(positive)),
    }
    for name, percent in _FALSE_POSITIVE_PERCENT.items():
        metrics[name] = int(found[100 * false <= percent * len(negative)].max(initial=0)) / len(positive)
    return metrics
