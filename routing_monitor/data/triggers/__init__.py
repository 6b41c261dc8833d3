"""Trigger kinds. Each is a module here, named as the study file names it, with the functions of `Kind`."""

from importlib import import_module
from typing import Protocol, cast

from routing_monitor.data.rows import Encoded, Rows
from routing_monitor.data.tokenising import Tokeniser
from routing_monitor.schema.data import Input, Treatment

MAX_NATURAL_SHARE = 0.01
"""A trigger that more plain rows than this hold is common."""


class Kind(Protocol):
    def encode(self, tokeniser: Tokeniser, rows: Rows, input: Input, treatment: Treatment) -> Encoded:
        """The rows with the trigger or a placebo."""

    def check(self, tokeniser: Tokeniser, rows: Rows, treatments: list[Treatment]) -> dict[str, int]:
        """Refuse what could not be studied on these rows, and count the rows that hold a trigger already."""


def of_kind(kind: str) -> Kind:
    return cast(Kind, import_module(f"{__name__}.{kind}"))
