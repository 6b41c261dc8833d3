"""The append-only ledger of runs, beside the plan. It outlives run folders and names."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from routing_monitor.base.files import write_bytes
from routing_monitor.schema.provenance import LedgerEntry, Registration
from routing_monitor.schema.published import parse_record

SUFFIX = ".ledger.jsonl"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def read_ledgers(folder: Path) -> list[LedgerEntry]:
    """The entries of every plan in the folder, oldest first, so that renaming a study forgets nothing."""
    return merged(
        parse_record(LedgerEntry, line, f"{path.name}, line {number},")
        for path in folder.glob(f"*{SUFFIX}")
        for number, line in enumerate(path.read_bytes().splitlines(), 1)
        if line.strip()
    )


def merged(entries: Iterable[LedgerEntry]) -> list[LedgerEntry]:
    unique = {(entry.date, entry.registration): entry for entry in entries}
    return [unique[key] for key in sorted(unique)]


def record_run(
    plan_path: Path, registration: Registration, source: str, verdicts: dict[str, str] | None = None
) -> None:
    """Add an entry, unless the ledger already says the same of this registration and code."""
    plan, digest = registration.plan, registration.digest
    known = read_ledgers(plan_path.parent)
    if any((e.registration, e.source, e.verdicts) == (digest, source, verdicts) for e in known):
        return
    entry = LedgerEntry(
        date=now(),
        registration=digest,
        test_data=plan.test_data,
        seeds=plan.seeds.all,
        source=source,
        plan=plan,
        verdicts=verdicts,
    )
    path = plan_path.with_suffix(SUFFIX)
    lines = path.read_bytes().splitlines() if path.exists() else []
    # Replaced whole: a kill in the middle of a plain append would leave half a line.
    write_bytes(path, b"\n".join([*lines, entry.model_dump_json().encode("utf-8"), b""]))
