"""What follows the verdicts, in order."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from routing_monitor.reports import notices, tables
from routing_monitor.reports.blocks import Block, Facts, Picture, Section, Table
from routing_monitor.reports.text import counted, listed, number, percent
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import Provenance, Registration
from routing_monitor.schema.results import Results, SequenceDecision

MAX_DETECTION_TABLES = 12


def sections(
    results: Results, registration: Registration, provenance: Provenance, pictures: Sequence[Picture]
) -> list[Section]:
    """Empty tables, and sections with nothing in them, are left out."""
    plan = registration.plan
    method = notices.method(results, plan) if results.claims else ""
    credit = f"Credit: {plan.data.credit}" if plan.data.credit else ""
    parts: dict[str, list[Block]] = {
        "Gates": [tables.gates_by_seed(results, plan), tables.claim_gates(results)],
        "Behaviour": [tables.behaviour(results), tables.behaviour_by_seed(results)],
        "Figures": [*pictures],
        "Measurements": _measurements(results, plan),
        "Tests": [method, tables.steps(results), tables.claims(results), tables.claim_seeds(results)],
        "Bandwidth": [tables.costs(results)],
        "Privacy": [tables.privacy(results, plan)],
        "Data": [f"The {results.split} split was scored.", credit, tables.data(results)],
        "Deviations": _deviations(results, registration, provenance),
        "Limits": [notices.limits(results, plan)],
        "Provenance": _provenance(results, provenance),
    }
    kept = {
        title: [b for b in blocks if (b.rows if isinstance(b, Table) else b)]
        for title, blocks in parts.items()
    }
    return [Section(title, blocks) for title, blocks in kept.items() if blocks]


def _measurements(results: Results, plan: Plan) -> list[Block]:
    detection = tables.detection(results, plan)
    cells = sum(len(each.seeds) for each in results.measurements)
    more = len(detection) - MAX_DETECTION_TABLES
    return [
        "Everything here is descriptive: means over seeds before any is excluded, with "
        f"{percent(results.confidence)} t intervals. Every metric is in "
        f"tables/measurements.csv, and each of {counted(cells, 'cell')} in tables/cells.csv.",
        *tables.standing_controls(results, plan),
        _sequence(results.sequence) if results.sequence else "",
        tables.comparisons(plan),
        *detection[:MAX_DETECTION_TABLES],
        f"Only the CSV files hold {counted(more, 'more table')} like these." if more > 0 else "",
    ]


def _sequence(decision: SequenceDecision) -> str:
    text = f"The sequence detector was {'' if decision.run else 'not '}run."
    if decision.full is None or decision.best_aggregate is None:
        return f"{text} The evidence for that decision is missing."
    return (
        f"{text} On the monitor rows, with no test data, the full trace had an AUROC of "
        f"{number(decision.full)} and the best aggregate {number(decision.best_aggregate)}; the registered "
        f"rule asks for a gain of {decision.needed_gain:g}."
    )


def _deviations(results: Results, registration: Registration, provenance: Provenance) -> list[Block]:
    plan, blocks = registration.plan, list[Block]()
    for count, version in enumerate(registration.versions[1:], 1):
        when = "after" if version.results_existed else "before"
        blocks += [f"Amendment {count} was made {when} results existed. Reason: {version.reason}"]
        blocks += [version.difference]
    if changed := [gate.subject for gate in results.gates if gate.gate == "deviation"]:
        blocks.append(f"Blocked, as added or changed after results existed: {listed(changed)}.")
    if results.withdrawn:
        blocks.append(f"Withdrawn, and still counted in the family of claims: {listed(results.withdrawn)}.")
    if earlier := notices.earlier_runs(registration, provenance):
        blocks.append(f"The record holds {counted(len(earlier), 'earlier run')}:")
        blocks.append([notices.earlier_run(entry, results, plan, provenance) for entry in earlier])
    if results.exploratory:
        blocks.append("An exploratory run has no registration to deviate from.")
    return [
        *(blocks or ["No amendment, withdrawn claim or earlier run is on record."]),
        f"This study follows: {plan.predecessor}" if plan.predecessor else "",
        f"Explored beforehand, in the author's words: {plan.exploration}" if plan.exploration else "",
    ]


def _provenance(results: Results, provenance: Provenance) -> list[Block]:
    code = provenance.code
    commit = f"{code.revision}{', with uncommitted changes' * bool(code.dirty)}"
    main = {
        "plan digest": results.registration,
        "code": f"routing-monitor {code.version}, method version {results.method_version}",
        "commit": commit if code.revision else "not run from a checkout",
        "source digest": code.source,
        "device": f"{provenance.device}, {provenance.precision}",
        "system": f"Python {provenance.python}, {provenance.system}",
        **_flat({"model": provenance.model, "seeds": provenance.seeds, "trigger digest": provenance.trigger}),
    }
    rest = provenance.model_dump(
        mode="json", include={"data", "packages", "versions", "training", "checkpoints"}
    )
    return [
        "To recompute every verdict from the evidence, run study verify on this run's folder or bundle.",
        Facts("This run", main),
        Facts("Data, packages, training and checkpoints", _flat(rest), folded=True),
    ]


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    # Sorted, since a stored manifest need not keep the order in which the run built it.
    flat: dict[str, str] = {}
    for key, value in sorted(values.items()):
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return flat
