"""A model's traffic on disk: a log of summaries at one rung, or a folder of traces."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from routing_monitor.audit.files import NOT_JSON, check_new, json_lines, new_text_file
from routing_monitor.base.errors import InputError
from routing_monitor.base.files import write_text
from routing_monitor.ladder import WIRE_VERSION, Header, Summary, SummaryLog, decode, summarise
from routing_monitor.ladder.bits import MessageError
from routing_monitor.ladder.log import SPANS
from routing_monitor.ladder.rungs import parse_rung
from routing_monitor.traces import Traces, TraceWriter, iter_shards
from routing_monitor.traces.files import INDEX
from routing_monitor.traces.traces import MAX_EXPERTS

TRACES = "traces"
"""In place of a rung: keep the traces themselves."""
DEFAULT_RUNG = "layer_load"
SOURCE = "source.json"
"""Beside traces: their base model and span."""
UNKNOWN_MODEL = "unknown"
MAX_LAYERS = 4096
BATCH_REQUESTS, BATCH_BYTES = 2048, 1 << 22


class Written(NamedTuple):
    header: Header
    requests: int
    skipped: int = 0
    first_fault: str | None = None
    """Why the first of the skipped responses was."""


def check_output(out: Path, rung: str) -> None:
    """Fail before the slow work does. A folder of traces is checked by its writer."""
    if rung != TRACES:
        parse_rung(rung)
        check_new(out)


def write_traffic(out: Path, parts: Iterator[Traces], rung: str, base_model: str, span: str) -> Written:
    if (first := next(parts, None)) is None:
        raise InputError("The input holds no requests. Check the file.")
    header, requests = Header(rung, base_model, *first.shape, span), 0
    with TraceWriter(out) if rung == TRACES else new_text_file(out) as opened:
        writer = opened if isinstance(opened, TraceWriter) else SummaryLog(opened, header)
        for part in chain([first], parts):
            writer.add(part)
            requests += len(part)
    if rung == TRACES:
        write_text(out / SOURCE, json.dumps({"base_model": base_model, "span": span}) + "\n")
    return Written(header, requests)


@dataclass(frozen=True)
class Traffic:
    path: Path
    header: Header

    @classmethod
    def open(cls, path: Path, rung: str) -> "Traffic":
        """A folder of traces is reduced to `rung`. A log has its own."""
        if not path.is_dir():
            return cls(path, _header(next(json_lines(path), (1, None))[1], path))
        if (first := next(iter_shards(path), None)) is None:
            raise InputError(f"{path / INDEX} is empty. Collect the traces again.")
        source: Any = {"base_model": UNKNOWN_MODEL, "span": "prompt"}
        if (path / SOURCE).exists():
            source = next(json_lines(path / SOURCE), (1, None))[1]
        given = {"wire_version": WIRE_VERSION, "rung": rung, **first.shape._asdict()}
        return cls(path, _header(source | given if isinstance(source, dict) else None, path / SOURCE))

    def __iter__(self) -> Iterator[tuple[list[str], Summary]]:
        """Request ids with their summaries, a batch at a time."""
        if self.path.is_dir():
            for shard in iter_shards(self.path):
                yield shard.names.tolist(), summarise(shard, self.header.rung)
            return
        for numbers, names, messages in self._batches():
            try:
                summary = decode(messages, self.header.rung, self.header.shape)
            except MessageError as error:
                where = f"{self.path}:{numbers[error.index]}"
                raise InputError(f"{where}  The summary {error.fault}. Ask for the file again.") from None
            yield names, summary

    def _batches(self) -> Iterator[tuple[list[int], list[str], list[bytes]]]:
        numbers, names, messages, size = [], [], [], 0
        for number, record in json_lines(self.path):
            try:
                name, message = str(record["id"]), base64.b64decode(record["summary"], validate=True)
            except (KeyError, TypeError, ValueError):
                self._check_header(number, record)
                continue
            numbers.append(number)
            names.append(name)
            messages.append(message)
            size += len(message)
            if len(names) == BATCH_REQUESTS or size > BATCH_BYTES:
                yield numbers, names, messages
                numbers, names, messages, size = [], [], [], 0
        if names:
            yield numbers, names, messages

    def _check_header(self, number: int, record: Any) -> None:
        where = f"{self.path}:{number}"
        if not isinstance(record, dict):
            raise InputError(f"{where}  The line {NOT_JSON}.")
        if "wire_version" not in record:
            raise InputError(
                f"{where}  The line needs an id, and a summary in base64. Ask for the file again."
            )
        if _header(record, self.path) != self.header:
            raise InputError(f"{where}  A different header starts here. Split the file at this line.")


def _header(record: Any, path: Path) -> Header:
    kinds = Header.__annotations__.items()
    if isinstance(record, dict) and all(type(record.get(name)) is kind for name, kind in kinds):
        header = Header(*(record[name] for name in Header._fields))
        if record.get("wire_version") != WIRE_VERSION:
            raise InputError(f"{path} is not in wire format {WIRE_VERSION}. Use the version that wrote it.")
        sized = 0 < header.layers <= MAX_LAYERS and 0 < header.k <= header.experts <= MAX_EXPERTS
        if sized and header.span in SPANS:
            parse_rung(header.rung)
            return header
    raise InputError(
        f"{path} does not start with a valid header of summaries. Give the output of `study collect` or, "
        "for a server's responses, of `study import`."
    )
