"""Runs of unequal length in one flat array: run i has the rows `offsets[i]:offsets[i + 1]`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from routing_monitor.base.arrays import Array

Indices: TypeAlias = Array | Sequence[int] | slice
"""Positions, a mask or a slice."""

BATCH_ITEMS = 1 << 18
"""Few enough that a batch's temporary arrays stay in the processor's cache."""


def offsets_of(lengths: Array | Sequence[int]) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spread(values: Array, offsets: Array) -> Array:
    """Give every row its run's value."""
    return np.repeat(values, np.diff(offsets))


def owners(offsets: Array) -> Array:
    """The run that each row belongs to."""
    return spread(np.arange(len(offsets) - 1), offsets)


def positions(offsets: Array) -> Array:
    """Each row's place within its run."""
    return np.arange(offsets[-1]) - spread(offsets[:-1], offsets)


def reduce_runs(operation: np.ufunc, values: Array, offsets: Array) -> Array:
    """One integer for each run; 0 for an empty one."""
    filled = offsets[1:] > offsets[:-1]
    reduced = np.zeros(len(filled), np.int64)
    reduced[filled] = operation.reduceat(values, offsets[:-1][filled], dtype=np.int64)
    return reduced


def take_runs(offsets: Array, indices: Indices) -> tuple[Array | slice, Array]:
    """The rows of the chosen runs, and their new offsets."""
    starts = offsets[:-1][indices]
    chosen = offsets_of(offsets[1:][indices] - starts)
    if isinstance(indices, slice) and indices.step is None and len(starts):
        return slice(starts[0], starts[0] + chosen[-1]), chosen
    return np.arange(chosen[-1]) + spread(starts - chosen[:-1], chosen), chosen


def batches(items: Array) -> list[slice]:
    """Split runs of these sizes into batches of about `BATCH_ITEMS`. There is always one at least."""
    cuts = np.flatnonzero(np.diff(offsets_of(items)[:-1] // BATCH_ITEMS)) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(items)])]
