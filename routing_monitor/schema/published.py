"""The published JSON Schemas, generated from the records, and the reader that checks stored files."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from routing_monitor.base.errors import InputError
from routing_monitor.base.files import write_text
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import LedgerEntry, Manifest, Registration
from routing_monitor.schema.record import Record
from routing_monitor.schema.results import Results

R = TypeVar("R", bound=Record)

RECORDS: dict[str, type[Record]] = {
    "study.schema.json": Plan,
    "registration.schema.json": Registration,
    "ledger.schema.json": LedgerEntry,
    "manifest.schema.json": Manifest,
    "results.schema.json": Results,
}
MAX_RECORD_BYTES = 2**28


def json_schema(kind: type[Record]) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **kind.model_json_schema()}


def json_schemas() -> dict[str, dict[str, Any]]:
    return {name: json_schema(kind) for name, kind in RECORDS.items()}


def parse_record(kind: type[R], content: bytes, where: str) -> R:
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{where} is damaged or from a newer version: {field}: {first['msg']}.") from error


def read_record(kind: type[R], path: Path) -> R:
    if path.stat().st_size > MAX_RECORD_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_RECORD_BYTES >> 20} MiB for a record.")
    return parse_record(kind, path.read_bytes(), path.name)


def readable(value: object) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def write_record(path: Path, record: Record) -> None:
    write_text(path, readable(record.plain()))
