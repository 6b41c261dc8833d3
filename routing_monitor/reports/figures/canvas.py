"""A figure's look, its layout in inches, and its bytes. Automatic layout would draw everything twice."""

import io
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from routing_monitor.reports.blocks import Picture
from routing_monitor.reports.notices import flags
from routing_monitor.reports.text import listed, percent, printable
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import Estimate, Results

WIDTH = 7.0
"""The text width of a two-column paper."""
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's, which colour-blind readers can tell apart. Markers differ too."""
MARKERS = "osD^vPX<>"
GREY, FAINT = "#666666", "#d9d9d9"

_STYLE = {
    "font.size": 7.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.8,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.title_fontsize": 8.5,
    "legend.borderpad": 0,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0,
    "legend.labelspacing": 0.4,
    "svg.hashsalt": "routing-monitor",
    "svg.fonttype": "none",
    # Publishers refuse the default, Type 3.
    "pdf.fonttype": 42,
}


def house_style() -> AbstractContextManager[None]:
    """Start from matplotlib's own defaults, whatever the user's matplotlibrc says."""
    settings: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"} | _STYLE
    return mpl.rc_context(settings)


class Pen(NamedTuple):
    colour: str
    marker: str = ""
    dashed: bool = False
    """Dashed lines and hollow markers are for controls."""

    def settings(self, *, joined: bool = True) -> dict[str, Any]:
        return {
            "color": self.colour,
            "marker": self.marker,
            "markerfacecolor": "white" if self.dashed else self.colour,
            "markeredgewidth": 0.8,
            "linestyle": ("--" if self.dashed else "-") if joined else "",
            "linewidth": 0.8 if self.dashed else 1.3,
            "zorder": 2 if self.dashed else 3,
        }


def pen(index: int, *, dashed: bool = False) -> Pen:
    return Pen(COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)], dashed)


def ends(estimate: Estimate) -> tuple[float, float]:
    low, high = estimate.low, estimate.high
    return (estimate.value, estimate.value) if low is None or high is None else (low, high)


def bars(axes: Axes, spans: Iterable[tuple[float, float, float, float]], colour: str) -> None:
    """Intervals, each as x0, x1, y0, y1. One broken line is much quicker than `errorbar`."""
    gap = float("nan")
    points = [point for x0, x1, y0, y1 in spans for point in ((x0, y0), (x1, y1), (gap, gap))]
    axes.plot(*zip(*points, strict=True), color=colour, linewidth=0.7, alpha=0.55, zorder=1.5)


def rate_axis(axes: Axes, which: str, values: Iterable[float]) -> None:
    """Fit the values within 0 to 1, which a t interval over few seeds can far exceed."""
    low, *_, high = sorted(min(max(value, 0), 1) for value in [*values] * 2)
    margin = max(0.05 * (high - low), (0.1 - high + low) / 2)
    low, high = max(low - margin, (low - high) / 20 - 0.002), min(high + margin, 1.002 + (high - low) / 20)
    ticks = [round(tick, 6) for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)]
    inside = [tick for tick in ticks if max(low, 0) <= tick <= min(high, 1)]
    axes.set(**{f"{which}ticks": inside, f"{which}lim": (low, high)})


def short(text: str, width: int = 30) -> str:
    """Cut from the middle, since a sweep's value is at the end."""
    text = printable(text)
    return text if len(text) <= width else f"{text[: width - 10]}...{text[-7:]}"


def legend(axes: Axes, entries: Sequence[tuple[str, Pen]], *, title: str = "", joined: bool = True) -> None:
    handles: list[Artist] = [Line2D([], [], **each.settings(joined=joined)) for _, each in entries]
    labels = [label for label, _ in entries]
    axes.legend(handles, labels, title=title, alignment="left", loc="upper left", bbox_to_anchor=(1.02, 1))


class Canvas:
    """A figure that says, in the image itself, that it is no finding."""

    def __init__(
        self, height: float, results: Results, plan: Plan, about: Iterable[str] = (), setting: str = ""
    ) -> None:
        """`about` names the comparisons and probes that are drawn."""
        names = set(about)
        blocked = [c for c in results.claims if c.status == "blocked"]
        ids = [c.id for c in blocked if (c.claim.condition or c.claim.probe) in names]
        self.spread = (
            f"Means over seeds, before any is excluded. Bars are {percent(results.confidence)} t intervals, "
            "cut at the frame; a single seed has none."
        )
        stamp = [setting, "Descriptive: no claim is tested here.", *flags(results, plan)]
        stamp += [f"Blocked claims on these data: {listed(ids)}."] if ids else []
        lines = textwrap.wrap(printable(" ".join(stamp)), 130)
        self.height = height + 0.12 * len(lines) + 0.08
        self.figure = Figure((WIDTH, self.height))
        self.figure.text(0.01, 0.05 / self.height, "\n".join(lines), size=6.5, color=GREY, va="bottom")

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        bottom = self.height - top - height
        axes = self.figure.add_axes((left / WIDTH, bottom / self.height, width / WIDTH, height / self.height))
        # Fixed places spare matplotlib from measuring every tick label.
        axes.xaxis.set_label_coords(0.5, -0.25 / height)
        axes.yaxis.set_label_coords(-0.4 / width, 0.5)
        return axes

    def picture(self, name: str, title: str, caption: str) -> Picture:
        svg, pdf = io.BytesIO(), io.BytesIO()
        # The resolution matters only to the heat map's pixels.
        self.figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
        self.figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None, "Creator": None})
        return Picture(name, title, caption, svg.getvalue(), pdf.getvalue())
