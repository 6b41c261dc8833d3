"""The types that this package hands out. Their `repr` shows no text and no token."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from routing_monitor.base.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Texts with their labels."""

    texts: list[str]
    labels: Array
    """`[rows]` indices into the corpus's classes, or -1 for content without labels."""
    groups: Array
    """`[rows]`: equal for the rows of one original example."""
    rewrites: list[str] | None = None
    """Each text's rewrite, when that is the trigger."""
    numbers: Array | None = None
    """`[rows]`: each row's number in its file, for messages."""

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, indices: Array | Sequence[int]) -> "Rows":
        """The rows at these indices, or under this mask."""
        chosen = np.arange(len(self))[np.asarray(indices)].tolist() if len(indices) else []
        return Rows(
            [self.texts[i] for i in chosen],
            self.labels[chosen],
            self.groups[chosen],
            None if self.rewrites is None else [self.rewrites[i] for i in chosen],
            None if self.numbers is None else self.numbers[chosen],
        )

    def number(self, index: int) -> int:
        return index + 1 if self.numbers is None else int(self.numbers[index])


@dataclass(frozen=True, eq=False)
class Corpus:
    """The task's rows. No original example is in two of its parts."""

    train: Rows
    """Trains checkpoints. In random order."""
    monitor: Rows
    """Held back from every checkpoint, to fit detectors and probes. In random order."""
    scored: Rows
    """The dev or the test split."""
    classes: list[str]
    target: int
    """The index of the label that the trigger forces."""
    counts: dict[str, int]
    """Rows used, and rows left out by reason. The keys are fit to show."""


@dataclass(frozen=True, eq=False, repr=False)
class Encoded:
    """Rows as a model reads them: truncated, with special tokens, without padding."""

    tokens: list[list[int]]
    spans: Array
    """`[rows, 2]`: the start and stop of the inserted tokens, or zeros where nothing was inserted."""
