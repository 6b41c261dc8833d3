"""CSV and TSV, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from routing_monitor.base.errors import InputError
from routing_monitor.data.columns import find_columns, fold

MAX_LINE = 2**24
"""The most characters in a line or a field."""
MAX_TITLE_LINES = 20
"""The most lines above the header."""

_DELIMITERS = "\t,;|"
_QUOTED = re.compile(r'"([^"]*(?:""[^"]*)*)"')


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_lines(path: Path, name: str) -> Generator[str, None, None]:
    try:
        with path.open(encoding="utf-8") as file:
            while line := file.readline(MAX_LINE + 1):
                if len(line) > MAX_LINE:
                    raise InputError(f"{name} has a line of over {MAX_LINE:,} characters. Shorten it.")
                # Files that were joined end to end each bring their own byte-order mark.
                yield line.removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise InputError(
            f'{name} is not UTF-8 text. Save it as UTF-8 (in Excel, as "CSV UTF-8"); unpack an archive first.'
        ) from None


def find_header(path: Path, wanted: Sequence[str], name: str) -> Header:
    """The first line that names the most wanted columns, split where that gives the most columns."""
    csv.field_size_limit(MAX_LINE)
    headers = [
        Header(number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for number, line in enumerate(islice(read_lines(path, name), MAX_TITLE_LINES + 1), 1)
        if line.strip(f" \n{_DELIMITERS}")
        for delimiter in _DELIMITERS
    ]
    if not headers:
        raise InputError(
            f"{name} is empty, or starts with over {MAX_TITLE_LINES} blank lines. Check the file."
        )
    folded = set(map(fold, wanted))
    return max(headers, key=lambda h: (len(folded & set(map(fold, h.names))), -h.line, len(h.names)))


def read_delimited(path: Path, wanted: Sequence[str], name: str) -> Iterator[tuple[int, list[str]]]:
    header = find_header(path, wanted, name)
    places, width = find_columns(header.names, wanted, name), len(header.names)
    literal = header.delimiter == "\t" and _quotes_are_text(path, header, name)
    line, names = header.line + 1, [*map(fold, header.names)]
    with closing(read_lines(path, name)) as lines:
        reader = csv.reader(
            islice(lines, header.line, None),
            delimiter=header.delimiter,
            quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for fields in reader:
                if len(fields) > width and "".join(fields[width:]).strip():
                    raise InputError(
                        f"{name}:{line} has {len(fields)} fields, but the header has {width}. "
                        f"Put double quotes around a text that holds {header.delimiter!r}."
                    )
                if header.delimiter == "\t" and any("\t" in field and "\n" in field for field in fields):
                    raise InputError(
                        f"{name}:{line} has quotes around both a tab and a line break, which may be one text "
                        "or several rows. Save the data as CSV or JSONL."
                    )
                # Files that were joined end to end repeat their header.
                if "".join(fields).strip() and not _repeats(fields, names):
                    yield line, [fields[i].strip() if i < len(fields) else "" for i in places]
                line = header.line + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{name}:{line} has a field that opens with a double quote and does not end with one. "
                'Put quotes around the whole field, and write each quote inside it as "".'
            ) from None


def _repeats(fields: list[str], names: list[str]) -> bool:
    # Texts are long, so the cheap test comes first.
    return max(map(len, fields)) <= 2 * max(map(len, names)) and [*map(fold, fields)] == names


def _quotes_are_text(path: Path, header: Header, name: str) -> bool:
    """Published TSV files have no quoting, but those from spreadsheets and pandas quote as CSV does."""
    width, opened, stray, needed = len(header.names), False, False, False
    for number, line in enumerate(islice(read_lines(path, name), header.line - 1, None)):
        if not (opened or '"' in line) or not line.strip():
            continue
        fields = [field.strip() for field in line.split("\t")]
        was_open = opened
        opened |= any(field.startswith('"') and field.count('"') % 2 for field in fields)
        # Quotes around a tab or a line break give some line the wrong width, unless there is one column.
        if opened and (width == 1 or len(fields) < width or any(fields[width:])):
            return False
        opened &= not (was_open and line.count('"') % 2)
        for field in fields:
            if quoted := _QUOTED.fullmatch(field):
                needed |= number == 0 or '"' in quoted[1] or "," in quoted[1]
            else:
                stray |= '"' in field
    return stray or not needed
