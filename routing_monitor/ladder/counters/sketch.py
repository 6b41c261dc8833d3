"""A count-min sketch of each layer's load."""

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.random import fixed_stream
from routing_monitor.ladder.counter import Counter, layered
from routing_monitor.traces import Shape, Traces


class Sketch(Counter):
    pattern = "sketch_WxD"

    def __init__(self, width: int, depth: int) -> None:
        self.width, self.depth = width, depth

    def table(self, shape: Shape) -> tuple[int, ...]:
        return shape.layers, self.depth * self.width

    def buckets(self, experts: int) -> Array:
        """`[depth, experts]`. Dealing out a fixed shuffle, unlike a plain hash, leaves no bucket unused."""
        draws = fixed_stream(self.depth * experts, "sketch").reshape(self.depth, experts)
        return draws.argsort(axis=1, kind="stable") % self.width

    def cells(self, traces: Traces) -> tuple[Array, Array | None]:
        rows = self.buckets(traces.experts) + np.arange(self.depth)[:, None] * self.width
        tokens, layers, k = traces.ids.shape
        cells = rows.T.take(traces.ids, axis=0).reshape(tokens, layers, k * self.depth)
        counted = None if traces.kept is None else np.repeat(traces.kept, self.depth, axis=2)
        return layered(cells, self.depth * self.width), counted

    def sensitivity(self, shape: Shape) -> int:
        return 2 * shape.layers * shape.k * self.depth
