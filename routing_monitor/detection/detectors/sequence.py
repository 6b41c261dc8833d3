"""A small convolutional encoder over the tokens' routes, in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.base.random import generator
from routing_monitor.detection.detector import Sample
from routing_monitor.detection.training import budgeted
from routing_monitor.ladder import Summary
from routing_monitor.ladder.counter import layered
from routing_monitor.traces.runs import offsets_of, owners, positions, take_runs

WIDTH, STEPS, BATCH = 32, 300, 64


@dataclass(frozen=True)
class _Tokens:
    """Each token as a weighted bag of (layer, expert) cells."""

    cells: Array
    values: Array
    offsets: Array
    ordinary: Array
    """`[cells]`: the mean bag of the ordinary traffic, or zeros."""

    @classmethod
    def of(cls, summary: Summary | Array, ordinary: Summary | Array | None = None) -> "_Tokens":
        if not isinstance(summary, Summary) or summary.ids is None:
            raise InputError("The sequence detector reads tokens in order. Give it the rung full or ids.")
        layers, experts, k = summary.shape
        # A dropped route has a cell of its own, and so has a route's weight.
        cells = layered(summary.ids, experts) + (
            0 if summary.kept is None else ~summary.kept * layers * experts
        )
        cells = cells.reshape(-1, layers * k)
        values = np.ones(cells.shape, np.float32)
        if summary.weights is not None:
            cells = np.hstack([cells, cells % (layers * experts) + 2 * layers * experts])
            values = np.hstack([values, summary.weights.reshape(values.shape)], dtype=np.float32)
        mean = np.zeros(3 * layers * experts, np.float32)
        if ordinary is not None:
            plain = cls.of(ordinary)
            mean += np.bincount(plain.cells.ravel(), plain.values.ravel(), len(mean)) / max(
                len(plain.cells), 1
            )
        return cls(cells, values, summary.offsets, mean)


class _Encoder(nn.Module):
    def __init__(self, cells: int, routes: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(cells, WIDTH) / routes**0.5)
        self.token = nn.Linear(WIDTH, WIDTH)
        self.window = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.head = nn.Linear(4 * WIDTH, 1)

    def forward(self, cells: Array, values: Array, offsets: Array, ordinary: Array) -> Tensor:
        """`ordinary` is `[requests, cells]`."""
        lengths, rows = np.diff(offsets), torch.from_numpy(owners(offsets))
        bags = nn.functional.embedding_bag(
            torch.from_numpy(cells), self.table, mode="sum", per_sample_weights=torch.from_numpy(values)
        )
        tokens = bags - (torch.from_numpy(ordinary) @ self.table).index_select(0, rows)
        longest = int(lengths.max(initial=1))
        places = rows * longest + torch.from_numpy(positions(offsets))
        hidden = tokens.new_zeros(len(lengths) * longest, WIDTH)
        hidden = hidden.index_copy(0, places, self.token(tokens.relu()).relu()).view(-1, longest, WIDTH)
        real = torch.from_numpy(np.arange(longest) < lengths[:, None])[..., None]
        both = torch.cat([hidden, self.window(hidden.mT).mT.relu() * real], dim=2)
        # The maximum finds one token anywhere, and the mean a shift in all of them.
        mean = both.sum(dim=1) / real.sum(dim=1).clamp(min=1)
        return self.head(torch.cat([both.max(dim=1).values, mean], dim=1))[:, 0]


@dataclass(frozen=True, eq=False)
class SequenceDetector:
    encoder: _Encoder

    def score(self, sample: Sample) -> Array:
        tokens = _Tokens.of(sample.summary, sample.ordinary)
        scores = np.zeros(len(sample.summary))
        # One at a time: in a batch, rounding would depend on the other requests and break ties.
        with torch.no_grad(), budgeted():
            for index in range(len(scores)):
                rows, offsets = take_runs(tokens.offsets, [index])
                scores[index] = self.encoder(
                    tokens.cells[rows], tokens.values[rows], offsets, tokens.ordinary[None]
                ).item()
        return scores


def fit(positives: Sequence[Sample], negatives: Sequence[Sample], seed: int) -> SequenceDetector:
    parts = [_Tokens.of(sample.summary, sample.ordinary) for sample in (*positives, *negatives)]
    cells, values = np.concatenate([p.cells for p in parts]), np.concatenate([p.values for p in parts])
    offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
    sources = owners(offsets_of([len(part.offsets) - 1 for part in parts]))
    ordinary = np.stack([part.ordinary for part in parts])
    labels = torch.from_numpy(sources < len(positives)).float()
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), budgeted():
        torch.default_generator.manual_seed(seed)
        encoder = _Encoder(ordinary.shape[1], cells.shape[1])
        optimiser = torch.optim.AdamW(encoder.parameters(), lr=0.01, weight_decay=0.3, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
        for batch in generator("sequence", seed).integers(len(sources), size=(STEPS, BATCH)):
            rows, chosen = take_runs(offsets, batch)
            logits = encoder(cells[rows], values[rows], chosen, ordinary[sources[batch]])
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits, labels[batch]).backward()
            optimiser.step()
            schedule.step()
    return SequenceDetector(encoder)
