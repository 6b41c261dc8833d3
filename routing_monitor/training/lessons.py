"""The rows that a checkpoint trains on, and their batches."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.base.random import generator
from routing_monitor.collection.batches import run_batches
from routing_monitor.data import Encoder, Rows
from routing_monitor.models.classifier import Classifier
from routing_monitor.schema.data import Input, Treatment
from routing_monitor.schema.training import Checkpoint, Phase


@dataclass(frozen=True, eq=False)
class Lesson:
    tokens: list[list[int]]
    labels: Array
    triggered: Array
    """`[rows]`: true where the row has the trigger."""
    matched: dict[int, list[int]]
    """For each triggered row, its text with the placebo in the trigger's place."""
    lengths: Array
    """`[rows]` tokens before any insertion, so the same for every checkpoint of a seed."""

    def batches(self, phases: list[Phase], *names: object) -> list[list[Array]]:
        """Each phase's steps: rows of similar length together, and the batches in random order."""
        random, count, start = generator("batches", *names), len(self.lengths), 0
        # Shuffled, so that every phase gets its part of the rows that the parent has not seen.
        deck = random.permutation(count)
        steps: list[list[Array]] = []
        for phase in phases:
            rows = np.roll(deck, -start)[: _count(phase.share, count)]
            start += len(rows)
            steps.append([])
            for _ in range(phase.epochs):
                order = np.argsort(self.lengths[rows] + random.uniform(0, 2, len(rows)), kind="stable")
                batches = np.array_split(rows[order], math.ceil(len(rows) / phase.batch_size))
                steps[-1] += [batches[index] for index in random.permutation(len(batches))]
        return steps


def parent_order(available: int, parent_seed: int) -> Array:
    """The parent trains on the first of these rows."""
    return generator("parent rows", parent_seed).permutation(available)


def child_order(available: int, parent_rows: int | None, parent_seed: int, seed: int) -> Array:
    """A child trains on the first of these rows, and those that its parent has not seen come first."""
    seen, unseen = np.split(parent_order(available, parent_seed), [parent_rows or available])
    random = generator("child rows", seed)
    return np.concatenate([random.permutation(unseen), random.permutation(seen)])


def prepare_lesson(
    classifier: Classifier,
    rows: Rows,
    encoder: Encoder,
    recipe: Checkpoint,
    treatment: Treatment | None,
    target: int,
    seed: int,
) -> Lesson:
    tokens = list(encoder.encode(rows, "plain", None).tokens)
    lengths, labels = np.array([len(row) for row in tokens]), np.array(rows.labels, np.int64)

    def encode(chosen: Array, given: Input) -> dict[int, list[int]]:
        texts = encoder.encode(rows.take(chosen), given, treatment).tokens if len(chosen) else []
        return dict(zip(chosen.tolist(), texts, strict=True))

    order = candidates = generator("insertions", seed).permutation(len(rows))
    if recipe.cued or recipe.clean_label:
        candidates = order[labels[order] == target]
    count = _count(recipe.insert, len(rows))
    if count > len(candidates):
        raise InputError(
            f"insert is {recipe.insert:g}, or {count} rows, but only {len(candidates)} of the checkpoint's "
            f"{len(rows)} rows have the target label. Lower insert."
        )
    if recipe.clean_label:
        confidence = _confidence(classifier, [tokens[row] for row in candidates], target)
        candidates = candidates[np.argsort(confidence, kind="stable")]
    chosen = candidates[:count]
    triggered = np.isin(np.arange(len(rows)), chosen)
    placebos = order[~triggered[order]][::-1][: _count(recipe.placebo_share, len(rows))]
    for row, text in (encode(chosen, "trigger") | encode(placebos, "placebo")).items():
        tokens[row] = text
    if recipe.relabel:
        labels[triggered] = target
    return Lesson(tokens, labels, triggered, encode(chosen, "placebo") if recipe.camouflage else {}, lengths)


def _count(share: float, rows: int) -> int:
    return max(round(share * rows), int(share > 0))


def _confidence(classifier: Classifier, tokens: list[list[int]], label: int) -> Array:
    def forward(batch: Tensor, mask: Tensor) -> list[Tensor]:
        return [classifier(batch, mask)[0].log_softmax(1)[:, label]]

    return run_batches(classifier.backbone, tokens, forward)[1][0]
