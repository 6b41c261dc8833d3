"""How many tokens each expert ran: over all layers, in each layer, or in each block of tokens."""

from routing_monitor.base.arrays import Array
from routing_monitor.ladder.counter import Counter, layered
from routing_monitor.traces import Shape, Traces


class LayerLoad(Counter):
    pattern = "layer_load"

    def table(self, shape: Shape) -> tuple[int, ...]:
        return shape.layers, shape.experts

    def cells(self, traces: Traces) -> tuple[Array, Array | None]:
        return layered(traces.ids, traces.experts), traces.kept

    def sensitivity(self, shape: Shape) -> int:
        # Each route leaves one cell and enters another.
        return 2 * shape.layers * shape.k


class Blocks(LayerLoad):
    pattern = "blocks_N"

    def __init__(self, block: int) -> None:
        self.block = block


class TotalLoad(LayerLoad):
    pattern = "total_load"

    def table(self, shape: Shape) -> tuple[int, ...]:
        return (shape.experts,)

    def cells(self, traces: Traces) -> tuple[Array, Array | None]:
        return traces.ids.astype(int), traces.kept
