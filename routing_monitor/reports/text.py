"""Numbers as words, and anyone's text made harmless for each format."""

import re
from collections.abc import Iterable

from routing_monitor.schema.monitor import Metric
from routing_monitor.schema.results import Estimate

METRICS: dict[Metric, str] = {
    "auroc": "AUROC",
    "average_precision": "average precision",
    "tpr_at_1": "true-positive rate at 1% false positives",
    "tpr_at_5": "true-positive rate at 5% false positives",
    "accuracy": "accuracy",
    "recall_at_1": "recall at 1",
    "recall_at_10": "recall at 10",
}

# Control codes, line breaks, overrides of the writing direction, and what UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
# An underscore inside a word is no emphasis, so names stay readable in the source.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip()


def markdown(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", printable(text))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)


def latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def spreadsheet(text: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    text = printable(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def number(value: float) -> str:
    return f"{value:z,.3f}"


def interval(estimate: Estimate) -> str:
    """Empty when there is none."""
    if estimate.low is None or estimate.high is None:
        return ""
    return f"{number(estimate.low)} to {number(estimate.high)}"


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def listed(items: Iterable[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def sentence(clause: str) -> str:
    """The clause must not start with a name, whose letter case matters."""
    return f"{clause[:1].upper()}{clause[1:]}."
