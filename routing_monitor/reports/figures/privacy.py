"""Leakage against bits, and the frontier between detection and leakage."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from matplotlib.axes import Axes

from routing_monitor.reports.blocks import Picture
from routing_monitor.reports.figures import ladder
from routing_monitor.reports.figures.canvas import (
    FAINT,
    GREY,
    Canvas,
    Pen,
    bars,
    ends,
    legend,
    pen,
    rate_axis,
    short,
)
from routing_monitor.reports.figures.detection import curves, is_adaptive, rung_bits, setting
from routing_monitor.reports.text import METRICS, listed
from routing_monitor.schema.monitor import LENGTH, PROBE_METRICS, Attack
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import Estimate, Results

_MAX_PROBES = 6
_TITLES = {
    "trigger": "Is the trigger present?",
    "label": "Which label or topic?",
    "retrieval": "Which candidate was sent?",
    "tokens": "Which tokens?",
}
_CHANCE, _LENGTH = Pen(FAINT), Pen(GREY, dashed=True)


class _Leak(NamedTuple):
    """One probe, on its attack's first metric."""

    name: str
    points: dict[str, Estimate]
    chance: list[float]
    length: list[float]


def _leaks(results: Results, plan: Plan) -> dict[Attack, list[_Leak]]:
    bits, found = rung_bits(results), defaultdict(list)
    for name, probe in plan.attacks.items():
        metric = PROBE_METRICS[probe.attack][0]
        own = [m for m in results.measurements if (m.protocol, m.comparison) == ("probe", name)]
        own = [m for m in own if metric in m.mean]
        points = {m.rung: m.mean[metric] for m in own if m.rung in bits}
        chance = [m.chance[metric] for m in own if metric in m.chance][:1]
        if points:
            length = [m.mean[metric].value for m in own if m.rung == LENGTH]
            found[probe.attack].append(_Leak(name, points, chance, length))
    return {attack: found[attack] for attack in PROBE_METRICS if attack in found}


def _metric(attack: Attack) -> str:
    name = METRICS[PROBE_METRICS[attack][0]]
    return name[0].upper() + name[1:]


def leakage(results: Results, plan: Plan) -> Iterator[Picture]:
    panels, names = [], []
    found = _leaks(results, plan)
    for attack, probes in found.items():
        leaks = probes[:_MAX_PROBES]
        names += [leak.name for leak in leaks]
        lines = [ladder.Line(short(leak.name), pen(i), leak.points) for i, leak in enumerate(leaks)]
        levels: list[tuple[str, Pen, list[float]]] = [
            ("chance", _CHANCE, sorted({value for leak in leaks for value in leak.chance})),
            ("length only", _LENGTH, []),
            *(("", Pen(pen(i).colour, dashed=True), leak.length) for i, leak in enumerate(leaks)),
        ]
        panels.append(ladder.Panel(_TITLES[attack], _metric(attack), lines, levels))
    if panels:
        canvas = Canvas(ladder.height(len(panels)), results, plan, names)
        ladder.draw(canvas, panels, rung_bits(results))
        more = " The tables hold more probes." * (sum(map(len, found.values())) > len(names))
        caption = "What an attacker recovers from each rung, beside chance and the token count alone."
        yield canvas.picture(
            "leakage", "Leakage against bits", f"{caption} {canvas.spread} {ladder.ORDER}{more}"
        )


def frontier(results: Results, plan: Plan) -> Iterator[Picture]:
    options = [
        (protocol, detector, name, points)
        for protocol in ("unseen_trigger", "same_model", "one_class")
        for detector, found in [curves(results, plan, protocol)]
        for (name, _), points in found.items()
        if plan.role(name) == "condition"
    ]
    if not options:
        return
    protocol, detector, name, aurocs = max(options, key=lambda o: (not is_adaptive(plan, o[2]), len(o[3])))
    # Privacy is only as good as it is against the strongest attacker.
    strongest = {
        attack: max(usable, key=lambda leak: max(point.value for point in leak.points.values()))
        for attack, leaks in _leaks(results, plan).items()
        if (usable := [leak for leak in leaks if len(leak.points.keys() & aurocs.keys()) > 1])
    }
    if not strongest:
        return
    rungs = [r for r in plan.rungs if r in aurocs and any(r in leak.points for leak in strongest.values())]
    pens = {rung: pen(index) for index, rung in enumerate(rungs)}
    columns, rows = min(len(strongest), 2), (len(strongest) + 1) // 2
    width, height = 5.4 / columns, max(2.2, (0.15 * len(rungs) + 0.9) / rows)
    names = [leak.name for leak in strongest.values()]
    canvas = Canvas(rows * height + 0.05, results, plan, [name, *names], setting(protocol, detector))
    for index, (attack, leak) in enumerate(strongest.items()):
        row, column = divmod(index, columns)
        axes = canvas.axes(0.55 + column * width, 0.27 + row * height, width - 0.6, height - 0.68)
        _scatter(axes, leak, aurocs, pens)
        axes.set(title=_TITLES[attack], xlabel=f"{_metric(attack)} (probe {short(leak.name, 18)})")
        axes.set_ylabel(f"AUROC of {short(name, 18)}" * (column == 0))
        if index == columns - 1:
            entries = [(short(rung, 17), each) for rung, each in pens.items()]
            legend(axes, entries, joined=False)
    yield canvas.picture(
        "frontier",
        "Detection against leakage",
        f"Each point is a rung, and the auditor wants the top left. Detection is {name}; its controls are "
        f"in the {protocol} figure. Leakage is each attack's strongest probe: {listed(names)}. The steps "
        "join the rungs that no other beats on both means. The dashed line is the length-only attacker, "
        f"and pale lines are chance. {canvas.spread}",
    )


def _scatter(axes: Axes, leak: _Leak, aurocs: Mapping[str, Estimate], pens: Mapping[str, Pen]) -> None:
    points = {rung: (leak.points[rung], aurocs[rung]) for rung in pens if rung in leak.points}
    rate_axis(axes, "x", [end for x, _ in points.values() for end in ends(x)] + leak.chance + leak.length)
    rate_axis(axes, "y", [end for _, y in points.values() for end in ends(y)] + [0.5])
    axes.axhline(0.5, **_CHANCE.settings() | {"zorder": 1})
    for values, each in ((leak.chance, _CHANCE), (leak.length, _LENGTH)):
        for value in values:
            axes.axvline(value, **each.settings() | {"zorder": 1})
    bars(axes, [(*ends(x), y.value, y.value) for x, y in points.values()], "#999999")
    bars(axes, [(x.value, x.value, *ends(y)) for x, y in points.values()], "#999999")
    best: list[tuple[float, float]] = []
    for leaked, auroc in sorted(
        ((x.value, y.value) for x, y in points.values()), key=lambda p: (p[0], -p[1])
    ):
        if not best or auroc > best[-1][1]:
            best.append((leaked, auroc))
    axes.step(*zip(*best, strict=True), where="post", color="black", linewidth=0.8)
    for rung, (x, y) in points.items():
        axes.plot(x.value, y.value, **pens[rung].settings(joined=False), markersize=4.5)
