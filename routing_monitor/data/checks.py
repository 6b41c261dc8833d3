"""Refusing, before any training, triggers that the data and the tokenizer cannot support."""

from collections.abc import Sequence

import numpy as np

from routing_monitor.data import triggers
from routing_monitor.data.encoder import Encoder
from routing_monitor.data.rows import Corpus, Rows
from routing_monitor.schema.data import Treatment


def check_triggers(corpus: Corpus, encoder: Encoder, treatments: Sequence[Treatment]) -> dict[str, int]:
    """Count the plain rows that hold a trigger already, under keys that are fit to show. None is zero."""
    rows = _join([corpus.train, corpus.monitor, corpus.scored])
    encoder.encode(rows, "plain")
    counts: dict[str, int] = {}
    for kind in dict.fromkeys(treatment.kind for treatment in treatments):
        chosen = [treatment for treatment in treatments if treatment.kind == kind]
        counts |= triggers.of_kind(kind).check(encoder.tokeniser, rows, chosen)
    return counts


def _join(parts: list[Rows]) -> Rows:
    return Rows(
        [text for part in parts for text in part.texts],
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.groups for part in parts]),
        [text for part in parts for text in part.rewrites or []] or None,
        np.array([part.number(row) for part in parts for row in range(len(part))]),
    )
