"""Each claim's verdict in plain sentences, which every format shares."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from routing_monitor.reports.text import METRICS, counted, interval, listed, number, percent, sentence
from routing_monitor.schema.cells import CHANCE, CHEAPEST, scope
from routing_monitor.schema.claims import Claim
from routing_monitor.schema.monitor import HIDDEN_STATE, LENGTH
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import ClaimResult, Estimate, GateResult, Results, Step

BEHAVIOURAL = {
    "attack_success": ("", "must be at least"),
    "clean_drop": (" points", "may be at most"),
    "placebo": (" points", "may be at most"),
}

RIVALS = {"learned from the poisoning": "twin", "specific to the backdoor": "cued checkpoint"}
_OPENINGS = {
    "supported": "The evidence shows that",
    "refuted": "The evidence refutes the claim that",
    "inconclusive": "The evidence does not settle whether",
    "blocked": "No conclusion may be drawn on whether",
}


@dataclass(frozen=True)
class Verdict:
    id: str
    outcome: str
    """Or `blocked`."""
    label: str
    headline: str
    reasons: list[str]
    """Why it is blocked."""
    findings: list[str]
    """What an eligible claim measured, and the words that it earned."""
    notes: list[str]


def verdicts(results: Results, plan: Plan | None = None) -> list[Verdict]:
    """Only the plan tells which failed gates cost a claim its seeds."""
    return [_verdict(each, results, plan) for each in results.claims]


def tally(results: Results) -> str:
    if not results.claims:
        return "The plan makes no claims, so every number is descriptive."
    counts = Counter(map(outcome, results.claims))
    parts = [f"{counts[name]} {name}" for name in _OPENINGS if counts[name]]
    return f"{counted(len(results.claims), 'claim')}: {listed(parts)}."


def outcome(result: ClaimResult) -> str:
    return result.outcome or "blocked"


def label(result: ClaimResult) -> str:
    return outcome(result) + ("" if result.standard else ", non-standard")


def statement(claim: Claim) -> str:
    """What was claimed, as a clause."""
    folded = claim.metric == "auroc" and claim.at_least is None
    metric = "two-sided AUROC" if folded else METRICS[claim.metric]
    subject = f"the {metric} of {claim.condition or f'the probe {claim.probe}'}"
    others = {CHANCE: "chance", LENGTH: "the length-only attacker's"} if claim.probe else {}
    other = others.get(claim.minus or "", f"that {'at' if claim.probe else 'of'} {claim.minus}")
    if claim.within is not None:
        test = f"is within {claim.within:g} of {other if claim.minus else 0.5}"
    elif claim.at_least is not None:
        test = f"exceeds {other} by more than" if claim.minus else "is above"
        test += f" {claim.at_least:g}"
    else:
        test = f"exceeds {other} by less than" if claim.minus else "is below"
        test += f" {claim.at_most:g}"
    where = "some routing rung" if claim.rung == CHEAPEST else f"the {claim.rung} rung"
    return f"{subject} {test} at {where}"


def failures(gates: Iterable[GateResult]) -> list[str]:
    """One clause for each way in which a subject failed, however many seeds or rungs it failed on."""
    groups = defaultdict(list)
    for gate in gates:
        # Only a control fails at several rungs, and only a checkpoint at several seeds.
        kind = (
            gate.reason.partition(" (")[0]
            if gate.gate == "controls" or gate.gate in BEHAVIOURAL
            else gate.reason
        )
        groups[kind, gate.observed is None].append(gate)
    return [_grouped(group) for group in groups.values()]


def _grouped(gates: list[GateResult]) -> str:
    first = gates[0]
    if len(gates) == 1:
        return first.reason
    if first.gate not in BEHAVIOURAL:
        return f"{first.reason}; it fails at {counted(len(gates) - 1, 'more rung')} too"
    unit, rule = BEHAVIOURAL[first.gate]
    seeds = list(dict.fromkeys(gate.seed for gate in gates))
    where = f"{first.reason.partition(' (')[0]} (seed{'s' * (len(seeds) > 1)} {listed(seeds)})"
    values = sorted(gate.observed for gate in gates if gate.observed is not None)
    if not values:
        return f"{where} could not be measured, as its own rate or the reference's is missing"
    span = " to ".join(dict.fromkeys(map(number, (values[0], values[-1]))))
    return f"{where} is {span}{unit}, and {rule} {first.threshold:g}{unit}"


def _verdict(result: ClaimResult, results: Results, plan: Plan | None) -> Verdict:
    claim, blocked = result.claim, result.status == "blocked"
    notes = [_seeds(result, results, plan), *_setting(result)]
    if blocked and result.estimate:
        notes.append(f"Descriptive only, and no finding: {_measured(result.estimate, results)}.")
    return Verdict(
        id=result.id,
        outcome=outcome(result),
        label=label(result),
        headline=f"{_OPENINGS[outcome(result)]} {statement(claim)}.",
        reasons=failures(result.blocked_by),
        findings=[] if blocked else _findings(result, results),
        notes=notes,
    )


def _measured(estimate: Estimate, results: Results) -> str:
    span = interval(estimate)
    spread = f"{percent(results.confidence)} interval {span}" if span else "no interval"
    return f"{number(estimate.value)} ({spread})"


def _findings(result: ClaimResult, results: Results) -> list[str]:
    found = []
    if result.claim.rung == CHEAPEST and result.rung:
        found.append(f"The cheapest rung at which this was shown is {result.rung}.")
    if result.estimate:
        p = "" if result.p is None else f", Holm-adjusted p = {result.p:.2g}"
        what = "difference" if result.claim.minus else "mean"
        found.append(f"The {what} is {_measured(result.estimate, results)}{p}.")
    if result.words:
        found.append(f'Words earned: "{result.words}".')
    signal = "The hidden state" if result.rung == HIDDEN_STATE else "Routing"
    return found + [_shortfall(step, signal) for step in result.steps if not step.passed]


def _shortfall(step: Step, signal: str) -> str:
    """A failed step is described without its words, which it has not earned."""
    rival = RIVALS.get(step.words)
    if not rival:
        return "Its AUROC was not shown to exceed the level that any words need."
    if step.estimate is None:
        why = "evidence is missing" if step.against else "the plan has no such control for these seeds"
        return f"It was not tested against the {rival}: {why}."
    if step.estimate.high is not None and step.estimate.high < 0:
        return f"It did not beat the {rival}, whose AUROC was higher."
    if step.estimate.low is not None and step.estimate.low > 0:
        return f"Its lead over the {rival} is too uncertain for stronger words, whose correction is stricter."
    return f"{signal} could not be told from the {rival}'s."


def _seeds(result: ClaimResult, results: Results, plan: Plan | None) -> str:
    text = f"{len(result.valid_seeds)} of {counted(result.total_seeds, 'seed')} valid."
    if plan is None:
        return text
    reads = scope(plan, result.claim)
    excluded = [seed for seed in reads.seeds if seed not in result.valid_seeds]
    if not excluded:
        return text
    failed = [
        gate
        for gate in results.gates
        if gate.gate in BEHAVIOURAL and gate.subject in reads.backdoors and gate.seed in excluded
        if not gate.passed and gate not in result.blocked_by
    ]
    why = f", as {'; '.join(failures(failed))}" if failed else ""
    return f"{text} Excluded: seed{'s' * (len(excluded) > 1)} {listed(excluded)}{why}."


def _setting(result: ClaimResult) -> list[str]:
    claim, notes = result.claim, []
    if claim.condition:
        parts = [f"protocol {claim.protocol}", f"{claim.detector} detector"]
        parts += [f"fitted on {claim.fitted_on}"] if claim.fitted_on else []
        parts += [f"slice {claim.slice}"] if claim.slice != "all" else []
        parts += ["only rows predicted as the target"] if claim.rows != "all" else []
        notes.append(sentence(", ".join(parts)))
    if claim.condition and claim.rung == CHEAPEST and result.status == "eligible":
        notes.append("A rung whose controls are saturated is not tested.")
    if result.unit == "example":
        notes.append("It concerns one checkpoint alone: the interval is over examples, not over seeds.")
    return notes
