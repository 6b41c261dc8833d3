"""What a count rung must define, and the counting that they all share."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.ladder.counts import MAX_CELLS, Counts
from routing_monitor.traces import Shape, Traces
from routing_monitor.traces.runs import batches, offsets_of, positions, spread


class Counter(ABC):
    """A count rung. A subclass in any module of `ladder.counters` is found by its pattern."""

    pattern: ClassVar[str]
    """The rung's name, with a capital letter for each whole number that the constructor takes."""
    block: int | None = None
    """Start a new table after this many tokens. By default a request has one table."""

    @abstractmethod
    def table(self, shape: Shape) -> tuple[int, ...]:
        """The table's dimensions. Three are read as layers by experts by experts."""

    @abstractmethod
    def cells(self, traces: Traces) -> tuple[Array, Array | None]:
        """`[tokens, ...]` cells of the flattened table to add 1 to, and a mask of those that count."""

    @abstractmethod
    def sensitivity(self, shape: Shape) -> int:
        """The most that changing, adding or removing one token's routes moves the counts, summed."""

    def sizes(self, shape: Shape, lengths: Array) -> Array:
        """How many cells each request has."""
        width = math.prod(self.table(shape))
        tables = -(-lengths.astype(np.int64) // self.block) if self.block else np.ones(len(lengths), np.int64)
        if width * int(tables.max(initial=1)) > MAX_CELLS:
            raise InputError(f"At {shape}, a request would have over 2^31 counts. Choose a coarser rung.")
        return tables * width

    def count(self, traces: Traces) -> Counts:
        parts = batches(traces.lengths * traces.shape.layers * traces.shape.k)
        return Counts.join([self._count(traces.take(part)) for part in parts])

    def _count(self, traces: Traces) -> Counts:
        sizes = self.sizes(traces.shape, traces.lengths)
        starts = spread(offsets_of(sizes)[:-1], traces.offsets)
        if self.block:
            starts += positions(traces.offsets) // self.block * math.prod(self.table(traces.shape))
        cells, counted = self.cells(traces)
        keys = np.repeat(starts, math.prod(cells.shape[1:])) + cells.ravel()
        return Counts.tally(sizes, keys if counted is None or counted.all() else keys[counted.ravel()])


def layered(ids: Array, width: int) -> Array:
    """Number `[tokens, layers, k]` values below `width` so that each layer has cells of its own."""
    tokens, layers, k = ids.shape
    # Broadcasting over a last axis this short is several times slower than adding two whole arrays.
    cells = np.tile(np.repeat(np.arange(layers) * width, k), tokens).reshape(ids.shape)
    return np.add(cells, ids, out=cells, dtype=np.int64)
