"""Matching the columns that a user names to a file's header."""

import re
from collections.abc import Sequence

from routing_monitor.base.errors import InputError


def fold(name: str) -> str:
    """A column name without the letter case and spacing that people vary."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def looks_like_header(names: Sequence[str]) -> bool:
    # In ASCII only: a whole sentence of Chinese has no space either.
    return bool(names) and all(
        re.fullmatch(r"([^\W\d][\w.-]{0,29})?", name.strip(), re.ASCII) for name in names
    )


def find_columns(header: Sequence[str], wanted: Sequence[str], where: str) -> list[int]:
    """Each wanted column's place in the header. An exact name wins over one that differs in case."""
    places = []
    for column in wanted:
        exact = [i for i, name in enumerate(header) if name == column]
        found = exact or [i for i, name in enumerate(header) if fold(name) == fold(column)]
        if len(found) > 1:
            raise InputError(f"{where} has {len(found)} columns named {column}. Rename all but one.")
        if not found:
            # In a file with no header, the first line is a prompt.
            advice = (
                f"Its columns are: {', '.join(name.strip() for name in header[:30])}. Name one of those."
                if looks_like_header(header)
                else "It needs a header line that names its columns, or one JSON object on each line."
            )
            raise InputError(f"{where} has no column named {column}. {advice}")
        places.append(found[0])
    return places
