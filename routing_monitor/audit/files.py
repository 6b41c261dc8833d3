"""Reading JSON lines, and writing to paths that hold nothing yet."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from routing_monitor.base.errors import InputError
from routing_monitor.base.files import replacing

MAX_LINE = 2**28
"""A response to a long prompt holds tens of megabytes of routing."""
NOT_JSON = "is not one complete JSON object. The file must be UTF-8 JSONL, with an object on each line"


def json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line that is not blank, with its number. One that cannot be parsed is None."""
    if not path.exists() or path.is_dir():
        raise InputError(f"{path} is not a file. Check the path.")
    # Whatever is kept is ASCII, so a bad byte in a response's text need not stop an import.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            if line.isspace():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            yield number, record


def check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and nothing is overwritten. Remove it or name another output.")


@contextmanager
def new_text_file(path: Path) -> Iterator[TextIO]:
    """The file appears only if the block succeeds."""
    check_new(path)
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file
