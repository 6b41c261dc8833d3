"""Summaries as matrices. Every column counts a category, so an expert's number carries no meaning.

The first columns are *coarse*: the length and each expert's load. The rest are *detail*. A richer rung keeps
the poorer rungs' columns and adds its own, so it can show a detector whatever they can.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.ladder import Summary
from routing_monitor.ladder.counter import Counter, layered
from routing_monitor.ladder.counters.pairs import CoRouting, Transitions
from routing_monitor.ladder.counts import Counts
from routing_monitor.ladder.rungs import parse_rung
from routing_monitor.traces import Traces
from routing_monitor.traces.runs import owners, positions, spread

FEATURES_VERSION = 1
"""Stored with a detector, whose arrays mean nothing under other columns."""

MAX_COARSE, MAX_DETAIL = 1 << 14, 1 << 11
"""Columns in one group. A group with more categories is hashed into this many."""
PATH_LAYERS = 3
WEIGHT_BINS = 8


class Matrix(NamedTuple):
    values: Array
    """`[requests, width]` float32."""
    coarse: int
    """How many of the columns are coarse."""


_computed: WeakKeyDictionary[Summary, Matrix] = WeakKeyDictionary()


def features(summary: Summary | Array) -> Array:
    """`[requests, width]`, read-only. The width depends on the rung and the shape alone."""
    return matrix(summary).values


def feature_width(summary: Summary) -> int:
    return features(summary.take(slice(0))).shape[1]


def matrix(summary: Summary | Array) -> Matrix:
    if not isinstance(summary, Summary):
        return Matrix(np.asarray(summary, np.float32), summary.shape[1])
    if summary not in _computed:
        parts = [_columns(part) for part in summary.batches(extra=32)]
        values = np.concatenate([part.values for part in parts]) if len(parts) > 1 else parts[0].values
        values.flags.writeable = False
        _computed[summary] = Matrix(values, parts[0].coarse)
    return _computed[summary]


def _columns(summary: Summary) -> Matrix:
    loads: list[Array] = []
    detail: list[Array] = []
    if summary.counts is not None and (counter := parse_rung(summary.rung).counter):
        loads, detail = _count_groups(summary, summary.counts, counter)
    elif summary.ids is not None:
        load, *detail = _token_groups(summary, summary.ids)
        loads = [load]
    if summary.lengths is None:
        # The total is what noise leaves of the length.
        coarse = [np.mean(loads[0], axis=1, keepdims=True), *loads]
    else:
        lengths = summary.lengths[:, None].astype(np.float32)
        coarse = [np.sqrt(lengths), *(load / np.maximum(lengths, 1) for load in loads)]
    # The root of a count varies about as much in a long request as in a short one.
    roots = [np.copysign(np.sqrt(np.abs(group)), group) for group in detail]
    return Matrix(np.concatenate(coarse + roots, axis=1), sum(group.shape[1] for group in coarse))


def _fold(cells: Array, width: int, limit: int) -> tuple[Array, int]:
    if width <= limit:
        return cells, width
    # Fibonacci hashing: the top bits of the product depend on every bit of the cell.
    mixed = cells.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(65 - limit.bit_length())).view(np.int64), limit


def _tally(
    requests: int, rows: Array, cells: Array, width: int, values: Array | None, limit: int = MAX_DETAIL
) -> Array:
    """`[requests, width or limit]` sums of `values`, whose first axis, like that of `cells`, is `rows`'."""
    cells, width = _fold(cells, width, limit)
    keys = (cells.T + rows * width).T.ravel()
    sums = np.bincount(keys, None if values is None else values.ravel(), requests * width)
    return sums.astype(np.float32).reshape(requests, width)


def _count_groups(summary: Summary, counts: Counts, counter: Counter) -> tuple[list[Array], list[Array]]:
    table, rows, values = counter.table(summary.shape), owners(counts.offsets), counts.values
    requests, width = len(summary), math.prod(table)
    if len(table) == 3:
        experts, cells = table[2], counts.cells
        margins = cells // experts, cells // experts**2 * experts + cells % experts
        loads = [_tally(requests, rows, each, width // experts, values, MAX_COARSE) for each in margins]
        return loads, [_tally(requests, rows, cells, width, values)]
    if not counter.block:
        return [_tally(requests, rows, counts.cells, width, values, MAX_COARSE)], []
    blocks, cells = np.divmod(counts.cells, width)
    ends = blocks == 0, blocks == spread(counts.sizes // width - 1, counts.offsets)
    # The squares show whether an expert's tokens came close together.
    weighings = [values.astype(float) ** 2, *(values * end for end in ends)]
    load = _tally(requests, rows, cells, width, values, MAX_COARSE)
    return [load], [_tally(requests, rows, cells, width, weighing) for weighing in weighings]


def _token_groups(summary: Summary, ids: Array) -> Iterator[Array]:
    """The load, then the detail."""
    (layers, experts, _), requests, offsets = summary.shape, len(summary), summary.offsets
    rows, cells, width = owners(offsets), layered(ids, experts), layers * experts
    kept = None if summary.kept is None or summary.kept.all() else summary.kept
    yield _tally(requests, rows, cells, width, kept, MAX_COARSE)

    dropped = np.zeros(0, int) if kept is None else np.flatnonzero(~kept.all(axis=(1, 2)))
    yield _tally(requests, rows[dropped], cells[dropped], width, None if kept is None else ~kept[dropped])

    traces = Traces(ids, offsets, experts, np.zeros(requests, str), kept=kept)
    for counter in Transitions(), CoRouting():
        pairs, counted = counter.cells(traces)
        yield _tally(requests, rows, pairs, math.prod(counter.table(summary.shape)), counted)

    # A token's path through several layers names it, wherever it stands.
    if (windows := layers - PATH_LAYERS + 1) > 0:
        paths = cells[:, :windows]
        for step in range(1, PATH_LAYERS):
            paths = paths * experts + ids[:, step : step + windows].astype(np.int64)
        yield _tally(requests, rows, paths, windows * experts**PATH_LAYERS, None)

    # The last token is often an end marker, so a suffix stands just before it.
    places, lasts = positions(offsets), spread(np.diff(offsets) - 1, offsets)
    for edge in map(np.flatnonzero, (places == 0, places == lasts - 1, places == lasts)):
        yield _tally(requests, rows[edge], cells[edge], width, None)

    if (weights := summary.weights) is not None:
        yield _tally(requests, rows, cells, width, weights.astype(np.float32).clip(-1e6, 1e6))
        bins = (weights.clip(0, 1) * WEIGHT_BINS).astype(np.int64).clip(max=WEIGHT_BINS - 1)
        yield _tally(requests, rows, cells * WEIGHT_BINS + bins, width * WEIGHT_BINS, None)
