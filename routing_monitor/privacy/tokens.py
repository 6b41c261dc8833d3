"""Token reconstruction. At every rung the measure is the share of positions whose token is named exactly."""

from collections.abc import Callable, Iterable
from itertools import chain, takewhile

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.ladder import Summary
from routing_monitor.privacy import lookup
from routing_monitor.privacy.clues import Clues
from routing_monitor.privacy.target import Target, commonest, tally
from routing_monitor.traces.runs import offsets_of, owners, positions, spread


def reconstruct(train: Target, test: Target, rows: int | None, decoder: str, seed: int) -> dict[str, Array]:
    learned = train.tokens[:rows]
    requests = learned + test.tokens
    offsets = offsets_of([len(tokens) for tokens in requests])
    tokens = np.fromiter(chain.from_iterable(requests), np.int64, offsets[-1])
    known = offsets[len(learned)]
    counted = _counted(offsets, train.tokens + test.tokens)
    # The decoder gets no test token, and -1 where there is nothing to learn.
    answers = np.where(counted[:known], tokens[:known], -1)

    def by_row(flags: Array) -> Array:
        return np.bincount(owners(offsets)[known:] - len(learned), flags & counted[known:], len(test.tokens))

    guess = commonest(answers[answers >= 0]) if (answers >= 0).any() else -1
    predicted = np.full(len(tokens) - known, guess)
    if guess >= 0:
        clues = Clues(Summary.join([train.summary.take(slice(0, len(learned))), test.summary]), offsets)
        predicted = _decoder(decoder)(clues, answers, seed)
    return tally(
        by_row(predicted == tokens[known:]), by_row(counted[known:]), by_row(tokens[known:] == guess)
    )


def _decoder(name: str) -> Callable[[Clues, Array, int], Array]:
    if name == "lookup":
        return lookup.decode
    from routing_monitor.privacy import networks

    return networks.decode_mlp if name == "mlp" else networks.decode_sequence


def _counted(offsets: Array, requests: list[list[int]]) -> Array:
    """Leave out what every request starts or ends with, such as special tokens: naming that is no leak."""

    def shared(rows: Iterable[Iterable[int]]) -> int:
        return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False)))

    places, lengths = positions(offsets), spread(np.diff(offsets), offsets)
    return (places >= shared(requests)) & (places < lengths - shared(map(reversed, requests)))
