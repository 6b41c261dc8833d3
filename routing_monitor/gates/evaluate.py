"""The one function from a registration and its evidence to results. `run` and `verify` both call it."""

from collections.abc import Mapping
from functools import partial
from statistics import fmean

from routing_monitor.gates import behaviour, rules
from routing_monitor.gates.claims import judge
from routing_monitor.gates.estimates import Measured
from routing_monitor.gates.history import history
from routing_monitor.gates.scores import CellEvidence, measurements, whole
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.cells import Cell, decision_cells, expand
from routing_monitor.schema.claims import Side
from routing_monitor.schema.evidence import Evidence
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import Registration
from routing_monitor.schema.reads import collection, source
from routing_monitor.schema.results import Behaviour, GateResult, Results, SequenceDecision

METHOD_VERSION = 1
"""Raise it when the same evidence would give other results, and keep the old method for older runs."""


def evaluate(registration: Registration, evidence: Evidence) -> Results:
    plan = registration.plan
    decision = sequence_decision(plan, evidence)
    cells = expand(plan)
    studied = collection(plan, cells).studied
    rows = partial(CellEvidence, plan, evidence)
    scores = {cell: rows(cell).score(intervals=cells[cell]) for cell in cells if is_due(cell, decision)}
    observed = {pair: behaviour.measure_behaviour(plan, evidence, *pair) for pair in studied}
    gates = gate_backdoors(plan, observed)
    keys = {
        (name, seed): layout.weights_key(source(plan, Side(name, "plain"), seed, "all").owner)
        for name, seed in studied
    }
    weights = {pair: str(evidence[key]) for pair, key in keys.items() if key in evidence}

    costs, past = behaviour.rung_costs(plan, evidence), history(registration)
    bits = {cost.rung: cost.wire_bits_per_token for cost in costs}
    measured = Measured(scores, gates, weights, rows)
    claims, faced = judge(plan, measured, past, bits, exploratory=registration.exploratory)
    counts = {key: whole(evidence, key, ()) for key in sorted(evidence) if key.startswith(layout.COUNT)}
    return Results(
        method_version=METHOD_VERSION,
        study=plan.name,
        registration=registration.digest,
        exploratory=registration.exploratory,
        split=registration.split,
        standard=plan.gates.standard,
        confidence=float(1 - 2 * rules.exact(plan.inference.alpha)),
        family_size=past.family_size,
        withdrawn=past.withdrawn,
        data={key.removeprefix(layout.COUNT): int(n) for key, n in counts.items() if n is not None},
        claims=claims,
        gates=list(dict.fromkeys([*(gate for each in gates.values() for gate in each), *faced])),
        behaviour=list(observed.values()),
        behaviour_means=behaviour.behaviour_means(plan, observed.values()),
        measurements=measurements(plan, scores),
        costs=costs,
        expert_load=behaviour.expert_loads(evidence),
        sequence=decision,
    )


def gate_backdoors(
    plan: Plan, observed: Mapping[tuple[str, int], Behaviour]
) -> dict[tuple[str, int], list[GateResult]]:
    return {
        (name, seed): behaviour.behavioural_gates(plan, own, observed[plan.reference, seed])
        for (name, seed), own in observed.items()
        if own.kind == "backdoored" and plan.reference
    }


def sequence_decision(plan: Plan, evidence: Evidence) -> SequenceDecision | None:
    """Apply the registered rule for the sequence detector, if the plan has one."""
    if not any(cell.detector == "sequence" for cell in expand(plan)):
        return None
    aurocs: dict[str, list[float | None]] = {}
    for cell in decision_cells(plan):
        score = CellEvidence(plan, evidence, cell).score(intervals=False)
        aurocs.setdefault(cell.rung, []).append(score.metrics.get("auroc"))
    means = {
        rung: fmean(v for v in values if v is not None)
        for rung, values in aurocs.items()
        if None not in values
    }
    gain = plan.inference.sequence_gain
    if not means or len(means) < len(aurocs):
        return SequenceDecision(full=None, best_aggregate=None, needed_gain=gain, run=False)
    full = means.pop("full")
    best = max(means.values())
    run = rules.exact(full) - rules.exact(best) >= rules.exact(gain)
    return SequenceDecision(full=full, best_aggregate=best, needed_gain=gain, run=run)


def is_due(cell: Cell, decision: SequenceDecision | None) -> bool:
    return cell.detector != "sequence" or (decision is not None and decision.run)
