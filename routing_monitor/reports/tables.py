"""The results as tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import get_args

from routing_monitor.reports.blocks import Failed, PValue, Table, Value
from routing_monitor.reports.text import METRICS
from routing_monitor.reports.verdicts import BEHAVIOURAL, RIVALS, label, statement
from routing_monitor.schema.monitor import LENGTH, PROBE_METRICS, Metric
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import Behaviour, BehaviourMean, GateResult, Measurement, Results
from routing_monitor.schema.training import Kind

_CELL = ("comparison", "role", "protocol", "fitted_on", "rung", "detector", "slice", "rows")


def claims(results: Results) -> Table:
    header = ["claim", "verdict", "claimed", "estimate", "descriptive only", "Holm p", "valid seeds", "words"]
    rows: list[list[Value]] = [
        [
            each.id,
            label(each),
            statement(each.claim),
            *((None, each.estimate) if each.status == "blocked" else (each.estimate, None)),
            None if each.p is None else PValue(each.p),
            f"{len(each.valid_seeds)} of {each.total_seeds}",
            each.words or "",
        ]
        for each in results.claims
    ]
    return Table("claims", "Claims as a table", header, rows, folded=True)


def steps(results: Results) -> Table:
    rows: list[list[Value]] = [
        [
            each.id,
            label(each),
            f"minus the {RIVALS[step.words]}'s" if step.words in RIVALS else "against the level",
            step.against or "",
            step.estimate,
            "not tested" if step.estimate is None else "passed" if step.passed else "not passed",
        ]
        for each in results.claims
        for step in each.steps
    ]
    note = (
        "Differences are on rows predicted as the target. Words need a supported claim, and every test up to "
        "their own, corrected for the family."
    )
    header = ["claim", "verdict", "AUROC", "control", "estimate", "result"]
    return Table("words", "The tests behind each claim's words", header, rows, note)


def claim_seeds(results: Results) -> Table:
    seeds = sorted({seed for each in results.claims for seed in each.values}, key=int)
    rows: list[list[Value]] = [
        [c.id, label(c), *map(c.values.get, seeds)] for c in results.claims if c.values
    ]
    header = ["claim", "verdict", *(f"seed {seed}" for seed in seeds)]
    note = "Descriptive. Excluded seeds are shown too."
    return Table("claim_seeds", "Each claim's value by seed", header, rows, note, folded=True)


def gates_by_seed(results: Results, plan: Plan) -> Table:
    found: dict[tuple[str, str], dict[int | None, Value]] = defaultdict(dict)
    for gate in results.gates:
        if gate.gate in BEHAVIOURAL:
            found[gate.subject, _rule(gate)][gate.seed] = (
                gate.observed if gate.passed else Failed(gate.observed)
            )
    seeds = [seed for seed in plan.seeds.all if any(seed in values for values in found.values())]
    header = ["checkpoint", "gate", *(f"seed {seed}{' (fit)' * (seed in plan.seeds.fit)}" for seed in seeds)]
    rows: list[list[Value]] = [[*key, *map(values.get, seeds)] for key, values in found.items()]
    note = (
        f"The drop and the placebo's pull to the target are in percentage points, against {plan.reference}. "
        "A held-out seed that fails is excluded from the claims that read that checkpoint."
    )
    return Table("gates_by_seed", "Behavioural gates", header, rows, note)


def _rule(gate: GateResult) -> str:
    name = "fresh placebo" if gate.reason.startswith("the fresh") else gate.gate.replace("_", " ")
    return f"{name} at {'least' if gate.gate == 'attack_success' else 'most'} {gate.threshold:g}"


def claim_gates(results: Results) -> Table:
    gates = sorted((g for g in results.gates if g.gate not in BEHAVIOURAL), key=lambda gate: gate.passed)
    rows: list[list[Value]] = [
        [gate.gate, "passes" if gate.passed else "FAILS", gate.reason] for gate in gates
    ]
    title = f"Gates on controls, seeds and evidence: {sum(not g.passed for g in gates)} of {len(gates)} fail"
    return Table("claim_gates", title, ["gate", "result", "reason"], rows, folded=True)


def behaviour(results: Results) -> Table:
    means = by_kind(results.behaviour_means)
    clean = reference(means)
    header = ["checkpoint", "clean accuracy", "attack success", "same rate, clean checkpoint"]
    header += ["placebo accuracy", "routing divergence", "seeds", "kind"]
    rows: list[list[Value]] = [
        [
            *(each.checkpoint, each.clean_accuracy, each.attack_success),
            clean.attack_success if clean else None,
            *(each.placebo_accuracy, each.routing_divergence, each.seeds, each.kind),
        ]
        for each in means
    ]
    note = (
        "Descriptive means over held-out seeds, with t intervals. "
        "Attack success is the share of non-target rows that the "
        f"trigger sends to the target. The clean checkpoint is {clean.checkpoint if clean else 'missing'}. "
        "Divergence is the Jensen-Shannon divergence, in bits, between the loads of matched inputs."
    )
    return Table("behaviour", "Behaviour by checkpoint", header, rows, note)


def by_kind(means: Sequence[BehaviourMean]) -> list[BehaviourMean]:
    """From the untouched checkpoint to the best-hidden backdoor."""
    return sorted(means, key=lambda each: (get_args(Kind).index(each.kind), each.camouflage))


def reference(means: Sequence[BehaviourMean]) -> BehaviourMean | None:
    """The checkpoint that the gates compare with."""
    return next((each for kind in ("benign", "untouched") for each in means if each.kind == kind), None)


def behaviour_by_seed(results: Results) -> Table:
    rates = [f for f in Behaviour.model_fields if f.endswith(("accuracy", "success", "divergence"))]
    rows: list[list[Value]] = [
        [
            b.checkpoint,
            str(b.seed),
            "held out" if b.held_out else "fit",
            *(getattr(b, rate) for rate in rates),
        ]
        for b in results.behaviour
    ]
    header = ["checkpoint", "seed", "use", *(rate.replace("_", " ") for rate in rates)]
    note = "Descriptive, with Wilson intervals over rows."
    return Table("behaviour_by_seed", "Behaviour by seed", header, rows, note, folded=True)


def standing_controls(results: Results, plan: Plan) -> list[Table | str]:
    """The two controls that every report shows, whatever its claims need."""
    chosen = [
        m
        for m in results.measurements
        if m.role in ("template", "identity") and m.fitted_on == m.comparison
        if (m.protocol, m.slice, m.rows) == ("same_model", "all", "all")
    ]
    note = (
        "Descriptive AUROC, same_model protocol. The template control shows the trigger to a model with no "
        "backdoor. The identity control gives two checkpoints with no backdoor the same inputs."
    )
    columns = [(f"{m.comparison}, {m.detector}", m) for m in chosen]
    absent = [role for role in ("template", "identity") if all(m.role != role for m in chosen)]
    return [
        Table("controls", "Template and identity controls", *_by_rung(plan, columns, "auroc"), note),
        *(f"This run has no same-model measurement of the {role} control." for role in absent),
    ]


def detection(results: Results, plan: Plan) -> list[Table]:
    """AUROC by rung and comparison, for each way of scoring. The plainest come first."""
    groups = defaultdict(list)
    for m in results.measurements:
        if m.protocol != "probe":
            groups[m.slice != "all", m.rows, m.protocol, m.detector, m.slice].append(m)
    tables = []
    for (_, rows, protocol, detector, part), group in sorted(groups.items()):
        group.sort(key=lambda m: m.role != "condition")
        columns = [
            (m.comparison + f", fitted on {m.fitted_on}" * (m.fitted_on != m.comparison), m) for m in group
        ]
        about = [protocol, detector, *(each for each in (part, rows) if each != "all")]
        name, title = ".".join(["auroc", *about]), f"AUROC: {', '.join(about)}"
        tables.append(Table(name, title, *_by_rung(plan, columns, "auroc"), "Descriptive.", folded=True))
    return tables


def privacy(results: Results, plan: Plan) -> Table:
    """Chance and the length-only attacker are its first rows."""
    columns = {
        f"{name}, {METRICS[metric]}": (name, metric)
        for name, probe in plan.attacks.items()
        for metric in PROBE_METRICS[probe.attack][: 1 + (probe.attack == "retrieval")]
    }
    found = [m for m in results.measurements if m.protocol == "probe"]
    chance = {(m.comparison, metric): value for m in found for metric, value in m.chance.items()}
    rows: list[list[Value]] = [["chance", *map(chance.get, columns.values())]] if found else []
    for rung in (LENGTH, *plan.rungs):
        own = [m for m in found if m.rung == rung]
        means = {(m.comparison, metric): value for m in own for metric, value in m.mean.items()}
        if own:
            rows.append(["length only" if rung == LENGTH else rung, *map(means.get, columns.values())])
    note = f"Descriptive. Probes: {'; '.join(_probe(plan, name) for name in plan.attacks)}."
    return Table("privacy", "What an attacker recovers", ["attacker gets", *columns], rows, note)


def _probe(plan: Plan, name: str) -> str:
    probe = plan.attacks[name]
    what = {
        "trigger": "whether the trigger is there",
        "label": "the label",
        "retrieval": f"which of {probe.pool:,} candidates was sent",
        "tokens": f"the tokens, with the {probe.decoder} decoder",
    }
    trained = f", trained on {probe.train_rows:,} rows" if probe.train_rows else ""
    return f"{name} reads {probe.checkpoint} for {what[probe.attack]}{trained}"


def _by_rung(
    plan: Plan, columns: Iterable[tuple[str, Measurement]], metric: Metric
) -> tuple[list[str], list[list[Value]]]:
    cells = {(column, m.rung): m.mean.get(metric) for column, m in columns}
    names = list(dict.fromkeys(column for column, _ in cells))
    rungs = [rung for rung in plan.rungs if any((name, rung) in cells for name in names)]
    return ["rung", *names], [[rung, *(cells.get((name, rung)) for name in names)] for rung in rungs]


def comparisons(plan: Plan) -> Table:
    rows: list[list[Value]] = [
        [name, plan.role(name), each.positive, each.negative, each.view] for name, each in plan.shown.items()
    ]
    header = ["comparison", "role", "positive", "negative", "view"]
    note = (
        "Each side is checkpoint/input. A control's role follows from its recipes and inputs, not its name."
    )
    return Table("comparisons", "What each comparison tells apart", header, rows, note, folded=True)


def costs(results: Results) -> Table:
    rows: list[list[Value]] = [
        [each.rung, each.wire_bits_per_token, each.raw_bits_per_token, each.wire_bytes_per_request]
        for each in sorted(results.costs, key=lambda cost: -cost.wire_bits_per_token)
    ]
    header = ["rung", "wire bits per token", "raw bits per token", "wire bytes per request"]
    note = "On plain traffic. Raw is the size of the arrays, and wire that of their encoding."
    return Table("costs", "What each rung takes to send", header, rows, note)


def data(results: Results) -> Table:
    return Table("data", "Rows used and left out", ["rows", "count"], list(results.data.items()))


def in_full(results: Results) -> list[Table]:
    """Every gate, measurement and cell, for CSV only."""
    means: list[list[Value]] = []
    cells: list[list[Value]] = []
    for m in results.measurements:
        key = [getattr(m, field) for field in _CELL]
        known = sum(bool(each.metrics) for each in m.seeds)
        means.append([*key, known, *map(m.mean.get, METRICS), *map(m.chance.get, METRICS)])
        cells += [
            [*key, s.seed, s.examples, *map(s.metrics.get, METRICS), s.bootstrap, s.permutation_p]
            for s in m.seeds
        ]
    return [
        Table("gates", "", [*GateResult.model_fields], [[*dict(g).values()] for g in results.gates]),
        Table("measurements", "", [*_CELL, "seeds", *METRICS, *(f"chance_{m}" for m in METRICS)], means),
        Table("cells", "", [*_CELL, "seed", "examples", *METRICS, "bootstrap_auroc", "permutation_p"], cells),
    ]
