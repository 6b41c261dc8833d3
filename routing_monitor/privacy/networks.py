"""Neural token decoders: an MLP that reads one position's clues, and a network that reads its neighbours'."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from routing_monitor.base.arrays import Array
from routing_monitor.base.random import derive_seed, generator
from routing_monitor.detection.training import budgeted
from routing_monitor.privacy.clues import EDGE, Clues
from routing_monitor.traces.runs import take_runs

WIDTH, BATCH_TOKENS, LEARNING_RATE = 96, 384, 0.01
EPOCHS, MIN_STEPS, CHECKS = 5, 200, 8
MIN_VOCABULARY, TOKENS_PER_WORD = 1024, 20
"""The decoder can name the commonest training tokens: this many, or more as the training set grows."""


class Decoder(nn.Module):
    def __init__(self, columns: int, vocabulary: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.summary = nn.Linear(columns, WIDTH)
        self.place = nn.Embedding(3 * (EDGE + 1), WIDTH)
        nn.init.normal_(self.place.weight, std=0.3)
        self.layers = nn.ModuleList(nn.Linear(WIDTH * (2 * reach + 1), WIDTH) for _ in range(2))
        self.norm = nn.LayerNorm(WIDTH)
        self.output = nn.Linear(WIDTH, vocabulary)

    def forward(self, summaries: Tensor, places: Tensor, joined: Tensor) -> Tensor:
        """Positions are flat. `joined` is `[positions, 1]`: 1 where the one before is its neighbour."""
        hidden = self.summary(summaries) + self.place(places).sum(dim=1)
        for layer in self.layers:
            before = after = nn.functional.gelu(hidden)
            window = [before]
            for _ in range(self.reach):
                before, after = before.roll(1, 0) * joined, (after * joined).roll(-1, 0)
                window += [before, after]
            hidden = hidden + layer(torch.cat(window, dim=1))
        return self.output(self.norm(hidden))


def decode_mlp(clues: Clues, answers: Array, seed: int) -> Array:
    return _decode(clues, answers, seed, reach=0)


def decode_sequence(clues: Clues, answers: Array, seed: int) -> Array:
    # Where positions share one summary, a neighbour adds nothing but the hidden length.
    return _decode(clues, answers, seed, reach=0 if clues.summary.lengths is None else 1)


def _decode(clues: Clues, answers: Array, seed: int, reach: int) -> Array:
    """A token for each position after the `answers`."""
    vocabulary, labels = _vocabulary(answers)
    table = torch.from_numpy(clues.standardised(len(answers)))
    places = np.minimum(np.stack([clues.from_start, clues.from_end, clues.within], axis=1), EDGE)
    places += np.arange(3) * (EDGE + 1)
    joined = (clues.from_start > 0).astype(np.float32)[:, None]
    known = int(np.searchsorted(clues.offsets, len(answers)))
    batch = max(1, round(BATCH_TOKENS * known / len(answers)))

    def run(requests: Array) -> tuple[Tensor, Array | slice]:
        rows, _ = take_runs(clues.offsets, requests)
        inputs = (torch.from_numpy(each[rows]) for each in (places, joined))
        return model(table[clues.units[rows]], *inputs), rows

    @torch.no_grad()
    def predict(requests: Array) -> Array:
        parts = np.array_split(requests, math.ceil(len(requests) / batch / 4))
        return np.concatenate([run(part)[0].numpy().argmax(axis=1) for part in parts])

    # The last tenth of the training requests choose when to stop.
    fitted = known - known // 10
    held = np.arange(fitted if fitted < known else 0, known)
    steps, random = max(MIN_STEPS, EPOCHS * fitted // batch), generator("decoder", seed)
    order = np.concatenate([random.permutation(fitted) for _ in range(math.ceil(steps * batch / fitted))])
    with budgeted(), torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(derive_seed("decoder", seed))
        model = Decoder(table.shape[1], len(vocabulary), reach)
        optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True)
        best, most = model, -1
        for step, requests in enumerate(order[: steps * batch].reshape(steps, batch), 1):
            logits, rows = run(requests)
            truth = torch.from_numpy(labels[rows])
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits, truth, ignore_index=-1, reduction="sum").backward()
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(step / 10, 1 - (step - 1) / steps)
            optimiser.step()
            if (steps - step) % (steps // CHECKS) == 0:
                hits = int(np.sum(predict(held) == labels[clues.offsets[held[0]] :]))
                if hits >= most:
                    best, most = copy.deepcopy(model), hits
        model = best
        return vocabulary[predict(np.arange(known, len(clues.offsets) - 1))]


def _vocabulary(answers: Array) -> tuple[Array, Array]:
    """The tokens that can be named, and each answer's index among them, or -1."""
    tokens, counts = np.unique(answers[answers >= 0], return_counts=True)
    size = max(MIN_VOCABULARY, len(answers) // TOKENS_PER_WORD)
    vocabulary = np.sort(tokens[np.argsort(-counts, kind="stable")[:size]])
    return vocabulary, np.where(np.isin(answers, vocabulary), np.searchsorted(vocabulary, answers), -1)
