"""What a probe is given."""

from dataclasses import dataclass

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.ladder import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    """Requests as the auditor sees them, and the truth that a probe learns from or is scored against."""

    summary: Summary
    labels: Array
    tokens: list[list[int]]
    groups: Array
    """Equal for the rows of one original example."""
    reference: Summary | None = None
    """For retrieval: the attacker's own noise-free summaries of the same texts."""


def commonest(values: Array) -> int:
    found, counts = np.unique(values, return_counts=True)
    return int(found[counts.argmax()])


def tally(hits: Array, trials: Array, guessed: Array) -> dict[str, Array]:
    """Counts for each row, in the narrowest type that holds them."""
    kind = np.min_scalar_type(int(trials.max(initial=0)))
    return {"hits": hits.astype(kind), "trials": trials.astype(kind), "guessed": guessed.astype(kind)}
