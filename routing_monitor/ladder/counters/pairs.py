"""How often one expert follows another, from token to token or from layer to layer.

With top-k routing the first choice is paired with the first, the second with the second, and so on.
All k x k pairs would make the summary k times the size of the ids that it summarises.
"""

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.ladder.counter import Counter, layered
from routing_monitor.traces import Shape, Traces


def _pairs(first: Array, second: Array, experts: int) -> Array:
    return layered(first, experts) * experts + second.astype(np.int64)


class Transitions(Counter):
    pattern = "transitions"

    def table(self, shape: Shape) -> tuple[int, ...]:
        return shape.layers, shape.experts, shape.experts

    def cells(self, traces: Traces) -> tuple[Array, Array | None]:
        ids, kept = traces.ids, traces.kept
        counted = np.ones(ids.shape, bool)
        counted[traces.offsets[:-1][traces.lengths > 0]] = False
        if kept is not None:
            counted &= kept & np.roll(kept, 1, axis=0)
        return _pairs(np.roll(ids, 1, axis=0), ids, traces.experts), counted

    def sensitivity(self, shape: Shape) -> int:
        # A route is in two pairs, one with each neighbouring token.
        return 4 * shape.layers * shape.k


class CoRouting(Counter):
    pattern = "co_routing"

    def table(self, shape: Shape) -> tuple[int, ...]:
        return shape.layers - 1, shape.experts, shape.experts

    def cells(self, traces: Traces) -> tuple[Array, Array | None]:
        ids, kept = traces.ids, traces.kept
        counted = None if kept is None else kept[:, :-1] & kept[:, 1:]
        return _pairs(ids[:, :-1], ids[:, 1:], traces.experts), counted

    def sensitivity(self, shape: Shape) -> int:
        return 2 * (shape.layers - 1) * shape.k
