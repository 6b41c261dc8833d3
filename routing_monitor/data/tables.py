"""One streaming reader for CSV, TSV, JSONL and Parquet. The content decides the format, never the name."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from routing_monitor.base.errors import InputError
from routing_monitor.data.columns import find_columns, looks_like_header
from routing_monitor.data.delimited import find_header, read_delimited, read_lines

MAX_ROW_GROUP_BYTES = 2**31
"""The most that one Parquet row group may hold once unpacked."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def read_table(path: Path, columns: Sequence[str], name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line (in Parquet, its number) and stripped values. A missing value is the empty text."""
    readers = {"parquet": _read_parquet, "jsonl": _read_jsonl, "delimited": read_delimited}
    return readers[_format(path, name)](path, columns, name)


def column_names(path: Path, likely: Sequence[str]) -> list[str]:
    """A file's columns. Any `likely` names tell its header from a title above it."""
    match _format(path, path.name):
        case "parquet":
            with _open_parquet(path, path.name) as file:
                return list(file.schema_arrow.names)
        case "jsonl":
            return list(next(_objects(path, path.name))[1])
        case "delimited":
            first = find_header(path, [], path.name).names
            # A likely name further down may be a label, such as `comment`.
            names = first if len(first) > 1 and all(first) and looks_like_header(first) else None
            return [name.strip() for name in names or find_header(path, likely, path.name).names]


def read_texts(
    path: Path, text_column: str = "text", id_column: str | None = None
) -> Iterator[tuple[str, str]]:
    """Stream `(id, text)` from a table, or from a `.txt` file of one text a line. Ids count rows from 1."""
    columns = [text_column, id_column] if id_column else [text_column]
    if path.suffix.lower() == ".txt" and not id_column and _is_plain(path, text_column):
        rows = ((n, [line.strip()]) for n, line in enumerate(read_lines(path, path.name), 1) if line.strip())
    else:
        rows = (row for row in read_table(path, columns, path.name))
    for number, (line, values) in enumerate(rows, 1):
        if "" in values:
            raise InputError(
                f"{path.name}:{line} has no {columns[values.index('')]}. Fill it in or remove it."
            )
        yield values[1] if id_column else str(number), values[0]


def _is_plain(path: Path, text_column: str) -> bool:
    """Spreadsheets give tab-separated tables the ending `.txt` too."""
    _format(path, path.name)
    first = next(read_lines(path, path.name), "").casefold().split("\t")
    return len(first) == 1 or text_column.casefold() not in (field.strip(' "\n') for field in first)


def _format(path: Path, name: str) -> Literal["parquet", "jsonl", "delimited"]:
    try:
        with path.open("rb") as file:
            if file.read(4) == b"PAR1":
                return "parquet"
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    first = next((line for line in read_lines(path, name) if line.strip()), "")
    return "jsonl" if re.match(r"\s*(\{|\[\s*(\{|$))", first) else "delimited"


def _objects(path: Path, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_lines(path, name), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{name}:{number} is not one complete JSON object. JSONL has an object on each line, "
                "with no brackets around them and no commas between them."
            )
        yield number, record


def _read_jsonl(path: Path, columns: Sequence[str], name: str) -> Iterator[tuple[int, list[str]]]:
    keys: list[str] = []
    for line, record in _objects(path, name):
        if not keys or any(key not in record for key in keys):
            header = list(record)
            keys = [header[i] for i in find_columns(header, columns, f"{name}:{line}")]
        yield line, [_text(record[key], key, name, line) for key in keys]


def _open_parquet(path: Path, name: str) -> Any:
    import pyarrow
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError):
        raise _damaged(name) from None


def _read_parquet(path: Path, columns: Sequence[str], name: str) -> Iterator[tuple[int, list[str]]]:
    import pyarrow

    with _open_parquet(path, name) as file:
        try:
            header, groups = file.schema_arrow.names, map(file.metadata.row_group, range(file.num_row_groups))
            keys = [header[i] for i in find_columns(header, columns, name)]
            if any(group.total_byte_size > MAX_ROW_GROUP_BYTES for group in groups):
                raise InputError(
                    f"{name} has a row group of over {MAX_ROW_GROUP_BYTES >> 30} GiB. Write smaller ones."
                )
            batches = file.iter_batches(256, columns=list(dict.fromkeys(keys)))
            for number, record in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield number, [_text(record[key], key, name, number) for key in keys]
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError):
            raise _damaged(name) from None


def _damaged(name: str) -> InputError:
    return InputError(f"{name} is a damaged or incomplete Parquet file. Write or download it again.")


def _text(value: object, column: str, name: str, line: int) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | dict | bytes):
        raise InputError(
            f"{name}:{line} has a {type(value).__name__} in the column {column}. It needs a text or a number."
        )
    text = str(value).strip()
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError(f"{name}:{line} has half a Unicode character in the column {column}. Remove it.")
    return text
