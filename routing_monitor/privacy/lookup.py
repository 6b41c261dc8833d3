"""Lookup tables from a clue to the token that most often came with it. The surest table answers."""

from collections.abc import Iterator

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.detection.training import budgeted
from routing_monitor.privacy.clues import Clues

DOUBTS = (1, 3, 10, 30, 100, 1000)
"""An entry that was right `r` times in `n` is trusted as `r / (n + doubt)`. Held-back rows choose one."""
DEPTHS = (1, 2, 3, 4, 6, 8, 12)
WEIGHT_BINS = (4, 16)
CODEBOOKS = (16, 128)


def decode(clues: Clues, answers: Array, seed: int) -> Array:
    """A token for each position after the `answers`. It draws nothing at random."""
    known = len(answers)
    keys = [np.unique(key, return_inverse=True)[1] for key in _keys(clues, known)]
    fitted = int(clues.offsets[np.searchsorted(clues.offsets, 0.8 * known)])
    trial = np.stack([_entries(key[:known], answers[:fitted]) for key in keys], axis=1)
    doubt = max(DOUBTS, key=lambda doubt: (np.sum(_surest(trial, doubt) == answers[fitted:]), doubt))
    return _surest(np.stack([_entries(key, answers) for key in keys], axis=1), doubt)


def _surest(entries: Array, doubt: int) -> Array:
    tokens, right, seen = entries
    return tokens[np.argmax(right / (seen + doubt), axis=0), np.arange(tokens.shape[1])]


def _entries(key: Array, answers: Array) -> Array:
    """`[3, later positions]`: the key's commonest token, how often it was right, and the key's own count."""
    table = np.zeros((3, key.max() + 1), np.int64)
    taught, size = key[: len(answers)][answers >= 0], answers.max(initial=0) + 1
    pairs, counts = np.unique(taught * size + answers[answers >= 0], return_counts=True)
    best = np.zeros(table.shape[1], np.int64)
    np.maximum.at(best, pairs // size, counts * size + pairs % size)
    table[1], table[0] = np.divmod(best, size)
    table[2] = np.bincount(taught, minlength=table.shape[1])
    return table[:, key[len(answers) :]]


def _keys(clues: Clues, known: int) -> Iterator[Array]:
    yield np.zeros(len(clues.within), np.int64)
    yield clues.from_start
    yield clues.from_end
    ids, weights = clues.summary.ids, clues.summary.weights
    if ids is not None:
        routes = np.sort(ids, axis=2)
        for depth in sorted({min(depth, ids.shape[1]) for depth in DEPTHS} | {ids.shape[1]}):
            yield (path := _hash(routes[:, :depth]))
        yield _hash(path, np.minimum(clues.from_start, 1), np.minimum(clues.from_end, 2))
        if weights is not None:
            for bins in WEIGHT_BINS:
                yield _hash(path, (weights[:, :2].max(axis=2) * bins).astype(np.int64))
        return
    # Counts seldom repeat exactly, so a unit is also looked up by the nearest of a few training units.
    table = clues.standardised(known)
    kinds = [_hash(np.ascontiguousarray(clues.table).view(np.int32))]
    for size in CODEBOOKS:
        anchors = table[: min(size, clues.units[known - 1] + 1)]
        with budgeted():
            kinds.append(np.argmin((anchors**2).sum(axis=1) - 2 * table @ anchors.T, axis=1))
    for kind in kinds:
        yield _hash(kind[clues.units], clues.within)
        yield _hash(kind[clues.units], clues.from_end)


def _hash(*parts: Array) -> Array:
    """One integer for each row of the parts' columns."""
    columns = np.hstack([part.reshape(len(part), -1).astype(np.int64) for part in parts]).view(np.uint64)
    return (columns @ np.cumprod(np.full(columns.shape[1], 0x9E3779B97F4A7C15, np.uint64))).view(np.int64)
