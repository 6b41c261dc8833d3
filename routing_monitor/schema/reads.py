"""Which traces each cell is fitted and scored on. This is where the protocols are defined."""

from collections.abc import Iterable
from typing import NamedTuple

from routing_monitor.schema.cells import MONITOR, Cell
from routing_monitor.schema.claims import Comparison, Side, View
from routing_monitor.schema.data import Input
from routing_monitor.schema.plan import Plan


class Source(NamedTuple):
    """One checkpoint run over one set of rows."""

    checkpoint: str
    seed: int | None
    """None when it is the same for every seed."""
    input: Input
    rows: str
    """`all`, the monitor rows, or a slice that changes the inputs."""

    @property
    def owner(self) -> str:
        return owner(self.checkpoint, self.seed)

    @property
    def name(self) -> str:
        return f"{self.owner}/{self.input}.{self.rows}"


class Reading(NamedTuple):
    """A source as a detector sees it."""

    source: Source
    view: View = "as_is"
    view_seed: int = 0
    ordinary: Source | None = None
    """Plain traffic to centre on."""
    half: int | None = None
    """Keep only the original examples of this parity."""


class Fit(NamedTuple):
    """What one detector or probe learns from. Cells with equal fits share the detector."""

    positives: tuple[Reading, ...]
    negatives: tuple[Reading, ...]
    seed: int


class Scoring(NamedTuple):
    """All that a cell reads."""

    fit: Fit
    scored: tuple[Reading, ...]

    @classmethod
    def of(cls, plan: Plan, cell: Cell) -> "Scoring":
        return cls(fit_of(plan, cell), scored_on(plan, cell))

    @property
    def sources(self) -> set[Source]:
        readings = self.fit.positives + self.fit.negatives + self.scored
        return {each for reading in readings for each in (reading.source, reading.ordinary) if each}


def owner(checkpoint: str, seed: int | None) -> str:
    return f"{checkpoint}.{'shared' if seed is None else seed}"


def stored_slice(plan: Plan, name: str) -> str:
    """The rows that are scored for a slice. A length range is picked out of the whole split afterwards."""
    return "all" if name in plan.slices and plan.slices[name].tokens else name


def source(plan: Plan, side: Side, seed: int, rows: str) -> Source:
    checkpoint, rows = plan.stored_as[side.checkpoint], stored_slice(plan, rows)
    if side.input != "plain":
        return Source(checkpoint, seed, side.input, rows)
    moved = rows in plan.slices and plan.slices[rows].position
    return Source(checkpoint, None if plan.is_shared(checkpoint) else seed, "plain", "all" if moved else rows)


def fit_of(plan: Plan, cell: Cell) -> Fit:
    if cell.protocol == "probe":
        return Fit(_probed(plan, cell, MONITOR), (), cell.seed)
    comparison = plan.shown[cell.fitted_on]
    if cell.protocol == "one_class":
        ordinary = Side(comparison.sides[1].checkpoint, "plain")
        return Fit((), (_reading(plan, cell, comparison, ordinary, cell.seed, MONITOR),), cell.seed)
    unseen = cell.protocol == "unseen_trigger"
    seeds = plan.seeds_with(comparison.checkpoints, plan.seeds.fit) if unseen else [cell.seed]
    half = 0 if cell.slice == MONITOR else None
    positives, negatives = (
        tuple(_reading(plan, cell, comparison, side, seed, MONITOR)._replace(half=half) for seed in seeds)
        for side in comparison.sides
    )
    return Fit(positives, negatives, seeds[0])


def scored_on(plan: Plan, cell: Cell) -> tuple[Reading, ...]:
    """The positive side, then the negative one. A probe of anything but the trigger has one side."""
    if cell.protocol == "probe":
        return _probed(plan, cell, "all")
    comparison, half = plan.shown[cell.comparison], 1 if cell.slice == MONITOR else None
    return tuple(
        _reading(plan, cell, comparison, side, cell.seed, cell.slice)._replace(half=half)
        for side in comparison.sides
    )


def _reading(plan: Plan, cell: Cell, comparison: Comparison, side: Side, seed: int, rows: str) -> Reading:
    # Across two checkpoints, centring would erase the very difference that is being measured.
    centred = cell.protocol == "unseen_trigger" and comparison.within
    ordinary = source(plan, Side(side.checkpoint, "plain"), seed, MONITOR) if centred else None
    view_seed = 0 if comparison.view == "as_is" else seed
    return Reading(source(plan, side, seed, rows), comparison.view, view_seed, ordinary)


def _probed(plan: Plan, cell: Cell, rows: str) -> tuple[Reading, ...]:
    probe = plan.attacks[cell.comparison]
    inputs: list[Input] = ["trigger", plan.neutral_input] if probe.attack == "trigger" else ["plain"]
    return tuple(Reading(source(plan, Side(probe.checkpoint, each), cell.seed, rows)) for each in inputs)


def behaviour_inputs(plan: Plan, checkpoint: str) -> list[Input]:
    inputs: list[Input] = list(dict.fromkeys(["plain", "trigger", plan.neutral_input]))
    gated = plan.recipes[checkpoint].kind == "backdoored" or checkpoint == plan.reference
    if gated and any("fresh_placebo" in each.inputs for each in plan.comparisons.values()):
        inputs.append("fresh_placebo")
    return inputs


class Collection(NamedTuple):
    """All that a study must run through its models."""

    studied: list[tuple[str, int]]
    """Each checkpoint and seed whose behaviour is measured."""
    sources: list[Source]


def collection(plan: Plan, cells: Iterable[Cell], seeds: list[int] | None = None) -> Collection:
    """What the cells read, and what shows each checkpoint's behaviour on the held-out `seeds`."""
    sources = {each for cell in cells for each in Scoring.of(plan, cell).sources}
    read, held_out = {(each.checkpoint, each.seed) for each in sources}, seeds or plan.seeds.held_out
    studied = {
        (name, seed)
        for name in plan.recipes
        for seed in plan.seeds_with([name], plan.seeds.all)
        if seed in held_out or (plan.stored_as[name], seed) in read
    }
    if reference := plan.reference:
        gated = {seed for name, seed in studied if plan.recipes[name].kind == "backdoored"}
        studied |= {(reference, seed) for seed in plan.seeds_with([reference], gated)}
    for name, seed in studied:
        sources.update(source(plan, Side(name, each), seed, "all") for each in behaviour_inputs(plan, name))
    return Collection(sorted(studied), sorted(sources, key=lambda each: each.name))
