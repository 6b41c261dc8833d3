"""Counts for many requests, of which only those that are not zero are held."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.traces.runs import Indices, offsets_of, reduce_runs, spread, take_runs

MAX_CELLS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Counts:
    """Compressed sparse rows. A *key* numbers the cells of all the requests, one request after another."""

    sizes: Array
    """`[requests]`: how many cells each has."""
    offsets: Array
    """`[requests + 1]`, into the next two."""
    cells: Array
    """Rising within a request."""
    values: Array
    """Never zero, and negative only with noise."""

    @classmethod
    def from_keys(cls, sizes: Array, keys: Array, values: Array) -> "Counts":
        starts = offsets_of(sizes)
        offsets = np.searchsorted(keys, starts)
        cells = keys - spread(starts[:-1], offsets)
        return cls(sizes, offsets, cells.astype(np.int32), values.astype(np.int32))

    @classmethod
    def from_flat(cls, sizes: Array, flat: Array) -> "Counts":
        keys = np.flatnonzero(flat != 0)
        return cls.from_keys(sizes, keys, flat[keys])

    @classmethod
    def tally(cls, sizes: Array, keys: Array) -> "Counts":
        """Count each key. Memory follows the number of keys, however many cells there are."""
        if sizes.sum() <= 8 * len(keys):
            return cls.from_flat(sizes, np.bincount(keys))
        return cls.from_keys(sizes, *np.unique(keys, return_counts=True))

    @classmethod
    def join(cls, parts: Sequence["Counts"]) -> "Counts":
        columns = ((part.sizes, np.diff(part.offsets), part.cells, part.values) for part in parts)
        sizes, filled, cells, values = map(np.concatenate, zip(*columns, strict=True))
        return cls(sizes, offsets_of(filled), cells, values)

    def flat(self) -> Array:
        """Every cell of every request, zeros included."""
        starts = offsets_of(self.sizes)
        flat = np.zeros(starts[-1], np.int32)
        flat[spread(starts[:-1], self.offsets) + self.cells] = self.values
        return flat

    def largest(self) -> Array:
        return reduce_runs(np.maximum, self.values, self.offsets)

    def unsigned(self) -> "Counts":
        """Map 0, -1, 1, -2, ... to 0, 1, 2, 3, ..."""
        return Counts(self.sizes, self.offsets, self.cells, (self.values << 1) ^ (self.values >> 31))

    def signed(self) -> "Counts":
        """Undo `unsigned`."""
        return Counts(self.sizes, self.offsets, self.cells, (self.values >> 1) ^ -(self.values & 1))

    def take(self, indices: Indices) -> "Counts":
        rows, offsets = take_runs(self.offsets, indices)
        return Counts(self.sizes[indices], offsets, self.cells[rows], self.values[rows])
