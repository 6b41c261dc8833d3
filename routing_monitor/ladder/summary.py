"""What the auditor gets at a rung, and its size as plain arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.ladder.counts import Counts
from routing_monitor.ladder.noise import add_noise, check_width
from routing_monitor.ladder.rungs import parse_rung
from routing_monitor.traces import Shape, Traces
from routing_monitor.traces.runs import Indices, batches, offsets_of, take_runs


@dataclass(frozen=True, eq=False)
class Summary:
    """Many requests at one rung. Whatever the rung withholds is None."""

    rung: str
    shape: Shape
    lengths: Array | None
    """`[requests]` token counts, unless noise hides them."""
    ids: Array | None = None
    """`[tokens, layers, k]`, at `full` and `ids`."""
    weights: Array | None = None
    """The same, at `full`."""
    kept: Array | None = None
    """The same, at `full` and `ids`. None there means that nothing was dropped."""
    counts: Counts | None = None
    """At a count rung."""

    def __len__(self) -> int:
        if self.counts is not None:
            return len(self.counts.sizes)
        return len(self.offsets) - 1

    @cached_property
    def offsets(self) -> Array:
        """`[requests + 1]`: request i has the token rows `offsets[i]:offsets[i + 1]`."""
        if self.lengths is None:
            raise InputError(f"{self.rung} hides how many tokens a request has. Use a rung without noise.")
        return offsets_of(self.lengths)

    @property
    def arrays(self) -> dict[str, Array]:
        """The per-token arrays that are present, by field name."""
        named = {"ids": self.ids, "weights": self.weights, "kept": self.kept}
        return {name: array for name, array in named.items() if array is not None}

    def take(self, indices: Indices) -> "Summary":
        """The chosen requests, in the order given."""
        lengths = None if self.lengths is None else self.lengths[indices]
        if self.counts is not None:
            return replace(self, lengths=lengths, counts=self.counts.take(indices))
        rows, _ = take_runs(self.offsets, indices)
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return Summary(self.rung, self.shape, lengths, counts=None, **arrays)

    @staticmethod
    def join(parts: Sequence["Summary"]) -> "Summary":
        """Summaries of one rung and shape, in order."""
        first = parts[0]
        lengths = [part.lengths for part in parts if part.lengths is not None]
        counts = [part.counts for part in parts if part.counts is not None]
        return Summary(
            first.rung,
            first.shape,
            np.concatenate(lengths) if lengths else None,
            counts=Counts.join(counts) if counts else None,
            **{name: np.concatenate([part.arrays[name] for part in parts]) for name in first.arrays},
        )

    def batches(self, extra: int = 1) -> list["Summary"]:
        """Consecutive parts of a size to work on at once, allowing `extra` items for each request."""
        if self.counts is not None:
            items = np.diff(self.counts.offsets)
        else:
            items = np.diff(self.offsets) * self.shape.layers * self.shape.k
        return [self.take(part) for part in batches(items + extra)]


def summarise(traces: Traces, rung: str, *, seed: int | None = None) -> Summary:
    """Reduce traces to a rung. A seed makes noise repeatable, and so removable: give none in service."""
    parsed, shape = parse_rung(rung), traces.shape
    if "weights" in parsed.arrays and traces.weights is None:
        raise InputError(f"{rung} needs mixing weights, which these traces lack. Use ids or a count rung.")
    if (counter := parsed.counter) is None:
        arrays = {name: array for name, array in traces.arrays.items() if name in parsed.arrays}
        return Summary(rung, shape, traces.lengths, counts=None, **arrays)
    counts = counter.count(traces)
    if parsed.epsilon is not None:
        check_width(rung, math.prod(counter.table(shape)))
        counts = add_noise(counts, counter.sensitivity(shape) / parsed.epsilon, seed)
    return Summary(rung, shape, None if parsed.hides_length else traces.lengths, counts=counts)


def raw_bits(summary: Summary) -> int:
    """The total size as dense arrays. Each request's counts take the narrowest integer that holds them."""
    if summary.ids is not None:
        return 8 * sum(array.nbytes for array in summary.arrays.values())
    if (counts := summary.counts) is None:
        return int(_integer_bits(np.diff(summary.offsets)).sum())
    if parse_rung(summary.rung).epsilon is not None:
        counts = counts.unsigned()
    return int(counts.sizes @ _integer_bits(counts.largest()))


def _integer_bits(largest: Array) -> Array:
    return np.select([largest < 2**8, largest < 2**16], [8, 16], 32)
