"""The parts of a report, in no format yet. Their strings are plain text, which each format escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from routing_monitor.reports.text import interval, number
from routing_monitor.schema.results import Estimate

MAX_PAGE_ROWS = 120


class Failed(NamedTuple):
    """What a gate observed, where it failed."""

    value: float | None


class PValue(float):
    """Shown with significant digits, so that it never rounds to 0."""


Value = str | int | float | Estimate | Failed | None


class Shown(NamedTuple):
    text: str
    aside: str = ""
    style: str = "number"


def shown(value: Value) -> Shown:
    match value:
        case None:
            return Shown("n/a", style="missing")
        case Failed():
            return Shown(shown(value.value).text, "fails", "failed")
        case Estimate():
            return Shown(number(value.value), interval(value))
        case PValue():
            return Shown(f"{value:.2g}")
        case str():
            return Shown(value, style="text")
    return Shown(f"{value:,}" if isinstance(value, int) else number(value))


@dataclass(frozen=True)
class Table:
    name: str
    """Of its files in `tables/`."""
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    note: str = ""
    folded: bool = False

    @property
    def numeric(self) -> list[bool]:
        return [not any(isinstance(row[i], str) for row in self.rows) for i in range(len(self.header))]


@dataclass(frozen=True)
class Picture:
    name: str
    """Of its files in `figures/`."""
    title: str
    caption: str
    svg: bytes
    pdf: bytes


@dataclass(frozen=True)
class Facts:
    """Named values."""

    title: str
    pairs: dict[str, str]
    folded: bool = False


Block = str | list[str] | Table | Picture | Facts
"""A string is a paragraph, and a list has bullets."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
