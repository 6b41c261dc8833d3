"""The summary that `study run` prints."""

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from routing_monitor.reports.blocks import shown
from routing_monitor.reports.notices import warnings
from routing_monitor.reports.tables import by_kind
from routing_monitor.reports.text import printable
from routing_monitor.reports.verdicts import tally, verdicts
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import Results

_STYLES = {"supported": "blue", "refuted": "magenta", "inconclusive": "default", "blocked": "yellow"}


def summary(results: Results, plan: Plan | None = None) -> RenderableType:
    """The verdicts, then behaviour. With the plan it also warns of a tiny model and of generated text."""
    parts: list[RenderableType] = [_text(f"{results.study}: {tally(results)}", "bold")]
    parts += [_text(warning, "yellow") for warning in warnings(results, plan)]
    for verdict in verdicts(results, plan):
        parts += ["", _text(f"{verdict.id}: {verdict.label}", f"bold {_STYLES[verdict.outcome]}")]
        lines = [_text(" ".join([verdict.headline, *verdict.findings]))]
        lines += [_text(f"- {reason}") for reason in verdict.reasons]
        lines.append(_text(" ".join(verdict.notes), "dim"))
        parts.append(Padding(Group(*lines), (0, 0, 0, 2), expand=False))
    if results.behaviour_means:
        parts.append(_behaviour(results))
    return Group(*parts)


def _behaviour(results: Results) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column("checkpoint", overflow="fold")
    for name in ("seeds", "clean accuracy", "attack success"):
        table.add_column(name, justify="right", overflow="fold")
    for each in by_kind(results.behaviour_means):
        values = (each.checkpoint, each.seeds, each.clean_accuracy, each.attack_success)
        table.add_row(*(_text(shown(value).text) for value in values))
    return table


def _text(text: str, style: str = "") -> Text:
    # ASCII survives any pipe's encoding, and `Text` reads no markup.
    return Text(printable(text).encode("ascii", "backslashreplace").decode(), style)
