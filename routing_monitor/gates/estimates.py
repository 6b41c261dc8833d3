"""The measurements that claims are judged on, and the mean that a claim tests."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.gates.scores import CellEvidence
from routing_monitor.schema.cells import CHANCE, Cell, Scope
from routing_monitor.schema.monitor import Metric
from routing_monitor.schema.results import GateResult, SeedScore
from routing_monitor.stats.inference import Mean


@dataclass(frozen=True)
class Measured:
    scores: Mapping[Cell, SeedScore]
    gates: Mapping[tuple[str, int], list[GateResult]]
    """The behavioural gates of each backdoor and seed."""
    weights: Mapping[tuple[str, int], str]
    """The digest of each checkpoint, by seed."""
    rows: Callable[[Cell], CellEvidence]

    def metric(self, cell: Cell, metric: Metric) -> float | None:
        return self.scores[cell].metrics.get(metric) if cell in self.scores else None

    def replicates(self, scope: Scope, seeds: Sequence[int]) -> list[list[int]]:
        """Group the seeds whose weights are identical."""
        same = defaultdict(list)
        for seed in seeds:
            same[tuple(self.weights.get((name, seed)) for name in scope.checkpoints)].append(seed)
        return list(same.values())


@dataclass(frozen=True)
class Contrast:
    """For each seed, a cell's metric, less that of a second cell or of guessing."""

    cells: Mapping[int, Sequence[Cell]]
    metric: Metric = "auroc"
    folded: bool = False
    """Count an AUROC as max(AUROC, 1 - AUROC): one far below 0.5 is still a signal."""
    less_chance: bool = False
    folded_rival: bool = False
    """Fold only what is subtracted, so that nothing is gained from a rival below 0.5."""

    @classmethod
    def tested(cls, scope: Scope, rung: str) -> "Contrast":
        claim = scope.claim
        cells = {seed: scope.tested(rung, seed) for seed in scope.seeds}
        folded = claim.metric == "auroc" and claim.at_least is None
        return cls(cells, claim.metric, folded, bool(claim.probe) and claim.minus == CHANCE)

    def _combine(self, terms: Sequence[float | Array]) -> Array:
        parts = [np.maximum(term, 1 - term) if self.folded else np.asarray(term) for term in terms]
        return parts[0] - sum(np.maximum(part, 1 - part) if self.folded_rival else part for part in parts[1:])

    def values(self, measured: Measured) -> dict[int, float]:
        """By seed, for the seeds with evidence."""
        values = {}
        for seed, cells in self.cells.items():
            terms = [term for cell in cells if (term := measured.metric(cell, self.metric)) is not None]
            if len(terms) == len(cells):
                chance = [measured.scores[cells[0]].chance[self.metric]] if self.less_chance else []
                values[seed] = float(self._combine(terms + chance))
        return values

    def mean(self, measured: Measured, scope: Scope, seeds: Sequence[int]) -> Mean | None:
        values = self.values(measured)
        if not seeds or not values.keys() >= set(seeds):
            return None
        if not scope.single:
            return Mean.of(
                [fmean(values[seed] for seed in same) for same in measured.replicates(scope, seeds)]
            )
        draws, examples = [], []
        for seed in seeds:
            rows = [measured.rows(cell) for cell in self.cells[seed]]
            chance = [rows[0].draws(self.metric, chance=True)] if self.less_chance else []
            draws.append(self._combine([each.draws(self.metric) for each in rows] + chance))
            examples += [len(np.unique(each.groups)) for each in rows]
        return Mean.resampled(fmean(values[seed] for seed in seeds), np.mean(draws, axis=0), min(examples))
