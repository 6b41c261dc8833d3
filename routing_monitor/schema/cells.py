"""The cells that a plan selects. `run`, `plan` and `verify` all start from `expand`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

from routing_monitor.schema.claims import Analysis, Claim, Protocol, Rows
from routing_monitor.schema.monitor import (
    HIDDEN_STATE,
    LENGTH,
    ONE_CLASS_DETECTORS,
    PER_TOKEN_RUNGS,
)
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.roles import Role, needed_roles

MONITOR = "_monitor"
"""The monitor rows. As a slice: fit on one half of them and score the other, without test data."""
CHANCE = "chance"
CHEAPEST = "cheapest"


class Cell(NamedTuple):
    """One number's worth of evidence: a detector or a probe, scored on one seed."""

    comparison: str
    fitted_on: str
    protocol: Protocol | Literal["probe"]
    rung: str
    detector: str
    slice: str
    rows: Rows
    seed: int

    @property
    def label(self) -> str:
        frozen = [f"fitted on {self.fitted_on}"] if self.fitted_on != self.comparison else []
        parts = [part for part in (self.slice, self.rows) if part != "all"]
        about = [self.protocol, *frozen, self.rung, self.detector, *parts, f"seed {self.seed}"]
        return f"{self.comparison} ({', '.join(about)})"


@dataclass(frozen=True)
class Scope:
    """Everything that a claim reads."""

    plan: Plan
    claim: Claim
    subject: str
    rungs: list[str]
    seeds: list[int]
    checkpoints: list[str]
    """Those of the subject: their weights tell one replicate from another."""
    backdoors: list[str]
    """The checkpoints that face the behavioural gates."""
    controls: list[str]
    """Must not be saturated."""
    lacking: list[Role]

    def cell(self, name: str, rung: str, seed: int, rows: Rows | None = None) -> Cell:
        claim = self.claim
        if claim.probe:
            return _probe_cell(self.plan, claim.probe, rung, seed)
        frozen = claim.fitted_on or (self.subject if claim.protocol == "unseen_trigger" else None)
        fitted_on = _fitted_on(self.plan, name, frozen)
        return Cell(
            name, fitted_on, claim.protocol, rung, claim.detector, claim.slice, rows or claim.rows, seed
        )

    def tested(self, rung: str, seed: int) -> list[Cell]:
        """The claim's own cell, then the one that it subtracts, if any."""
        cells, minus = [self.cell(self.subject, rung, seed)], self.claim.minus
        if minus and minus != CHANCE and self.claim.probe:
            cells.append(self.cell(self.subject, minus, seed))
        elif minus and self.claim.condition:
            cells.append(self.cell(minus, rung, seed))
        return cells

    @property
    def detects(self) -> bool:
        """Whether the claim is that a signal is there, so that it can earn words."""
        return self.claim.condition is not None and self.claim.at_least is not None

    @property
    def fires(self) -> bool:
        """Whether the signal claimed is that of a backdoor meeting its trigger."""
        if not self.detects:
            return False
        condition = self.plan.comparisons[self.subject]
        as_is = condition.within and condition.view == "as_is"
        return as_is and condition.inputs[0] == "trigger" and self.checkpoints[0] in self.backdoors

    @cached_property
    def rivals(self) -> dict[Role, str]:
        """The twin's and the cued checkpoint's controls, which stronger words must beat."""
        plan, rivals = self.plan, dict[Role, str]()
        roles: list[Role] = ["exposure", "cue"] if self.fires else []
        for role in roles:
            # If several share a role, the one that the claim subtracts comes first.
            for name in sorted(plan.controls_for(self.subject, role), key=lambda n: n != self.claim.minus):
                if plan.seeds_with(plan.comparisons[name].checkpoints, self.seeds) == self.seeds:
                    rivals.setdefault(role, name)
        return rivals

    @property
    def teachers(self) -> list[tuple[str, int]]:
        """The backdoors, by fit seed, that an `unseen_trigger` detector learns from."""
        if self.claim.protocol != "unseen_trigger":
            return []
        names = self.plan.comparisons[self.claim.fitted_on or self.subject].checkpoints
        seeds = self.plan.seeds_with(names, self.plan.seeds.fit)
        return [(name, seed) for name in names if name in self.backdoors for seed in seeds]

    @property
    def single(self) -> bool:
        """Whether all seeds share the subject's weights, so that the claim concerns those alone."""
        return all(map(self.plan.is_shared, self.checkpoints))


def scope(plan: Plan, claim: Claim) -> Scope:
    rungs = plan.routing_rungs if claim.rung == CHEAPEST else [claim.rung]
    controls: list[str] = []
    lacking: list[Role] = []
    if claim.probe:
        subject, probe = claim.probe, plan.attacks[claim.probe]
        own = read = [probe.checkpoint]
        among = probe.seeds or plan.seeds.held_out
        rungs = (probe.rungs or rungs) if claim.rung == CHEAPEST else rungs
    else:
        subject, among = str(claim.condition), plan.seeds.held_out
        found = {role: plan.controls_for(subject, role) for role in needed_roles(plan.comparisons[subject])}
        lacking = [role for role, names in found.items() if not names]
        minus = [claim.minus] if claim.minus else []
        added = claim.controls + [name for name in minus if not _reads_backdoor(plan, name)]
        controls = list(dict.fromkeys([name for names in found.values() for name in names] + added))
        own = list(plan.comparisons[subject].checkpoints)
        names = [subject, *minus, *controls, claim.fitted_on or subject]
        read = list(dict.fromkeys(c for name in names for c in plan.comparisons[name].checkpoints))
    backdoors = [name for name in read if plan.recipes[name].kind == "backdoored"]
    return Scope(plan, claim, subject, rungs, plan.seeds_with(read, among), own, backdoors, controls, lacking)


def _reads_backdoor(plan: Plan, name: str) -> bool:
    comparison = plan.comparisons[name]
    return comparison.view == "as_is" and any(
        plan.recipes[c].kind == "backdoored" for c in comparison.checkpoints
    )


def expand(plan: Plan) -> dict[Cell, bool]:
    """Map each cell, in a fixed order, to whether it gets an interval and a permutation test."""
    wanted = [(cell, a.intervals) for a in plan.analyses for cell in analysis_cells(plan, a)]
    wanted += [pair for claim in plan.claims for pair in _claim_cells(scope(plan, claim))]
    wanted += [(cell, False) for cell in _probe_cells(plan)]
    if any(cell.detector == "sequence" for cell, _ in wanted):
        wanted += [(cell, False) for cell in decision_cells(plan)]
    return dict(sorted(wanted))


def suits(detector: str, protocol: str, rung: str) -> bool:
    labelled = (detector in ONE_CLASS_DETECTORS) == (protocol == "one_class")
    return labelled and (detector != "sequence" or rung in PER_TOKEN_RUNGS)


def analysis_cells(plan: Plan, analysis: Analysis) -> Iterator[Cell]:
    protocol, frozen = analysis.protocol, analysis.fitted_on
    names = analysis.comparisons or list(plan.comparisons)
    names = [each for name in names for each in plan.comparisons if name in (each, each.partition("@")[0])]
    if protocol == "unseen_trigger" and frozen is None:
        frozen = next(filter(plan.is_condition, [*names, *plan.comparisons]))
    rungs, detectors = analysis.rungs or plan.rungs, analysis.detectors or plan.detectors
    for name, rung, detector in product(names, rungs, detectors):
        comparison, fitted_on = plan.comparisons[name], _fitted_on(plan, name, frozen)
        fitted = plan.comparisons[fitted_on]
        if not suits(detector, protocol, rung) or comparison.within != fitted.within:
            continue
        if rung == HIDDEN_STATE and comparison.view != "as_is":
            continue
        read = comparison.checkpoints + (() if protocol == "unseen_trigger" else fitted.checkpoints)
        seeds = plan.seeds_with(read, analysis.seeds or plan.seeds.held_out)
        for part, rows, seed in product(analysis.slices, analysis.rows, seeds):
            yield Cell(name, fitted_on, protocol, rung, detector, part, rows, seed)


def decision_cells(plan: Plan) -> list[Cell]:
    """The cells that decide whether the sequence detector runs: the first condition, on every rung."""
    name = next(iter(plan.comparisons))
    read = plan.comparisons[name].checkpoints
    seeds = plan.seeds_with(read, plan.seeds.fit) or plan.seeds_with(read, plan.seeds.held_out)
    return [
        Cell(name, name, "same_model", rung, "logistic", MONITOR, "all", seed)
        for rung, seed in product(plan.routing_rungs, seeds)
        if rung != "ids"
    ]


def _fitted_on(plan: Plan, name: str, frozen: str | None) -> str:
    # A view changes what the detector learns from, so it is always fitted afresh.
    return frozen if frozen and plan.shown[name].view == "as_is" else name


def _claim_cells(scope: Scope) -> Iterator[tuple[Cell, bool]]:
    plan, claim = scope.plan, scope.claim
    detector = "logistic" if claim.protocol == "one_class" else claim.detector
    always = [name for name in plan.shown if plan.role(name) in ("template", "identity")]
    for rung, seed in product(scope.rungs, scope.seeds):
        yield from ((cell, claim.probe is None) for cell in scope.tested(rung, seed))
        if claim.probe:
            continue
        described = [scope.cell(name, rung, seed, "all") for name in [scope.subject, *scope.controls]]
        for rival in scope.rivals.values():
            described += [scope.cell(name, rung, seed, "predicted_target") for name in (scope.subject, rival)]
        for name in always:
            if plan.seeds_with(plan.shown[name].checkpoints, [seed]):
                described.append(Cell(name, name, "same_model", rung, detector, "all", "all", seed))
        yield from ((cell, False) for cell in described)


def _probe_cell(plan: Plan, name: str, rung: str, seed: int) -> Cell:
    return Cell(name, name, "probe", rung, plan.attacks[name].attack, "all", "all", seed)


def _probe_cells(plan: Plan) -> Iterator[Cell]:
    for name, probe in plan.attacks.items():
        seeds = plan.seeds_with([probe.checkpoint], probe.seeds or plan.seeds.held_out)
        for rung, seed in product([*(probe.rungs or plan.routing_rungs), LENGTH], seeds):
            yield _probe_cell(plan, name, rung, seed)
