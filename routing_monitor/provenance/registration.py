"""Freeze a plan, amend it, and say how a plan differs from what was frozen."""

import json
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, Literal

import rfc8785

from routing_monitor.base.errors import InputError
from routing_monitor.base.files import write_bytes
from routing_monitor.provenance.ledger import merged, read_ledgers
from routing_monitor.schema.loading import load_plan
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import LedgerEntry, Registration, Version
from routing_monitor.schema.published import read_record

_ABSENT: Any = object()


def registration_path(plan_path: Path) -> Path:
    return plan_path.with_suffix(".registration.json")


def stored_registration(plan_path: Path) -> Registration | None:
    path = registration_path(plan_path)
    if not path.exists():
        return None
    registration = read_record(Registration, path)
    if fault := next(chain_faults(registration), None):
        raise InputError(f"{path.name} has been altered: {fault}. Restore it from version control or a run.")
    return registration


def canonical(registration: Registration) -> bytes:
    return rfc8785.dumps(registration.stored())


def store(plan_path: Path, registration: Registration) -> None:
    write_bytes(registration_path(plan_path), canonical(registration))


def register(plan_path: Path | str, *, timestamp: str | None = None) -> Registration:
    """Freeze the plan beside its file, if it is not yet. `timestamp` is the URL of an RFC 3161 authority."""
    plan_path = Path(plan_path)
    registration = registration_for(load_plan(plan_path), plan_path, "separate")
    if timestamp and registration.digest not in registration.timestamps:
        from routing_monitor.provenance.timestamp import request_stamp

        stamps = {
            **registration.timestamps,
            registration.digest: request_stamp(registration.digest, timestamp),
        }
        registration = registration.model_copy(update={"timestamps": stamps})
    store(plan_path, registration)
    return registration


def registration_for(plan: Plan, plan_path: Path, how: Literal["automatic", "separate"]) -> Registration:
    """The plan's stored registration, or a new one that is not stored yet. A changed plan is refused."""
    stored = stored_registration(plan_path)
    if stored is None:
        return draft(None, plan, plan_path.parent, how)
    if changes := difference(stored.plan, plan):
        raise InputError(
            "\n".join(
                [
                    f"{plan_path} differs from its registration:",
                    *(f"  {change}" for change in changes),
                    "Undo the change, or go on in one of three ways:",
                    f"  study run {plan_path} --exploratory    try it on the dev split, with no claims",
                    f'  study amend {plan_path} --reason "..."    record the change',
                    f"  study init --from {plan_path}    start a successor, with fresh seeds",
                ]
            )
        )
    if how == "automatic" and (others := _unrecorded(stored, plan_path.parent)):
        raise InputError(
            f"Since {plan_path} was registered, the study {others[0].plan.name} has run on its seeds and "
            f'test data. Put that on record with `study amend {plan_path} --reason "..."`, which blocks the '
            f"claims that differ, or take fresh seeds with `study init --from {plan_path}`."
        )
    return stored


def _unrecorded(stored: Registration, folder: Path) -> list[LedgerEntry]:
    """Other plans' runs that showed this one's results after it was registered, and before it first ran."""
    chain, known = stored.digests, stored.versions[-1].ledger
    earlier = takewhile(lambda entry: entry.registration not in chain, read_ledgers(folder))
    return [
        e for e in earlier if e.overlaps(stored.plan) and e not in known and not e.plan.same_as(stored.plan)
    ]


def unregistered(plan: Plan) -> Registration:
    """What an exploratory run has in place of a registration."""
    return _filled(Registration(versions=[Version(plan=plan, how="exploratory")]))


def amend(plan_path: Path | str, reason: str) -> Registration:
    """Record the plan's change. Claims that it touches after results existed will be blocked."""
    plan_path = Path(plan_path)
    plan, stored = load_plan(plan_path), stored_registration(plan_path)
    if stored is None:
        raise InputError(
            f"{plan_path} is not registered, so it is free to change. Next: study register {plan_path}"
        )
    if not reason.strip():
        raise InputError("An amendment needs a reason. Give one with --reason.")
    if plan.same_as(stored.plan) and not _unrecorded(stored, plan_path.parent):
        raise InputError(
            f"{plan_path} equals its registration. Edit it first, or go on: study run {plan_path}"
        )
    registration = draft(stored, plan, plan_path.parent, "amendment", reason)
    store(plan_path, registration)
    return registration


def draft(
    stored: Registration | None,
    plan: Plan,
    folder: Path | None,
    how: Literal["automatic", "separate", "amendment"] = "amendment",
    reason: str | None = None,
) -> Registration:
    """The registration with this plan as its latest version, and the folder's ledger embedded."""
    earlier = stored.versions if stored else []
    chain = stored.digests if stored else []
    entries = read_ledgers(folder) if folder else []
    related = [e for e in entries if e.registration in chain or e.test_data == plan.test_data]
    ledger = merged([*related, *(earlier[-1].ledger if earlier else [])])
    version = Version(
        plan=plan,
        how=how,
        parent=stored.digest if stored else None,
        reason=reason,
        difference=difference(stored.plan, plan) if stored else [],
        results_existed=any(entry.registration in chain for entry in ledger),
        ledger=ledger,
    )
    latest = _filled(Registration(versions=[version])).versions
    return Registration(
        schema_version=1, versions=earlier + latest, timestamps=stored.timestamps if stored else {}
    )


def _filled(registration: Registration) -> Registration:
    """With every default written out, and locations left out."""
    return Registration.model_validate_json(rfc8785.dumps(registration.plain()))


def difference(old: Plan, new: Plan) -> list[str]:
    return list(_changes(_by_id(old), _by_id(new), ""))


def _by_id(plan: Plan) -> dict[str, Any]:
    claims = {claim.id: claim.plain() for claim in plan.claims}
    return {**plan.plain(), "claims": claims, "claims in order": list(claims)}


def _changes(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _changes(old.get(key, _ABSENT), new.get(key, _ABSENT), f"{path}.{key}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and dict in map(type, old):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes(pair[0], pair[1], f"{path}[{index}]")
    elif old is _ABSENT or new is _ABSENT:
        yield f"{path}: {'added' if old is _ABSENT else 'removed'}"
    elif old != new:
        before, after = (
            json.dumps(json.loads(rfc8785.dumps(each)), ensure_ascii=False) for each in (old, new)
        )
        yield f"{path}: {before} -> {after}"


def chain_faults(registration: Registration) -> Iterator[str]:
    """Check that each amendment follows from the version before it."""
    versions, digests = registration.versions, registration.digests
    if versions[0].parent or versions[0].how == "amendment":
        yield "the first version is an amendment, so the version that it amends was dropped"
    for number, (old, new) in enumerate(pairwise(versions), 1):
        chain = digests[:number]
        if new.how != "amendment" or new.parent != old.digest:
            yield f"amendment {number} amends {new.parent}, but the version before it is {old.digest}"
        elif new.difference != difference(old.plan, new.plan):
            yield f"amendment {number} does not state the difference between its plan and the one before"
        elif any(entry not in new.ledger for entry in old.ledger):
            yield f"amendment {number} leaves out runs that the version before it lists"
        elif new.results_existed != any(entry.registration in chain for entry in new.ledger):
            yield f"amendment {number} disagrees with its ledger on whether results existed"
    for digest in registration.timestamps.keys() - set(digests):
        yield f"a time stamp covers {digest}, a version or amendment that is not there"
