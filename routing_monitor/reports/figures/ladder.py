"""Stacked panels of a rate against bits, with each rung's name above them and its bits below."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import NamedTuple

from matplotlib.axes import Axes

from routing_monitor.reports.figures.canvas import Canvas, Pen, bars, ends, legend, rate_axis, short
from routing_monitor.schema.monitor import HIDDEN_STATE
from routing_monitor.schema.results import Estimate

_LEFT, _WIDTH, _TOP, _PANEL, _GAP, _BOTTOM = 0.55, 4.25, 0.78, 1.5, 0.16, 0.42
ORDER = (
    "Rungs are evenly spaced, in order of cost. Any noisy rungs and the hidden state stand apart, unjoined."
)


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
    # Most rungs cost nearly the same, so even a log scale would pile them on top of one another.
    drawn = [rung for rung in bits if any(rung in line.points for panel in panels for line in panel.lines)]
    apart = [rung for rung in drawn if "@" in rung or rung == HIDDEN_STATE]
    exact = sorted((rung for rung in drawn if rung not in apart), key=bits.__getitem__)
    rungs = exact + apart
    for index, panel in enumerate(panels):
        axes = canvas.axes(_LEFT, _TOP + index * (_PANEL + _GAP), _WIDTH, _PANEL)
        _panel(axes, panel, rungs, len(exact))
        if index == 0:
            slant = {"rotation": 40, "rotation_mode": "anchor", "transform": axes.get_xaxis_transform()}
            for x, rung in enumerate(rungs):
                axes.text(x, 1.03, short(rung, 17), slant, size=7)
    axes.set_xticks(range(len(rungs)), [f"{bits[rung]:.{int(bits[rung] < 100)}f}" for rung in rungs], size=7)
    axes.set_xlabel("Wire bits per token, by rung (not to scale)")


def _panel(axes: Axes, panel: Panel, rungs: Sequence[str], exact: int) -> None:
    levels = [(value, pen) for _, pen, values in panel.levels for value in values]
    spread = [end for line in panel.lines for point in line.points.values() for end in ends(point)]
    rate_axis(axes, "y", spread + [value for value, _ in levels])
    axes.set(xlim=(-0.5, len(rungs) - 0.5), xticks=[], ylabel=panel.metric)
    stripes = [(x - 0.5, 1) for x in range(0, len(rungs), 2)]
    axes.broken_barh(stripes, (-1, 3), facecolor="#f4f4f4", zorder=0)
    if 0 < exact < len(rungs):
        axes.axvline(exact - 0.5, color="black", linewidth=0.6)
    for value, pen in levels:
        axes.axhline(value, **pen.settings() | {"zorder": 1})
    for index, (_, pen, points) in enumerate(panel.lines):
        # Each line is nudged sideways so that the intervals do not hide one another.
        nudge = min(0.1, 0.007 * len(rungs)) * (index - (len(panel.lines) - 1) / 2)
        known = [(x, points[rung]) for x, rung in enumerate(rungs) if rung in points]
        bars(axes, [(x + nudge, x + nudge, *ends(y)) for x, y in known], pen.colour)
        # A line breaks at a rung that was not scored, so that it suggests no value there.
        curve = [(x + nudge, points[rung].value if rung in points else nan) for x, rung in enumerate(rungs)]
        for joined, part in ((True, curve[:exact]), (False, curve[exact:])):
            axes.plot(*zip(*part, strict=True), **pen.settings(joined=joined))
    entries = [(label, pen) for label, pen, _ in [*panel.lines, *panel.levels] if label]
    legend(axes, entries, title=panel.title)
