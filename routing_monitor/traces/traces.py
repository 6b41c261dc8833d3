"""The trace type: which experts each token of each request was sent to."""

from dataclasses import dataclass

import numpy as np

from routing_monitor.base.arrays import Array


@dataclass(frozen=True, eq=False)
class Traces:
    """The routing of many requests, flat and without padding. A token's position is its row in its request."""

    ids: Array
    """`[tokens, layers, k]` unsigned integers. They are categories, never numbers."""
    offsets: Array
    """`[requests + 1]`: request i has the rows `offsets[i]:offsets[i + 1]`."""
    experts: int
    """Experts in each layer."""
    names: Array
    """`[requests]` opaque ids, as text."""
    weights: Array | None = None
    """`[tokens, layers, k]` float32 mixing weights. Servers do not give them."""
    kept: Array | None = None
    """`[tokens, layers, k]`: false where the expert was full and dropped the token."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)
