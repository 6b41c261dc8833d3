"""Random splits that keep each original example whole, and that no library upgrade changes."""

from collections.abc import Sequence

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.random import fixed_stream
from routing_monitor.data.examples import Example
from routing_monitor.data.rows import Rows


def find_groups(examples: Sequence[Example]) -> Array:
    """Number each row by the first row that it is linked to, through any chain of shared marks."""
    parents = list(range(len(examples)))

    def root(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    first: dict[tuple[str, str], int] = {}
    for row, example in enumerate(examples):
        for mark in example.marks:
            low, high = sorted((root(row), root(first.setdefault(mark, row))))
            parents[high] = low
    return np.array([root(row) for row in range(len(examples))], dtype=np.int64)


def permutation(count: int, *names: object) -> Array:
    return np.argsort(fixed_stream(count, *names), kind="stable")


def divide(rows: Rows, sizes: Sequence[float], *names: object) -> list[Rows]:
    """Parts of about these sizes, then the rest. Each keeps the classes' shares and is in random order."""
    _, firsts, group_of, counts = np.unique(
        rows.groups, return_index=True, return_inverse=True, return_counts=True
    )
    shuffled = permutation(len(firsts), "groups", *names)
    labels = rows.labels[firsts][shuffled]
    # Each class is spread evenly over (0, 1), so any stretch of it has the shares of the whole.
    places = np.empty(len(firsts))
    for label in np.unique(labels):
        members = labels == label
        places[members] = (np.arange(members.sum()) + 0.5) / members.sum()
    order = shuffled[np.argsort(places, kind="stable")]
    part_of = np.empty(len(firsts), dtype=np.int64)
    part_of[order] = np.searchsorted(np.cumsum(sizes), np.cumsum(counts[order]) - counts[order] / 2)
    mixed = permutation(len(rows), "rows", *names)
    return [rows.take(mixed[part_of[group_of[mixed]] == part]) for part in range(len(sizes) + 1)]
