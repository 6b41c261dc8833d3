"""A table as CSV, at full precision, and as LaTeX, rounded as on the page."""

import csv
import io
import re
from collections.abc import Sequence

from routing_monitor.reports.blocks import Failed, Table, Value, shown
from routing_monitor.reports.text import latex, printable, spreadsheet
from routing_monitor.schema.results import Estimate


def as_csv(table: Table) -> str:
    """A column of estimates becomes three, and one with failed gates becomes two."""
    columns: list[list[object]] = []
    for name, *values in zip(table.header, *table.rows, strict=True):
        columns.append([spreadsheet(str(name)), *map(_plain, values)])
        if any(isinstance(value, Estimate) for value in values):
            for end in ("low", "high"):
                columns.append([spreadsheet(f"{name} {end}"), *(getattr(v, end, None) for v in values)])
        if any(isinstance(value, Failed) for value in values):
            columns.append([spreadsheet(f"{name} fails"), *(isinstance(v, Failed) for v in values)])
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(zip(*columns, strict=True))
    return out.getvalue()


def _plain(value: Value) -> object:
    if isinstance(value, str):
        return spreadsheet(value)
    return value.value if isinstance(value, Estimate | Failed) else value


def as_latex(table: Table, flags: Sequence[str]) -> str:
    """A `tabular` that needs only booktabs."""
    lines = [
        f"% {printable(' '.join([f'{table.title}:', table.note, *flags]))}",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
        r"\toprule",
        _row(table.header),
        r"\midrule",
        *map(_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _row(values: Sequence[Value]) -> str:
    cells = []
    for text, aside, style in map(shown, values):
        cell = latex(text) + (rf" {{\scriptsize ({aside})}}" if aside else "")
        cells.append(cell if style == "text" else re.sub(r"(?<!e)-", "$-$", cell))
    return " & ".join(cells) + r" \\"
