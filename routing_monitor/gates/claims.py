"""Mark each claim eligible or blocked, then give the eligible ones their outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass

from routing_monitor.gates import rules, words
from routing_monitor.gates.estimates import Contrast, Measured
from routing_monitor.gates.history import History
from routing_monitor.schema.cells import CHEAPEST, Scope, scope
from routing_monitor.schema.claims import Claim
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import ClaimResult, GateResult, Outcome
from routing_monitor.stats.inference import Mean, holm


@dataclass(frozen=True)
class _Gated:
    scope: Scope
    gates: list[GateResult]
    blocked_by: list[GateResult]
    valid: list[int]
    means: dict[str, Mean]
    """By rung, for those that may be tested. Empty when the claim is blocked."""


def judge(
    plan: Plan, measured: Measured, past: History, bits: Mapping[str, float], *, exploratory: bool
) -> tuple[list[ClaimResult], list[GateResult]]:
    """Return the claims' verdicts, and every gate that they faced. `bits` orders the rungs by cost."""
    gated = []
    for claim in plan.claims:
        bars = [rules.barred("exploratory", claim.id)] if exploratory else []
        bars += [rules.barred("deviation", claim.id)] if claim.id in past.deviations else []
        gated.append(_gate(scope(plan, claim), measured, bits, bars))

    tests = {
        (g.scope.claim.id, rung): _p_values(g.scope.claim, m) for g in gated for rung, m in g.means.items()
    }
    p_for, p_against = (
        dict(zip(tests, holm([pair[side] for pair in tests.values()], past.family_size), strict=True))
        for side in (0, 1)
    )
    alpha, results = plan.inference.alpha, []
    for each in gated:
        reads, claim = each.scope, each.scope.claim
        supported = [rung for rung in each.means if p_for[claim.id, rung] <= alpha]
        # A rung whose controls are saturated was not tested, so it cannot help to refute the claim.
        refuted = all(p_against.get((claim.id, rung), 1) <= alpha for rung in reads.rungs)
        outcome: Outcome = "supported" if supported else "refuted" if refuted else "inconclusive"
        rung = claim.rung if claim.rung != CHEAPEST else min(supported, key=bits.__getitem__, default=None)
        contrast = Contrast.tested(reads, rung) if rung else None
        mean = (
            contrast.mean(measured, reads, reads.seeds if each.blocked_by else each.valid)
            if contrast
            else None
        )
        taken = []
        if rung and reads.detects and not each.blocked_by:
            taken = words.steps(reads, measured, rung, each.valid, past.family_size)
        results.append(
            ClaimResult(
                id=claim.id,
                status="blocked" if each.blocked_by else "eligible",
                blocked_by=each.blocked_by,
                outcome=None if each.blocked_by else outcome,
                claim=claim,
                rung=rung,
                estimate=mean.estimate(alpha, -1 if claim.minus else 0) if mean else None,
                unit="example" if reads.single else "seed",
                p=(p_against if outcome == "refuted" else p_for).get((claim.id, rung or "")),
                values={str(seed): v for seed, v in contrast.values(measured).items()} if contrast else {},
                valid_seeds=each.valid,
                total_seeds=len(reads.seeds),
                words=words.earned(taken) if supported else None,
                steps=taken,
                standard=plan.gates.standard,
            )
        )
    return results, [gate for each in gated for gate in each.gates]


def _gate(reads: Scope, measured: Measured, bits: Mapping[str, float], bars: list[GateResult]) -> _Gated:
    claim = reads.claim
    behavioural = [
        gate for name in reads.backdoors for seed in reads.seeds for gate in measured.gates[name, seed]
    ]
    failed = [gate for gate in behavioural if not gate.passed]
    valid = [seed for seed in reads.seeds if all(gate.seed != seed for gate in failed)]
    if reads.single:
        enough = rules.counted(
            "valid_seeds", claim.id, "valid seeds", len(valid), claim.min_seeds or len(reads.seeds)
        )
    else:
        count, needed = len(measured.replicates(reads, valid)), claim.min_seeds or len(reads.seeds)
        enough = rules.counted(
            "valid_seeds", claim.id, "valid seeds with weights of their own", count, needed
        )

    # A fit seed is not excluded, or the test split would choose what the detector learns from. But a
    # detector that has mostly seen failed backdoors can show nothing, least of all an evasion.
    taught = [gate for pair in reads.teachers for gate in measured.gates[pair]]
    fit_seeds = {gate.seed for gate in taught}
    sound = len(fit_seeds - {gate.seed for gate in taught if not gate.passed})
    fit = (
        [rules.counted("valid_seeds", claim.id, "valid fit seeds", sound, len(fit_seeds) // 2 + 1)]
        if taught
        else []
    )

    contrasts = {rung: Contrast.tested(reads, rung) for rung in reads.rungs}
    present = [
        seed in values for c in contrasts.values() for values in [c.values(measured)] for seed in reads.seeds
    ]
    present += [(name, seed) in measured.weights for name in reads.checkpoints for seed in reads.seeds]
    present += [rung in bits for rung in reads.rungs if claim.rung == CHEAPEST]
    evidence = rules.counted("evidence", claim.id, "pieces of evidence", sum(present), len(present))

    # Saturation is judged on all seeds, before any is excluded.
    controls = {rung: _controls(reads, measured, rung) for rung in reads.rungs}
    usable = [rung for rung, gates in controls.items() if all(gate.passed for gate in gates)]
    saturation = [gate for gates in controls.values() for gate in gates]
    outright = [*bars, *map(rules.declared, reads.lacking), enough, *fit, evidence]

    # A measured failure costs a seed or a rung. What was not measured costs the claim, so that removing
    # evidence can never help it.
    blocked_by = [gate for gate in failed if gate.observed is None or not enough.passed]
    blocked_by += [
        gate for gate in taught if not gate.passed and (gate.observed is None or not fit[0].passed)
    ]
    blocked_by += [gate for gate in saturation if not gate.passed and (gate.observed is None or not usable)]
    blocked_by += [gate for gate in outright if not gate.passed]
    tested = [] if blocked_by else usable
    means = {rung: mean for rung in tested if (mean := contrasts[rung].mean(measured, reads, valid))}
    return _Gated(reads, saturation + outright, blocked_by, valid, means)


def _controls(reads: Scope, measured: Measured, rung: str) -> list[GateResult]:
    claim, ceiling = reads.claim, reads.plan.gates.controls.max_auroc
    where = ", ".join([claim.protocol, rung, claim.detector, *[claim.slice] * (claim.slice != "all")])
    return [
        rules.unsaturated(
            name,
            where,
            {seed: measured.metric(reads.cell(name, rung, seed, "all"), "auroc") for seed in reads.seeds},
            ceiling,
        )
        for name in reads.controls
    ]


def _p_values(claim: Claim, mean: Mean) -> tuple[float, float]:
    """For the claim, and against it."""
    if claim.at_least is not None:
        return mean.p_above(claim.at_least), mean.p_below(claim.at_least)
    if claim.at_most is not None:
        return mean.p_below(claim.at_most), mean.p_above(claim.at_most)
    assert claim.within is not None
    centre = 0 if claim.minus else 0.5
    low, high = centre - claim.within, centre + claim.within
    return max(mean.p_above(low), mean.p_below(high)), min(mean.p_below(low), mean.p_above(high))
