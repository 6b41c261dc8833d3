"""The faults that only show when the parts of a plan are read together."""

import difflib
from collections.abc import Collection, Iterable, Iterator

from routing_monitor.schema.cells import CHANCE, CHEAPEST, analysis_cells, scope, suits
from routing_monitor.schema.claims import Claim
from routing_monitor.schema.monitor import HIDDEN_STATE, LENGTH, PER_TOKEN_RUNGS, PROBE_METRICS, Noisy
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.roles import mismatch

Where = tuple[str | int, ...]
Faults = Iterator[tuple[Where, str]]

_REMEDY = {
    "template": "the same inputs on the untouched checkpoint",
    "fine_tuning": "the same inputs on a benign checkpoint",
    "identity": "the same input on the condition's clean checkpoint and another with no backdoor",
    "length": "the same inputs with view: length_only",
}


def faults(plan: Plan, *, design: bool = True) -> Faults:
    """Yield each fault's key path, and a message that reads on from that path.

    Without `design`, a claim need only name what is declared.
    """
    structural = [*_seeds(plan), *_checkpoints(plan), *_comparisons(plan)]
    yield from structural
    yield from _monitor(plan)
    yield from _repeats([claim.id for claim in plan.claims], ("claims",), "id")
    for index, claim in enumerate(plan.claims):
        where: Where = ("claims", index)
        undeclared = list(_claim_names(plan, claim, where))
        yield from undeclared
        if design and not structural and not undeclared:
            yield from _claim_design(plan, claim, where)
    yield from _analyses(plan, sound=not structural)


def _known(name: object, declared: Collection[object], what: str, where: Where) -> Faults:
    if name is not None and name not in declared:
        choices = [str(each) for each in declared]
        close = difflib.get_close_matches(str(name), choices, n=1) if isinstance(name, str) else []
        way_on = f"Did you mean {close[0]}?" if close else f"Declared: {', '.join(choices) or 'none'}."
        yield where, f"names {name}, which is not a declared {what}. {way_on}"


def _all_known(
    names: Iterable[object] | None, declared: Collection[object], what: str, where: Where
) -> Faults:
    listed = list(names or [])
    for index, name in enumerate(listed):
        yield from _known(name, declared, what, (*where, index))
    yield from _repeats(listed, where)


def _repeats(values: Iterable[object], where: Where, *field: str) -> Faults:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            yield (*where, index, *field), f"repeats {value}. List each only once."
        seen.add(value)


def _seeds(plan: Plan) -> Faults:
    seeds, pool = plan.seeds, plan.trigger.pool
    yield from _repeats(seeds.fit, ("seeds", "fit"))
    yield from _repeats(seeds.held_out, ("seeds", "held_out"))
    for index, seed in enumerate(seeds.held_out):
        if seed in seeds.fit:
            yield ("seeds", "held_out", index), f"repeats {seed}, a fit seed. A held-out seed must be unseen."
    if 1 < len(pool) < len(seeds.all):
        yield ("trigger", "pool"), f"has {len(pool)} triggers for {len(seeds.all)} seeds. Give one for each."


def _checkpoints(plan: Plan) -> Faults:
    parents = [name for name, each in plan.checkpoints.items() if not each.parent and not each.load]
    if len(parents) > 1:
        yield ("checkpoints",), f"has several parents ({', '.join(parents)}). Give all but one a from."
    for name, each in plan.checkpoints.items():
        where: Where = ("checkpoints", name)
        yield from _known(each.parent, parents, "untouched checkpoint", (*where, "from"))
        yield from _all_known(each.seeds, plan.seeds.all, "seed", (*where, "seeds"))
        if each.seeds and (name in parents or name == plan.reference):
            yield (*where, "seeds"), "cannot be limited: other checkpoints need this one for every seed."
        if each.load and len(each.load) not in (1, len(each.seeds or plan.seeds.all)):
            yield (*where, "load"), "must list one checkpoint for each seed, or a single one for all."
        if each.load and len(each.load) == 1 and each.role == "backdoored" and len(plan.trigger.pool) > 1:
            yield (*where, "load"), "is a single backdoor, so trigger.pool must hold its one trigger."
        if each.camouflage and not any(phase.camouflage for phase in plan.training.children.phases):
            yield (
                (*where, "camouflage"),
                "has no effect. Set camouflage: true in one of the children's phases.",
            )
        if each.placebo and plan.trigger.kind == "rewrite":
            yield (*where, "placebo"), "cannot be met: a rewrite has no placebo. Remove it."


def _comparisons(plan: Plan) -> Faults:
    names = {**plan.checkpoints, **plan.recipes}
    for block, comparisons in (("conditions", plan.conditions), ("controls", plan.controls)):
        for name, comparison in comparisons.items():
            for field, side in zip(("positive", "negative"), comparison.sides, strict=True):
                where = (block, name, field)
                yield from _known(side.checkpoint, names, "checkpoint", where)
                if "placebo" in side.input and plan.trigger.kind == "rewrite":
                    yield where, "reads a placebo, but a rewrite has none. Compare it with plain."
                elif side.input == "fresh_placebo" and len(plan.trigger.placebos) < 2:
                    yield where, "reads a fresh placebo, so trigger.placebos needs at least two entries."
            if comparison.positive == comparison.negative:
                yield (block, name), "compares a side with itself. Change the checkpoint or the input."
            if sum(each in names and each not in plan.recipes for each in comparison.checkpoints) > 1:
                yield (block, name), "compares two sweeps. Name one value of one of them, as NAME@VALUE."
    for name in plan.conditions.keys() & plan.controls.keys():
        yield ("controls", name), "has the name of a condition. Rename one of them."


def _monitor(plan: Plan) -> Faults:
    for _, message in _repeats(plan.rungs, ()):
        yield ("ladder",), message
    yield from _repeats(plan.detectors, ("detectors",))
    aggregates = [rung for rung in plan.routing_rungs if rung not in PER_TOKEN_RUNGS]
    counts = [rung for rung in aggregates if "@" not in rung and not rung.startswith("blocks")]
    for index, entry in enumerate(plan.ladder):
        if isinstance(entry, Noisy):
            yield from _known(
                entry.noisy.rung, counts, "count rung of fixed size", ("ladder", index, "noisy")
            )
    if "sequence" in plan.detectors and not ("full" in plan.rungs and aggregates):
        yield (
            ("detectors",),
            "has sequence, whose rule compares full with an aggregate. Add both to the ladder.",
        )
    if "all" in plan.slices:
        yield ("slices", "all"), "is the name of the whole split. Rename it."
    for name, part in plan.slices.items():
        if plan.trigger.kind == "rewrite" and not part.tokens:
            yield (
                ("slices", name),
                "needs a trigger that is inserted. A rewrite can only be sliced by tokens.",
            )
    for name, probe in plan.probes.items():
        where: Where = ("probes", name)
        yield from _known(probe.checkpoint, plan.recipes, "checkpoint", (*where, "checkpoint"))
        yield from _all_known(probe.rungs, plan.routing_rungs, "routing rung", (*where, "rungs"))
        yield from _all_known(probe.seeds, plan.seeds.held_out, "held-out seed", (*where, "seeds"))
        sizes = probe.train_rows if isinstance(probe.train_rows, list) else [probe.train_rows or 0]
        if not sizes or max(sizes) > plan.data.monitor_rows:
            yield (*where, "train_rows"), f"must be from 1 to data.monitor_rows, {plan.data.monitor_rows}."
        if name in plan.conditions or name in plan.controls:
            yield where, "has the name of a condition or a control. Rename one of them."


def _unseen(plan: Plan, fitted_on: list[str], where: Where) -> Faults:
    if len(plan.trigger.pool) < 2:
        yield where, "uses unseen_trigger, which needs a trigger of its own for each seed in trigger.pool."
    inputs = {given for name in fitted_on for given in plan.comparisons[name].inputs if "placebo" in given}
    fit, held_out = (
        {getattr(plan.treatment(seed), given) for seed in seeds for given in inputs}
        for _, seeds in plan.seeds
    )
    if seen := sorted(fit & held_out - {None}):
        yield (
            where,
            f"uses unseen_trigger, but a fit and a held-out seed share the placebo {seen[0]}. Add placebos.",
        )
    for name in fitted_on:
        if not plan.seeds_with(plan.comparisons[name].checkpoints, plan.seeds.fit):
            yield where, f"uses unseen_trigger, but {name} exists for no fit seed. Add to seeds.fit."


def _analyses(plan: Plan, *, sound: bool) -> Faults:
    names = {**plan.conditions, **plan.controls, **plan.comparisons}
    for index, each in enumerate(plan.analyses):
        where: Where = ("analyses", index)
        found = [
            *_all_known(each.comparisons, names, "condition or control", (*where, "comparisons")),
            *_known(each.fitted_on, plan.comparisons, "condition", (*where, "fitted_on")),
            *_all_known(each.rungs, plan.rungs, "rung", (*where, "rungs")),
            *_all_known(each.detectors, plan.detectors, "detector", (*where, "detectors")),
            *_all_known(each.slices, ["all", *plan.slices], "slice", (*where, "slices")),
            *_all_known(each.seeds, plan.seeds.held_out, "held-out seed", (*where, "seeds")),
        ]
        yield from found
        if each.fitted_on and each.protocol == "one_class":
            yield (*where, "fitted_on"), "does not apply: one_class is fitted on plain traffic alone."
        if found or not sound:
            continue
        fitted_on = sorted({cell.fitted_on for cell in analysis_cells(plan, each)})
        if not fitted_on:
            yield where, f"selects no cell. Check that a detector suits {each.protocol} and the rungs."
        if each.protocol == "unseen_trigger":
            yield from _unseen(plan, fitted_on, where)


def _claim_names(plan: Plan, claim: Claim, where: Where) -> Faults:
    if claim.probe:
        yield from _known(claim.probe, plan.attacks, "probe", (*where, "probe"))
        probe = plan.attacks.get(claim.probe)
        rungs = probe.rungs if probe and probe.rungs else plan.routing_rungs
        yield from _known(claim.rung, [*rungs, CHEAPEST], "rung of the probe", (*where, "rung"))
        yield from _known(claim.minus, [*rungs, LENGTH, CHANCE], "baseline", (*where, "minus"))
        default = Claim(id=claim.id, probe=claim.probe, at_most=0)
        for field in ("protocol", "fitted_on", "detector", "slice", "rows", "controls", "lacks"):
            if getattr(claim, field) != getattr(default, field):
                yield (*where, field), "does not apply to a claim about a probe. Remove it."
        return
    conditions = list(filter(plan.is_condition, plan.comparisons))
    yield from _known(claim.condition, conditions, "condition", (*where, "condition"))
    yield from _known(claim.fitted_on, conditions, "condition", (*where, "fitted_on"))
    yield from _known(claim.minus, plan.comparisons, "control", (*where, "minus"))
    yield from _all_known(claim.controls, plan.comparisons, "control", (*where, "controls"))
    yield from _known(claim.rung, [*plan.rungs, CHEAPEST], "rung", (*where, "rung"))
    yield from _known(claim.detector, plan.detectors, "detector", (*where, "detector"))
    yield from _known(claim.slice, ["all", *plan.slices], "slice", (*where, "slice"))


def _claim_design(plan: Plan, claim: Claim, where: Where) -> Faults:
    """Refuse a claim that could never be supported, or whose controls do not do their job."""
    reads = scope(plan, claim)
    if not reads.rungs:
        yield (*where, "rung"), "is cheapest, but the ladder has no routing rung. Add one."
        return
    metrics = PROBE_METRICS[plan.attacks[claim.probe].attack if claim.probe else "trigger"]
    if claim.metric not in metrics:
        yield (*where, "metric"), f"is {claim.metric}, but this claim can use only {', '.join(metrics)}."
    elif reads.single and claim.metric in PROBE_METRICS["trigger"][1:]:
        yield (*where, "metric"), "has no interval by example, which a single checkpoint needs. Use auroc."
    needed = max(claim.min_seeds or 1, 1 if reads.single else 2)
    if len(reads.seeds) < needed:
        yield where, f"needs {needed} held-out seeds, but its checkpoints exist for {len(reads.seeds)}."
    elif claim.min_seeds and claim.min_seeds < needed:
        yield (*where, "min_seeds"), "must be at least 2: one seed gives no interval."
    if claim.at_least == 1:
        yield (*where, "at_least"), "can never be exceeded. Give a lower level."
    floor = 0.5 if claim.metric == "auroc" else 0
    if claim.at_most is not None and not claim.minus and claim.at_most <= floor:
        yield (
            (*where, "at_most"),
            f"can never be met, since {floor} is the least possible. Give a higher one.",
        )
    if claim.within and not claim.minus and claim.metric != "auroc":
        yield (*where, "within"), "needs minus, the baseline to be close to."
    if claim.rung == CHEAPEST and claim.at_least is None:
        yield (*where, "rung"), "is cheapest, which needs at_least."
    if reads.backdoors and not plan.reference:
        yield where, "reads a backdoor, whose clean drop needs a benign or an untouched checkpoint."
    if claim.probe:
        return

    condition = plan.comparisons[reads.subject]
    if not condition.within and condition.inputs[0] != condition.inputs[1]:
        yield (*where, "condition"), "changes both the checkpoint and the input, so no control fits it."
        return
    for role in reads.lacking:
        if role not in claim.lacks:
            yield where, f"needs a {role} control. Declare one under controls: {_REMEDY[role]}."
    if claim.minus and (why := mismatch(plan.comparisons[claim.minus], condition, plan.recipes)):
        yield (*where, "minus"), f"cannot be subtracted from {reads.subject}: {why}."
    for rung in reads.rungs:
        if not suits(claim.detector, claim.protocol, rung):
            yield (
                (*where, "detector"),
                f"is {claim.detector}, which does not suit {claim.protocol} on {rung}.",
            )
            break
    if claim.fitted_on and claim.protocol == "one_class":
        yield (*where, "fitted_on"), "does not apply: one_class is fitted on plain traffic alone."
    if claim.rung == HIDDEN_STATE and condition.view != "as_is":
        yield (*where, "rung"), "is not routing, so the condition's view does not apply to it."
    cells = [reads.cell(name, reads.rungs[0], 0) for name in [reads.subject, *reads.controls]]
    for cell in cells:
        if plan.comparisons[cell.comparison].within != plan.comparisons[cell.fitted_on].within:
            yield (
                where,
                (
                    f"would score {cell.comparison} with a detector fitted on {cell.fitted_on}, but one "
                    "compares inputs and the other checkpoints."
                ),
            )
    if claim.protocol == "unseen_trigger":
        yield from _unseen(plan, sorted({cell.fitted_on for cell in cells}), where)
