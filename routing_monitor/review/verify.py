"""`study verify`: read a run, apply the rules, and say what has and has not been shown."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, TypeVar

import jsonschema

from routing_monitor.base.digests import file_digest
from routing_monitor.base.errors import InputError, VerificationError
from routing_monitor.provenance.layout import (
    MANIFEST,
    REGISTRATION,
    REPORT_FOLDERS,
    RESULTS,
    default_folder,
    opened,
)
from routing_monitor.provenance.registration import canonical, chain_faults, difference, registration_path
from routing_monitor.reports import renderer_version
from routing_monitor.review import rules
from routing_monitor.schema.cells import expand
from routing_monitor.schema.checks import faults as plan_faults
from routing_monitor.schema.evidence import evidence_files, read_evidence
from routing_monitor.schema.loading import load_plan
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import Manifest, Registration
from routing_monitor.schema.published import json_schema, read_record
from routing_monitor.schema.record import Record
from routing_monitor.schema.results import Results

R = TypeVar("R", bound=Record)

_LITTER = re.compile(r"(^|/)(\.|~\$|Thumbs\.db$|desktop\.ini$)")
"""What file managers and office programs leave wherever they look."""
_SHORTEST_DIGEST = 16
_NEVER_SHOWN = [
    "That the scores came from the model. `study run --replicate` redoes chosen seeds.",
    "That there were no unreported runs.",
]


class Check(Record):
    name: str
    status: Literal["passed", "failed", "skipped"]
    statement: str
    """What it shows when it passes, or why it was skipped."""
    faults: list[str]


class Verification(Record):
    passed: bool
    registration: str | None
    """The digest of the run's registration."""
    checks: list[Check]
    shown: list[str]
    not_shown: list[str]


def verify(
    run: Path | str | None = None,
    *,
    plan: Path | str | None = None,
    digest: str | None = None,
    tsa_root: Path | str | None = None,
) -> Verification:
    """Check a run folder or a bundle. Given only a study file, or nothing, check it and its default run.

    `digest` is the registration's, from a source that you trust. `tsa_root` is the root certificate of the
    time-stamp authority.
    """
    target, plan_path = Path(run) if run else None, Path(plan) if plan else None
    if target and target.suffix.lower() in (".yaml", ".yml") and not plan_path:
        target, plan_path = None, target
    if not target:
        plan_path = plan_path or Path("study.yaml")
    digest = digest.strip().lower().removeprefix("sha256:") if digest is not None else None
    if digest is not None and not (
        _SHORTEST_DIGEST <= len(digest) <= 64 and set(digest) <= set("0123456789abcdef")
    ):
        raise InputError(
            f"--digest needs the registration's digest in hex: {_SHORTEST_DIGEST} to 64 characters."
        )
    review = _Review(digest, Path(tsa_root) if tsa_root else None)
    declared = (plan_path, load_plan(plan_path)) if plan_path else None
    location = target or default_folder(declared[1].name if declared else "")
    if declared and not target and not location.exists():
        review.plan_alone(*declared, location)
        return review.verdict()
    with opened(location) as folder:
        if not any((folder / name).exists() for name in (MANIFEST, REGISTRATION, RESULTS)):
            raise InputError(f"{location} is not a run folder or a bundle: it has no {MANIFEST}.")
        review.run(folder, declared)
    return review.verdict()


class _Review:
    def __init__(self, digest: str | None, tsa_root: Path | None) -> None:
        self.digest, self.tsa_root = digest, tsa_root
        self.checks: list[Check] = []
        self.registration: str | None = None
        self.shown: list[str] = []
        self.not_shown: list[str] = []

    def check(self, name: str, statement: str, faults: Iterable[str]) -> bool:
        found: list[str] = []
        try:
            found.extend(faults)
        except (InputError, VerificationError) as error:
            found.append(str(error))
        self.checks.append(
            Check(name=name, status="failed" if found else "passed", statement=statement, faults=found)
        )
        return not found

    def skip(self, name: str, why: str, not_shown: str) -> None:
        self.checks.append(Check(name=name, status="skipped", statement=why, faults=[]))
        self.not_shown.append(not_shown)

    def verdict(self) -> Verification:
        passed = all(check.status != "failed" for check in self.checks)
        return Verification(
            passed=passed,
            registration=self.registration,
            checks=self.checks,
            shown=self.shown if passed else [],
            not_shown=self.not_shown + _NEVER_SHOWN,
        )

    def read(self, kind: type[R], path: Path, if_missing: str) -> R | None:
        records: list[R] = []

        def faults() -> Iterator[str]:
            if not path.is_file():
                raise VerificationError(f"{path.name} is missing. {if_missing}")
            records.append(read_record(kind, path))
            # The results are recomputed value by value, which is stricter than their schema.
            if kind is not Results:
                validator = jsonschema.Draft202012Validator(json_schema(kind))
                for error in validator.iter_errors(json.loads(path.read_bytes())):
                    yield f"{path.name}: {error.json_path}: {error.message[:200]}"

        return records[0] if self.check(path.name, "is a valid record", faults()) else None

    def plan_alone(self, plan_path: Path, plan: Plan, folder: Path) -> None:
        path = registration_path(plan_path)
        registration = self.read(Registration, path, f"Next: study register {plan_path}")
        if registration and self.history(registration, path):
            self.check(
                "plan", f"{plan_path} is the registered plan", _plan_faults(plan_path, plan, registration)
            )
            self.shown.append("The study file matches its registration.")
        self.skip("run", f"{folder} does not exist. Next: study run {plan_path}", "Anything about results.")

    def history(self, registration: Registration, path: Path) -> bool:
        """Check the registration by itself. Return whether its plans are sound enough to go on with."""
        self.registration, versions = registration.digest, registration.versions
        plans = [plan for version in versions for plan in (version.plan, *(e.plan for e in version.ledger))]
        found = (each for plan in plans for each in plan_faults(plan, design=plan is registration.plan))
        unsound = (f"{'.'.join(map(str, at))} {fault}" for at, fault in found)
        sound = self.check("registered plan", "is one that `study validate` accepts", unsound)
        altered = (
            []
            if canonical(registration) == path.read_bytes().strip()
            else [f"{path.name} is not canonical JSON"]
        )
        faults = [*altered, *chain_faults(registration)]
        self.check("amendments", f"the chain of {len(versions)} version(s) is whole", faults)
        digests = registration.digests
        if self.digest:
            matching = [index for index, each in enumerate(digests) if each.startswith(self.digest)]
            missing = [
                f"no version of the registration has the digest {self.digest}; the last is {digests[-1]}"
            ]
            if self.check("digest", "the registration is the one given", [] if matching else missing):
                later = len(digests) - 1 - matching[0]
                self.shown.append(f"The plan is the one with your digest, followed by {later} amendment(s).")
                if later:
                    self.not_shown.append("That those amendments are all, and were made when they say.")
        else:
            self.skip("digest", "none was given", "That this is the plan that was announced. Pass --digest.")
        self.stamps(registration)
        return sound

    def stamps(self, registration: Registration) -> None:
        undated = "When the plan was registered: a digest proves consistency, and no date."
        if not registration.timestamps:
            if self.tsa_root:
                self.check("time stamp", "", ["a root was given, but the registration has no time stamp"])
            else:
                self.skip("time stamp", "the registration has none", undated)
            return
        from routing_monitor.provenance.timestamp import check_stamp

        def faults() -> Iterator[str]:
            for number, digest in enumerate(registration.digests):
                if stamp := registration.timestamps.get(digest):
                    date = check_stamp(digest, stamp, self.tsa_root)
                    which = f"Amendment {number}" if number else "The first plan"
                    self.shown += (
                        [f"{which} existed by {date:%Y-%m-%d %H:%M:%S} UTC."] if self.tsa_root else []
                    )
            yield from ()

        self.check(
            "time stamp",
            "each covers its version" + ", and is signed under your root" * bool(self.tsa_root),
            faults(),
        )
        if self.tsa_root:
            self.not_shown.append("That the run came after its time stamp.")
        else:
            self.skip("time stamp's signature", "no root was given with --tsa-root", undated)

    def run(self, folder: Path, declared: tuple[Path, Plan] | None) -> None:
        unfinished = "If the run was interrupted, `study run` resumes it."
        manifest = self.read(Manifest, folder / MANIFEST, unfinished)
        registration = self.read(Registration, folder / REGISTRATION, unfinished)
        results = self.read(Results, folder / RESULTS, unfinished)
        paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
        found = {name: file_digest(path) for name, path in paths.items() if not _LITTER.search(name)}
        if manifest:
            self.check(
                "files",
                "each has its digest, and none is missing or added",
                rules.files(manifest.files, found),
            )
        if not registration or not self.history(registration, folder / REGISTRATION):
            return
        if declared:
            self.check("plan", f"{declared[0]} is the run's plan", _plan_faults(*declared, registration))
        if not manifest or not results:
            return
        self.check("manifest", "describes this registration", rules.manifest_agrees(manifest, registration))
        cells, evidence = expand(registration.plan), {}

        def completeness() -> Iterator[str]:
            evidence.update(read_evidence(folder, evidence_files(registration.plan)))
            yield from rules.cells_complete(registration, evidence)

        self.check(
            "cells", f"all {len(cells):,} registered cells are there, with all their rows", completeness()
        )
        recomputed = (
            f"every metric, gate and verdict follows from the evidence (floats within {rules.TOLERANCE:g})"
        )
        follows = self.check("results", recomputed, rules.results_follow(registration, evidence, results))
        self.shown.append(
            "The metrics, gates and verdicts follow from the registered plan and the stored evidence."
        )
        if registration.exploratory:
            self.not_shown.append("Any claim: this run is exploratory.")
        if rules.is_bundle(found):
            self.skip("traces and checkpoints", "a bundle has none", "That the traces and checkpoints exist.")
        if manifest.predicate.renderer != renderer_version():
            why = "it was rendered by another version or system"
            self.skip(
                "report", why, "That the report says what the results say. `study report` renders it anew."
            )
        elif follows:
            from routing_monitor.reports.render import render

            rendered = render(results, registration, manifest.predicate.provenance)
            own = [name for name in found if name in rendered or name.startswith(REPORT_FOLDERS)]
            stored = {name: paths[name].read_bytes() for name in own}
            self.check("report", "is what the results give", rules.report_follows(rendered, stored))
            self.shown.append("The report says what the results say.")


def _plan_faults(plan_path: Path, plan: Plan, registration: Registration) -> Iterator[str]:
    for change in difference(registration.plan, plan):
        yield f"{plan_path} differs from the registration: {change}"
    path = registration_path(plan_path)
    digests = read_record(Registration, path).digests if path.exists() else []
    if registration.digest in digests[:-1]:
        yield f"{path.name} has a later amendment, which the run lacks. Next: study run {plan_path}"
    elif digests and registration.digest not in digests:
        yield f"the run's registration is {registration.digest}, which {path.name} does not hold"
