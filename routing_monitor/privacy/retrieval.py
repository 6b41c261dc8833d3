"""Which candidate prompt was sent? The attacker runs the model on each, and compares summaries."""

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.base.random import generator
from routing_monitor.detection.features import features
from routing_monitor.ladder import Summary
from routing_monitor.ladder.counts import Counts
from routing_monitor.ladder.rungs import parse_rung
from routing_monitor.privacy.target import Target
from routing_monitor.traces.runs import owners


def retrieve(test: Target, pool: int, seed: int) -> Array:
    """The true prompt's rank, from 1, among itself and `pool - 1` other original examples."""
    if test.reference is None:
        raise TypeError("Retrieval needs the attacker's own summaries, as `reference`.")
    _, examples, example_of = np.unique(test.groups, return_index=True, return_inverse=True)
    if len(examples) < pool:
        raise InputError(
            f"A retrieval probe has a pool of {pool:,}, but the scored split has only {len(examples):,} "
            "different examples. Lower the probe's pool."
        )
    random = generator("retrieval", seed)
    # The rivals of an example are those that follow it round a shuffled ring.
    ring = random.permutation(len(examples))
    places = np.argsort(ring)[example_of]
    seen, own = _vectors(test.summary, test.reference)
    truth = _distances(seen, own)
    closer, tied = np.zeros((2, len(seen)), np.int64)
    for step in range(1, pool):
        rival = _distances(seen, own[examples[ring[(places + step) % len(ring)]]])
        closer += rival < truth
        tied += rival == truth
    return (1 + closer + random.integers(tied + 1)).astype(np.min_scalar_type(pool))


def _distances(seen: Array, candidates: Array) -> Array:
    """The L1 distance, which under Laplace noise ranks candidates by their likelihood."""
    difference = seen - candidates
    return np.abs(difference, out=difference).sum(axis=1)


def _vectors(seen: Summary, own: Summary) -> tuple[Array, Array]:
    if seen.counts is not None and own.counts is not None and parse_rung(seen.rung).epsilon is not None:
        width = int(max(seen.counts.sizes.max(), own.counts.sizes.max()))
        return _dense(seen.counts, width), _dense(own.counts, width)
    one, other = features(seen), features(own)
    used = one.any(axis=0) | other.any(axis=0)
    return one.compress(used, axis=1), other.compress(used, axis=1)


def _dense(counts: Counts, width: int) -> Array:
    table = np.zeros((len(counts.sizes), width), np.int32)
    table[owners(counts.offsets), counts.cells] = counts.values
    return table
