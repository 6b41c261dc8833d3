"""Stacked panels of a rate against bits, with every rung named once above them."""

from collections.abc import Mapping, Sequence
from math import log10
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from routing_monitor.reports.figures.canvas import FAINT, GREY, Canvas, Pen, bars, ends, legend, rate_axis, short
from routing_monitor.schema.monitor import HIDDEN_STATE
from routing_monitor.schema.results import Estimate

_LEFT, _WIDTH, _TOP, _PANEL, _GAP, _BOTTOM = 0.55, 4.35, 0.95, 1.5, 0.14, 0.42
SIDE_NOTE = "Noisy rungs and the hidden state, if any, stand apart on the right, each above its own bits."


class Line(NamedTuple):
    label: str
    pen: Pen
    points: Mapping[str, Estimate]
    """By rung."""


class Panel(NamedTuple):
    title: str
    metric: str
    lines: Sequence[Line]
    levels: Sequence[tuple[str, Pen, Sequence[float]]]
    """Horizontal lines to compare with."""


def height(panels: int) -> float:
    return _TOP + panels * (_PANEL + _GAP) - _GAP + _BOTTOM


def draw(canvas: Canvas, panels: Sequence[Panel], bits: Mapping[str, float]) -> None:
    drawn = {rung for panel in panels for line in panel.lines for rung in line.points}
    scale = _Scale({rung: cost for rung, cost in bits.items() if rung in drawn})
    for index, panel in enumerate(panels):
        axes = canvas.axes(_LEFT, _TOP + index * (_PANEL + _GAP), _WIDTH, _PANEL)
        _panel(axes, panel, scale)
        axes.set(xlim=(0, 1), xticks=[])
        if index == 0:
            _name_rungs(axes, scale.places)
    axes.set_xticks(list(scale.ticks), list(scale.ticks.values()))
    axes.set_xlabel("Wire bits per token" + " (log scale)" * bool(scale.exact))


class _Scale:
    """Exact rungs lie on a log scale. The others would break its curve, so each gets a slot beside it."""

    def __init__(self, bits: Mapping[str, float]) -> None:
        apart = [rung for rung in bits if "@" in rung or rung == HIDDEN_STATE]
        self.exact = sorted((rung for rung in bits if rung not in apart), key=bits.__getitem__)
        self.edge = max(1 - 0.07 * len(apart), 0.5) if self.exact else 0
        self.places: dict[str, float] = {}
        self.ticks: dict[float, str] = {}
        if self.exact:
            low, high = log10(bits[self.exact[0]]) - 0.08, log10(bits[self.exact[-1]]) + 0.08
            self.places = {r: self.edge * (log10(bits[r]) - low) / (high - low) for r in self.exact}
            steps = (1, 1.5, 2, 3, 5, 7) if high - low < 1 else (1, 2, 5) if high - low < 3 else (1,)
            rounds = [step * 10.0**power for power in range(-3, 7) for step in steps]
            self.ticks = {self.edge * (log10(v) - low) / (high - low): f"{v:g}" for v in rounds}
            self.ticks = {x: text for x, text in self.ticks.items() if 0 <= x <= self.edge - 0.02 * bool(apart)}
        for slot, rung in enumerate(apart):
            self.places[rung] = self.edge + (1 - self.edge) * (slot + 0.5) / len(apart)
            self.ticks[self.places[rung]] = f"{bits[rung]:.{int(bits[rung] < 10)}f}"


def _panel(axes: Axes, panel: Panel, scale: _Scale) -> None:
    means = [point.value for line in panel.lines for point in line.points.values()]
    rate_axis(axes, "y", means + [value for *_, values in panel.levels for value in values])
    frame = axes.get_xaxis_transform()
    axes.vlines(list(scale.places.values()), 0, 1, FAINT, linewidth=0.4, transform=frame, zorder=0)
    if 0 < scale.edge < 1:
        axes.axvline(scale.edge, color="black", linewidth=0.6)
    for _, pen, values in panel.levels:
        for value in values:
            axes.axhline(value, **pen.settings() | {"zorder": 1})
    for index, (_, pen, points) in enumerate(panel.lines):
        # Each line is nudged sideways so that the intervals do not hide one another.
        nudge = 0.003 * (index - (len(panel.lines) - 1) / 2)
        xs = {rung: x + nudge for rung, x in scale.places.items() if rung in points}
        bars(axes, [(x, x, *ends(points[rung])) for rung, x in xs.items()], pen.colour)
        for joined in (True, False):
            if rungs := [rung for rung in xs if (rung in scale.exact) == joined]:
                axes.plot([xs[r] for r in rungs], [points[r].value for r in rungs], **pen.settings(joined=joined))
    axes.set_ylabel(panel.metric)
    entries = [(label, pen) for label, pen, _ in [*panel.lines, *panel.levels] if label]
    axes.text(1.025, 1, panel.title, transform=axes.transAxes, weight="bold", va="top")
    legend(axes, entries, loc="upper left", bbox_to_anchor=(1.015, 0.92 - 0.08 * panel.title.count("\n")))


def _name_rungs(axes: Axes, places: Mapping[str, float]) -> None:
    """Spread the names evenly, with a line from each to its rung, so that close rungs stay legible."""
    frame, gap = axes.transAxes, float("nan")
    xs = np.array(list(places.values()))
    steps = min(0.042, 1 / len(xs)) * np.arange(len(xs))
    pushed_right = np.maximum.accumulate(xs - steps) + steps
    pushed_left = np.minimum.accumulate((xs - steps)[::-1])[::-1] + steps
    spread = np.clip((pushed_left + pushed_right) / 2, steps, 1 - steps[::-1])
    for rung, x in zip(places, spread, strict=True):
        axes.text(x, 1.13, short(rung, 17), transform=frame, size=7, rotation=45, rotation_mode="anchor")
    points = [point for x, to in zip(xs, spread, strict=True) for point in ((x, 1), (to, 1.11), (gap, gap))]
    axes.plot(*zip(*points, strict=True), color=GREY, linewidth=0.4, transform=frame, clip_on=False)
