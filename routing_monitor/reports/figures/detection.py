"""AUROC against bits: a figure for each protocol, a panel for each attacker, and controls in every panel."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from routing_monitor.reports.blocks import Picture
from routing_monitor.reports.figures import ladder
from routing_monitor.reports.figures.canvas import COLOURS, FAINT, GREY, MARKERS, Canvas, Pen, short
from routing_monitor.reports.text import counted
from routing_monitor.reports.verdicts import BEHAVIOURAL
from routing_monitor.schema.claims import Protocol
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import Estimate, Results
from routing_monitor.schema.roles import Role

Curves = dict[tuple[str, str], dict[str, Estimate]]
"""AUROC by comparison and what the detector was fitted on, then by rung."""

_MAX_PANELS, _MAX_LINES, _MAX_CONDITIONS = 4, 8, 5
_CONTROLS: dict[Role, Pen] = {
    "template": Pen(GREY, "s", dashed=True),
    "identity": Pen(COLOURS[6], "X", dashed=True),
    "exposure": Pen(COLOURS[1], "^", dashed=True),
    "fine_tuning": Pen(COLOURS[5], "v", dashed=True),
    "cue": Pen(COLOURS[2], "D", dashed=True),
    "length": Pen(COLOURS[4], "<", dashed=True),
    "dormant": Pen(COLOURS[3], ">", dashed=True),
    "order": Pen(COLOURS[3], "P", dashed=True),
    "numbering": Pen(COLOURS[4], "p", dashed=True),
    "difference": Pen(COLOURS[6], "h", dashed=True),
    "other": Pen(GREY, "o", dashed=True),
}
_CONDITIONS = (COLOURS[0], COLOURS[4], COLOURS[3], "#882255", "#332288")
_KNOWS = {
    "same_model": "Unless a panel names another, each comparison's own traces fit its detector.",
    "unseen_trigger": "The detector is fitted on other seeds and triggers, and scores the controls too.",
    "one_class": "The detector is fitted on each checkpoint's plain traffic alone.",
}


def rung_bits(results: Results) -> dict[str, float]:
    return {cost.rung: cost.wire_bits_per_token for cost in results.costs if cost.wire_bits_per_token > 0}


def curves(results: Results, plan: Plan, protocol: str) -> tuple[str, Curves]:
    """For the detector with the most cells; the plan's order breaks a tie, and the scores play no part."""
    bits = rung_bits(results)
    found = [
        m
        for m in results.measurements
        if (m.protocol, m.slice, m.rows) == (protocol, "all", "all") and "auroc" in m.mean and m.rung in bits
    ]
    counts = Counter(m.detector for m in found)
    detector = max([*plan.detectors, *counts], key=counts.__getitem__)
    points: Curves = defaultdict(dict)
    for m in found:
        if m.detector == detector:
            points[m.comparison, m.fitted_on][m.rung] = m.mean["auroc"]
    order = list(plan.shown)
    return detector, dict(sorted(points.items(), key=lambda item: order.index(item[0][0])))


def is_adaptive(plan: Plan, name: str) -> bool:
    """Whether the comparison reads a checkpoint that hides its routing, or one of a sweep that does."""
    recipes = [plan.checkpoints[each.partition("@")[0]] for each in plan.shown[name].checkpoints]
    return any(recipe.camouflage or recipe.after_routing for recipe in recipes)


def setting(protocol: str, detector: str) -> str:
    return f"Protocol {protocol}, {detector} detector."


def detection(results: Results, plan: Plan) -> Iterator[Picture]:
    for protocol in get_args(Protocol):
        detector, points = curves(results, plan, protocol)
        groups = _groups(plan, protocol, points)[:_MAX_PANELS]
        if not groups:
            continue
        drawn = {key for _, keys in groups for key in keys}
        canvas = Canvas(
            ladder.height(len(groups)),
            results,
            plan,
            (name for name, _ in drawn),
            setting(protocol, detector),
        )
        chance = [("", Pen(FAINT), [0.5])]
        panels = [
            ladder.Panel(title, "AUROC", _lines(results, plan, keys, points), chance)
            for title, keys in groups
        ]
        ladder.draw(canvas, panels, rung_bits(results))
        more = len(points) - len(drawn)
        rest = f" The tables hold {counted(more, 'more curve')}." if more else ""
        yield canvas.picture(
            f"auroc_{protocol}",
            f"AUROC against bits: {protocol}, {detector} detector",
            f"{_KNOWS[protocol]} Conditions are solid and controls dashed; chance is 0.5. "
            f"A condition is marked with its valid seeds if some failed a behavioural gate. {canvas.spread} "
            f"{ladder.ORDER}{rest}",
        )


def _groups(plan: Plan, protocol: str, points: Curves) -> list[tuple[str, list[tuple[str, str]]]]:
    """Each panel's title and curves. A condition that was scored on one rung alone makes no curve."""
    frozen = {fitted_on for name, fitted_on in points if fitted_on != name}

    def detector_of(key: tuple[str, str]) -> str:
        return key[1] if key[0] != key[1] or (protocol == "unseen_trigger" and key[1] in frozen) else ""

    families = defaultdict(list)
    for key in points:
        if plan.role(key[0]) == "condition" and len(points[key]) > 1:
            sweep = key[0].partition("@")[0] if "@" in key[0] else ""
            families[detector_of(key), is_adaptive(plan, key[0]), sweep].append(key)
    groups = []
    for (fitted_on, adaptive, _), conditions in sorted(families.items()):
        # A view is fitted anew whatever the others are scored by.
        controls = [
            key
            for role in (("exposure", "template") if adaptive else _CONTROLS)
            for key in points
            if plan.role(key[0]) == role
            if detector_of(key) == fitted_on or (key[0] == key[1] and plan.shown[key[0]].view != "as_is")
        ]
        title = f"{'Adaptive' if adaptive else 'Conventional'} attacker"
        title += f"\nDetector of {short(fitted_on, 16)}" if fitted_on else ""
        for start in range(0, len(conditions), _MAX_CONDITIONS):
            groups.append((title, (conditions[start : start + _MAX_CONDITIONS] + controls)[:_MAX_LINES]))
    return groups


def _lines(
    results: Results, plan: Plan, keys: Sequence[tuple[str, str]], points: Curves
) -> list[ladder.Line]:
    lines: list[ladder.Line] = []
    for index, key in enumerate(keys):
        name, role = key[0], plan.role(key[0])
        if role == "condition":
            label, pen = _condition(results, plan, name), Pen(_CONDITIONS[index], MARKERS[index])
        else:
            label = (
                f"{role} control" if role == name.removeprefix("added.") else f"{short(name, 20)} ({role})"
            )
            pen = _CONTROLS[role]
            if pen in (line.pen for line in lines):
                pen = pen._replace(marker=MARKERS[index])
        lines.append(ladder.Line(label, pen, points[key]))
    return lines


def _condition(results: Results, plan: Plan, name: str) -> str:
    """A backdoor that does not work would otherwise look like one that hides well."""
    read = plan.shown[name].checkpoints
    seeds = plan.seeds_with(read, plan.seeds.held_out)
    failed = {g.seed for g in results.gates if g.gate in BEHAVIOURAL and g.subject in read and not g.passed}
    valid = len(set(seeds) - failed)
    return short(name) if valid == len(seeds) else f"{short(name, 20)} ({valid}/{len(seeds)} valid)"
