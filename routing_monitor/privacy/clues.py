"""What a rung says about each position of a request, in the forms that the decoders read."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.detection.features import features
from routing_monitor.ladder import Summary
from routing_monitor.ladder.counter import layered
from routing_monitor.ladder.rungs import parse_rung
from routing_monitor.traces.runs import offsets_of, owners, positions, spread

MAX_COLUMNS = 1024
"""A wider table of layers by experts is folded into this many columns."""
EDGE = 8
"""Positions further than this from both ends of a request are alike."""


@dataclass(frozen=True, eq=False)
class Clues:
    """The training requests, then the test requests. A *unit* is what the rung reports on.

    It is a token, a block or a whole request, and every position gets the summary of its unit.
    """

    summary: Summary
    offsets: Array
    """`[requests + 1]`, into the positions to fill. No clue depends on it where the rung hides lengths."""

    @cached_property
    def block(self) -> int | None:
        """Tokens in a unit, unless it is the whole request."""
        counter = parse_rung(self.summary.rung).counter
        return 1 if self.summary.ids is not None else counter.block if counter else None

    @cached_property
    def from_start(self) -> Array:
        return positions(self.offsets)

    @cached_property
    def from_end(self) -> Array:
        """Up to `EDGE`, which is also the value where the length is hidden."""
        if self.summary.lengths is None:
            return np.full(len(self.from_start), EDGE)
        return np.minimum(spread(self.summary.lengths - 1, self.offsets) - self.from_start, EDGE)

    @cached_property
    def within(self) -> Array:
        """`[positions]`: each one's place in its unit."""
        return self.from_start % self.block if self.block else self.from_start

    @cached_property
    def units(self) -> Array:
        """`[positions]`: each one's row of `table`."""
        return np.cumsum(self.within == 0) - 1 if self.block else owners(self.offsets)

    @cached_property
    def table(self) -> Array:
        """`[units, columns]` float32."""
        summary = self.summary
        if summary.ids is not None:
            cells = layered(summary.ids, summary.shape.experts)
            rows, width = np.arange(len(cells))[:, None, None], summary.shape.layers * summary.shape.experts
            weighings = [np.ones(1)] if summary.weights is None else [np.ones(1), summary.weights - 0.5]
            return np.hstack([_table(len(cells), width, rows, cells, each) for each in weighings])
        counter = parse_rung(summary.rung).counter
        if summary.counts is None or counter is None or not counter.block:
            return features(summary)
        counts, width = summary.counts, math.prod(counter.table(summary.shape))
        firsts = offsets_of(counts.sizes // width)
        rows = spread(firsts[:-1], counts.offsets) + counts.cells // width
        return _table(int(firsts[-1]), width, rows, counts.cells % width, counts.values)

    def standardised(self, known: int) -> Array:
        """The table, on the scale of the units of the first `known` positions."""
        rows = self.table[: self.units[known - 1] + 1]
        variances = rows.var(axis=0)
        # The floor keeps a rare column from being blown up.
        floor = 0.1 * np.median(variances[variances > 0]) if variances.any() else 1
        return ((self.table - rows.mean(axis=0)) / np.sqrt(variances + floor)).astype(np.float32)


def _table(units: int, width: int, rows: Array, cells: Array, values: Array) -> Array:
    width = min(width, MAX_COLUMNS)
    table = np.zeros((units, width), np.float32)
    np.add.at(table, (rows, cells % width), values.astype(np.float32))
    return table
