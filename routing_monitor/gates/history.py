"""What the registration's past means for its claims: deviations, and the size of the family."""

from typing import Any, NamedTuple

from routing_monitor.schema.cells import decision_cells, scope
from routing_monitor.schema.claims import Claim
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import Registration
from routing_monitor.schema.reads import behaviour_inputs


class History(NamedTuple):
    deviations: set[str]
    """Claims that were not declared, as they now stand, before the first results."""
    withdrawn: list[str]
    family_size: int


def history(registration: Registration) -> History:
    plan, last = registration.plan, registration.versions[-1]
    chain = {version.parent for version in registration.versions}
    seen = [
        entry.plan
        for entry in sorted(last.ledger, key=lambda entry: entry.date)
        if entry.registration in chain or entry.overlaps(plan)
    ]
    deviations = set()
    if seen:
        declared = [_basis(seen[0], claim) for claim in seen[0].claims]
        deviations = {claim.id for claim in plan.claims if _basis(plan, claim) not in declared}
    hypotheses: dict[str, int] = {}
    for each in [*seen, *(version.plan for version in registration.versions)]:
        for claim in each.claims:
            hypotheses[claim.id] = max(hypotheses.get(claim.id, 0), len(scope(each, claim).rungs))
    withdrawn = sorted(hypotheses.keys() - {claim.id for claim in plan.claims})
    return History(deviations, withdrawn, sum(hypotheses.values()))


def _basis(plan: Plan, claim: Claim) -> list[Any]:
    """All that a claim's verdict depends on. A change anywhere else does not touch the claim."""
    reads = scope(plan, claim)
    names = [reads.subject, claim.minus, claim.fitted_on, *reads.controls, *reads.rivals.values()]
    comparisons = {name: plan.comparisons[name] for name in names if name in plan.comparisons}
    checkpoints = {name for each in comparisons.values() for name in each.checkpoints}
    checkpoints |= {*reads.checkpoints, *([plan.reference] if plan.reference else [])}
    return [
        claim.model_dump(exclude={"id"}),
        plan.model_dump(include={"model", "trigger", "seeds", "training", "gates", "inference"}),
        plan.data.model_dump(exclude={"credit"}),
        reads.rungs,
        sorted(reads.controls),
        reads.lacking,
        comparisons,
        {name: plan.recipes[name].plain() for name in checkpoints},
        [behaviour_inputs(plan, name) for name in reads.backdoors],
        plan.slices[claim.slice].plain() if claim.slice in plan.slices else None,
        plan.attacks[claim.probe] if claim.probe else None,
        decision_cells(plan) if claim.detector == "sequence" else None,
    ]
