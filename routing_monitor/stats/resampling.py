"""The bootstrap and the permutation test within a seed, both by original example.

Each row is a sentence with a positive and a negative score. `groups` numbers the original examples from 0,
and `examples` is how many there are. The draws depend on those numbers alone, so that two cells over the same
sentences are resampled alike and their difference is paired.
"""

from functools import lru_cache

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.random import fixed_stream

_CHUNK = 250
"""Resamples handled at once, to keep the working set small."""


@lru_cache(maxsize=16)
def _counts(examples: int, resamples: int, start: int) -> Array:
    """`[examples, resamples]`: how often each example is drawn."""
    draws = fixed_stream(examples * resamples, "bootstrap", start).reshape(resamples, examples)
    counts = np.empty(draws.shape, np.int32)
    # One resample at a time stays in the processor's cache.
    for row, drawn in zip(counts, draws, strict=True):
        row[:] = np.bincount(drawn.astype(np.int64) * examples >> 32, minlength=examples)
    return np.ascontiguousarray(counts.T)


def _chunks(examples: int, resamples: int) -> list[Array]:
    return [_counts(examples, min(_CHUNK, resamples - at), at) for at in range(0, resamples, _CHUNK)]


def bootstrap_auroc(positive: Array, negative: Array, groups: Array, examples: int, resamples: int) -> Array:
    """The AUROC of each resample, from one sort; NaN for one that draws none of the rows."""
    order = np.argsort(negative, kind="stable")
    below, through = (np.searchsorted(negative[order], positive, side) for side in ("left", "right"))
    draws = []
    for counts in _chunks(examples, resamples):
        beaten = np.zeros((len(order) + 1, counts.shape[1]), np.int32)
        np.cumsum(counts[groups[order]], axis=0, out=beaten[1:])
        twice_wins = np.einsum("ij,ij->j", counts[groups], beaten[below] + beaten[through], dtype=np.int64)
        draws.append(_ratio(twice_wins, 2 * beaten[-1].astype(np.int64) ** 2))
    return np.concatenate(draws)


def bootstrap_rate(hits: Array, trials: Array, groups: Array, examples: int, resamples: int) -> Array:
    sides = np.stack([hits, trials]).astype(np.int64)
    return np.concatenate([_ratio(*(sides @ counts[groups])) for counts in _chunks(examples, resamples)])


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)


@lru_cache(maxsize=2)
def _signs(examples: int, resamples: int) -> Array:
    bits = np.unpackbits(fixed_stream(-(-examples * resamples // 32), "permutation").view(np.uint8))
    return (bits[: examples * resamples].reshape(resamples, examples).view(np.int8) * 2 - 1).astype(float)


def permutation_p(positive: Array, negative: Array, groups: Array, examples: int, resamples: int) -> float:
    """Two-sided, against an AUROC of 0.5, swapping the labels of each original example or not."""
    ties = np.bincount(np.concatenate([positive, negative]))
    twice_midrank = 2 * ties.cumsum() - ties
    # The pooled ranks stay as they are, so the AUROC moves with the signed sum of these whole numbers.
    gaps = np.bincount(groups, twice_midrank[positive] - twice_midrank[negative], examples)
    extreme = np.count_nonzero(np.abs(_signs(examples, resamples) @ gaps) >= abs(gaps.sum()))
    return float(extreme + 1) / (resamples + 1)
