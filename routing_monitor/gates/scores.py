"""From a cell's evidence to its metrics."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.cells import MONITOR, Cell
from routing_monitor.schema.evidence import Evidence
from routing_monitor.schema.monitor import Metric
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.reads import scored_on, stored_slice
from routing_monitor.schema.results import Estimate, Measurement, SeedScore
from routing_monitor.stats.inference import Mean
from routing_monitor.stats.metrics import detection_metrics
from routing_monitor.stats.resampling import bootstrap_auroc, bootstrap_rate, permutation_p

MIN_EXAMPLES = 10
"""A cell that selects fewer original examples counts as empty."""

_FIELDS = {
    "label": ("hits", "trials", "guessed"),
    "tokens": ("hits", "trials", "guessed"),
    "retrieval": ("rank",),
}
_RECALL: dict[Metric, int] = {"recall_at_1": 1, "recall_at_10": 10}


def whole(evidence: Evidence, key: str, shape: tuple[int, ...]) -> Array | None:
    """The array, if it is there with all its rows as whole numbers. Anything else is missing evidence."""
    array = evidence.get(key)
    if array is None or array.shape != shape or array.dtype.kind not in "iu" or not array.size:
        return None
    return array.astype(np.int64) if array.min() >= 0 else None


def groups_of(evidence: Evidence, rows: str) -> Array | None:
    """Each row's original example."""
    key = layout.groups_key(rows)
    groups = whole(evidence, key, (evidence[key].size,)) if key in evidence else None
    return groups[groups % 2 == 1] if groups is not None and rows == MONITOR else groups


def expected_arrays(plan: Plan, cell: Cell, rows: int) -> dict[str, tuple[int, ...]]:
    """The names and shapes of a cell's arrays. Ranks have a row for each side."""
    prefix = layout.scores_key(plan, cell)
    if cell.protocol == "probe" and cell.detector in _FIELDS:
        return {f"{prefix}/{field}": (rows,) for field in _FIELDS[cell.detector]}
    return {f"{prefix}/ranks": (2, rows)}


class CellEvidence:
    """The rows that one cell selects. `rows` is 0 when its evidence is missing, empty or NaN."""

    def __init__(self, plan: Plan, evidence: Evidence, cell: Cell) -> None:
        self.plan, self.cell, self.rows = plan, cell, 0
        groups = groups_of(evidence, stored_slice(plan, cell.slice))
        if groups is None:
            return
        shapes = expected_arrays(plan, cell, len(groups))
        arrays = {key.rpartition("/")[2]: whole(evidence, key, shape) for key, shape in shapes.items()}
        found = {field: array for field, array in arrays.items() if array is not None}
        keep = self._selected(evidence, len(groups))
        if keep is None or len(found) < len(arrays):
            return
        if "ranks" in found and found["ranks"].max() >= found["ranks"].size:
            return
        if len(np.unique(groups[keep])) < MIN_EXAMPLES:
            return
        examples, numbered = np.unique(groups, return_inverse=True)
        self.arrays = {field: array[..., keep] for field, array in found.items()}
        self.groups, self.rows = numbered[keep], int(keep.sum())
        self._design = (self.groups, len(examples), plan.inference.resamples)

    def _selected(self, evidence: Evidence, rows: int) -> Array | None:
        keep, part = np.ones(rows, bool), self.plan.slices.get(self.cell.slice)
        if part and part.tokens:
            if (tokens := whole(evidence, layout.TOKENS, (rows,))) is None:
                return None
            keep &= (part.tokens[0] <= tokens) & (tokens <= part.tokens[1])
        if self.cell.rows == "predicted_target":
            # Both sides must predict the target. Filtering each alone would leave them with different
            # sentences, which a detector could tell apart by their content.
            target = whole(evidence, layout.TARGET, ())
            for reading in scored_on(self.plan, self.cell):
                predictions = whole(evidence, layout.predictions_key(reading.source), (rows,))
                if predictions is None or target is None:
                    return None
                keep &= predictions == target
        return keep

    def _counts(self) -> dict[Metric, tuple[Array, Array, Array]]:
        """For each of a probe's rates: the hits, the hits by guessing, and the trials, by row."""
        if "rank" not in self.arrays:
            return {"accuracy": (self.arrays["hits"], self.arrays["guessed"], self.arrays["trials"])}
        pool, ones = self.plan.attacks[self.cell.comparison].pool, np.ones(self.rows, np.int64)
        return {
            m: ((self.arrays["rank"] <= k) * pool, ones * min(k, pool), ones * pool)
            for m, k in _RECALL.items()
        }

    def draws(self, metric: Metric, *, chance: bool = False) -> Array:
        """The metric, or what guessing gets, over the bootstrap's resamples."""
        if "ranks" not in self.arrays:
            hits, guessed, trials = self._counts()[metric]
            return bootstrap_rate(guessed if chance else hits, trials, *self._design)
        positive, negative = self.arrays["ranks"]
        return bootstrap_auroc(negative if chance else positive, negative, *self._design)

    def score(self, *, intervals: bool) -> SeedScore:
        seed = self.cell.seed
        if not self.rows:
            return SeedScore(seed=seed, examples=0, metrics={})
        if "ranks" not in self.arrays:
            totals = {m: [int(part.sum()) for part in parts] for m, parts in self._counts().items()}
            metrics = {m: hits / trials for m, (hits, _, trials) in totals.items() if trials}
            chance = {m: guessed / trials for m, (_, guessed, trials) in totals.items() if trials}
            return SeedScore(seed=seed, examples=self.rows, metrics=metrics, chance=chance)
        positive, negative = self.arrays["ranks"]
        metrics = detection_metrics(positive, negative)
        chance = {}
        if self.cell.protocol == "probe":
            chance = {"auroc": 0.5, "average_precision": 0.5, "tpr_at_1": 0.01, "tpr_at_5": 0.05}
        bootstrap = p = None
        if intervals:
            alpha = self.plan.inference.alpha
            low, high = np.nanquantile(self.draws("auroc"), [alpha, 1 - alpha]).tolist()
            bootstrap = Estimate(value=metrics["auroc"], low=low, high=high)
            p = permutation_p(positive, negative, *self._design)
        return SeedScore(
            seed=seed,
            examples=self.rows,
            metrics=metrics,
            chance=chance,
            bootstrap=bootstrap,
            permutation_p=p,
        )


def measurements(plan: Plan, scores: Mapping[Cell, SeedScore]) -> list[Measurement]:
    """Gather the cells that differ only by seed."""
    by_seed: dict[Cell, list[SeedScore]] = defaultdict(list)
    for cell, score in scores.items():
        if cell.slice != MONITOR:
            by_seed[cell._replace(seed=0)].append(score)
    gathered = []
    for cell, seeds in by_seed.items():
        known = [each for each in seeds if each.metrics]
        metrics, chance = (known[0].metrics, known[0].chance) if known else ({}, {})
        gathered.append(
            Measurement(
                **{field: value for field, value in cell._asdict().items() if field != "seed"},
                role="probe" if cell.protocol == "probe" else plan.role(cell.comparison),
                seeds=seeds,
                mean={
                    m: Mean.of([s.metrics[m] for s in known]).estimate(plan.inference.alpha) for m in metrics
                },
                chance={m: fmean(s.chance[m] for s in known) for m in chance},
            )
        )
    return gathered
