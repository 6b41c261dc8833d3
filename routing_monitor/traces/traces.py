"""The trace type: which experts each token of each request was sent to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.traces.runs import Indices, offsets_of, take_runs

MAX_EXPERTS = 2**16


class Shape(NamedTuple):
    layers: int
    experts: int
    k: int

    def __str__(self) -> str:
        return f"{self.layers} layers of {self.experts} experts, top-{self.k}"


@dataclass(frozen=True, eq=False)
class Traces:
    """The routing of many requests, flat and unpadded. A token's position is its row in its request."""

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

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise InputError(f"These are not valid traces: {fault}.")

    def _fault(self) -> str | None:
        ids, offsets, weights, kept = self.ids, self.offsets, self.weights, self.kept
        if ids.ndim != 3 or ids.dtype.kind not in "iu" or 0 in ids.shape[1:]:
            return f"ids must be integers shaped [tokens, layers, k], not {ids.dtype} shaped {ids.shape}"
        if not ids.shape[2] <= self.experts <= MAX_EXPERTS:
            return f"experts is {self.experts}, but must be from k = {ids.shape[2]} to {MAX_EXPERTS}"
        if ids.size and not 0 <= ids.min() <= ids.max() < self.experts:
            return f"an expert id lies outside 0 to {self.experts - 1}. Check the number of experts"
        if offsets.ndim != 1 or offsets.dtype.kind != "i" or not offsets.size:
            return "offsets must be a row of signed integers, one more than there are requests"
        if offsets[0] != 0 or offsets[-1] != len(ids) or (offsets[1:] < offsets[:-1]).any():
            return f"offsets must rise from 0 to the number of tokens, {len(ids)}"
        if self.names.shape != (len(self),):
            return f"there are {len(self)} requests but {self.names.size} names"
        if weights is not None and (weights.shape != ids.shape or weights.dtype.kind != "f"):
            return "weights must be floats in the shape of ids"
        if weights is not None and not np.isfinite(weights).all():
            return "a weight is NaN or infinite. The model may have overflowed"
        if kept is not None and (kept.shape != ids.shape or kept.dtype != bool):
            return "kept must be booleans in the shape of ids"
        return None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @property
    def shape(self) -> Shape:
        return Shape(self.ids.shape[1], int(self.experts), self.ids.shape[2])

    @property
    def arrays(self) -> dict[str, Array]:
        """The per-token arrays that are present, by field name."""
        named = {"ids": self.ids, "weights": self.weights, "kept": self.kept}
        return {name: array for name, array in named.items() if array is not None}

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    def take(self, indices: Indices) -> "Traces":
        """The chosen requests, in the order given."""
        rows, offsets = take_runs(self.offsets, indices)
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return Traces(offsets=offsets, experts=self.experts, names=self.names[indices], **arrays)


def check_alike(first: Traces, other: Traces) -> None:
    if (first.shape, list(first.arrays)) != (other.shape, list(other.arrays)):
        one, two = (f"{each.shape}, with {', '.join(each.arrays)}" for each in (first, other))
        raise InputError(f"Traces of two kinds cannot be joined: {one}; and {two}. Keep each model's apart.")


def concatenate(parts: Sequence[Traces]) -> Traces:
    """Join traces of one model, in order."""
    if not parts:
        raise InputError("There are no traces to join. Give at least one request.")
    first, *others = parts
    if not others:
        return first
    for other in others:
        check_alike(first, other)
    return Traces(
        offsets=offsets_of(np.concatenate([part.lengths for part in parts])),
        experts=first.experts,
        names=np.concatenate([part.names for part in parts]),
        **{name: np.concatenate([part.arrays[name] for part in parts]) for name in first.arrays},
    )
