"""`study run` and `study report`."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from routing_monitor.base.digests import bytes_digest, file_digest
from routing_monitor.base.errors import InputError, ResourceError, VerificationError
from routing_monitor.base.files import write_bytes, write_text
from routing_monitor.provenance import ledger, manifest
from routing_monitor.provenance.code import source_digest
from routing_monitor.provenance.layout import MANIFEST, REGISTRATION, REPORT_FOLDERS, RESULTS, default_folder
from routing_monitor.provenance.registration import registration_for, registration_path, store, unregistered
from routing_monitor.reports import renderer_version
from routing_monitor.runner import graph
from routing_monitor.runner.folder import RunFolder, locked
from routing_monitor.runner.loop import Loop
from routing_monitor.runner.progress import Progress
from routing_monitor.runner.resources import Options, Resources, locate_data, runtime_for
from routing_monitor.runner.stage import Site, Stage
from routing_monitor.schema.loading import load_plan
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import LedgerEntry, Manifest, Registration, RunRecord
from routing_monitor.schema.published import read_record, readable, write_record
from routing_monitor.schema.results import Results


class Run(NamedTuple):
    folder: Path
    results: Results
    plan: Plan


def run(
    plan_path: Path | str,
    options: Options | None = None,
    *,
    exploratory: bool = False,
    console: Console | None = None,
) -> Run:
    """Run the study, or resume it. Unless it is exploratory, an unregistered plan is registered first."""
    plan_path, options, progress = Path(plan_path), options or Options(), Progress(console)
    plan = load_plan(plan_path)
    registration = unregistered(plan) if exploratory else registration_for(plan, plan_path, "automatic")
    root = Path(options.out or default_folder(plan.name, exploratory=exploratory))

    @cache
    def on_reaching(kind: str) -> None:
        # Data that cannot support the study has been refused by now, so fixing it needs no amendment.
        if kind != "rows" and not registration_path(plan_path).exists():
            store(plan_path, registration)
            progress.say(f"Registered as {registration.digest}")
        if kind == "collect":
            ledger.record_run(plan_path, registration, source_digest())

    def before(stage: Stage) -> None:
        if not exploratory:
            on_reaching(stage.name.partition(".")[0])

    with working(plan, plan_path.parent, registration, root, options, progress) as (loop, device):
        stages = graph.study_stages(registration)
        loop.folder.prune([*(stage.name for stage in stages), "report"])
        with loop.attempt():
            loop.execute(stages, before)
            results = read_record(Results, root / RESULTS)
            earlier = [] if exploratory else _enter_verdicts(plan_path, registration, results)
            provenance = manifest.describe(registration, device, loop.site.precision, loop.files, earlier)
            loop.execute([graph.report_stage(registration, provenance)])
        record = RunRecord(
            provenance=provenance,
            renderer=renderer_version(),
            attempts=loop.folder.attempts(),
            stages=dict(sorted(loop.records.items())),
        )
        files = loop.files | {REGISTRATION: file_digest(root / REGISTRATION)}
        text = readable(manifest.statement(record, files).plain())
        if not (root / MANIFEST).exists() or (root / MANIFEST).read_bytes() != text.encode("utf-8"):
            write_text(root / MANIFEST, text)
    return Run(root, results, plan)


@contextmanager
def working(
    plan: Plan, plan_dir: Path, registration: Registration, root: Path, options: Options, progress: Progress
) -> Iterator[tuple[Loop, str]]:
    """Choose the device, find the data and the models, and take the folder. `plan` knows where files lie."""
    from routing_monitor.models.device import count_gpus

    runtime = runtime_for(plan, options)
    progress.say(f"Device: {runtime.description}")
    RunFolder(root).check_owner(registration)
    try:
        resources = Resources(plan, plan_dir, root, options, count_gpus(runtime))
        files = locate_data(plan, plan_dir, options.data_dir, registration.split)
        site = Site(
            root.resolve(), files, resources.folders, runtime.device, runtime.precision, resources.threads
        )
        with RunFolder.claim(site.run, registration) as folder, progress.shown():
            folder.set_registration(registration)
            yield Loop(folder, site, resources, progress), runtime.hardware
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise ResourceError("The disk is full. Free some space and run again; it will resume.") from error


def _enter_verdicts(plan_path: Path, registration: Registration, results: Results) -> list[LedgerEntry]:
    """Put these verdicts in the ledger, and return the study's others."""
    verdicts: dict[str, str] = {claim.id: claim.outcome or "blocked" for claim in results.claims}
    ledger.record_run(plan_path, registration, source_digest(), verdicts)
    chain = registration.digests
    return [
        entry
        for entry in ledger.merged(
            [*ledger.read_ledgers(plan_path.parent), *registration.versions[-1].ledger]
        )
        if entry.verdicts is not None
        and (entry.registration in chain or entry.plan.same_as(registration.plan))
        and (entry.source, entry.verdicts, entry.plan.plain())
        != (source_digest(), verdicts, registration.plan.plain())
    ]


def report(run_folder: Path | str) -> Path:
    """Render the report again from the stored results, and return the path of the page."""
    from routing_monitor.reports.render import render

    root = Path(run_folder)
    if not (root / MANIFEST).is_file():
        raise InputError(
            f"{root} is not the folder of a finished run. Finish it with `study run`, or unzip a bundle."
        )
    with locked(root):
        stored = read_record(Manifest, root / MANIFEST)
        for name in (REGISTRATION, RESULTS):
            if not (root / name).is_file() or file_digest(root / name) != stored.files.get(name):
                raise VerificationError(
                    f"{name} is not the file that the manifest lists. See: study verify {root}"
                )
        registration, results = (
            read_record(Registration, root / REGISTRATION),
            read_record(Results, root / RESULTS),
        )
        rendered = render(results, registration, stored.predicate.provenance)
        for name, content in rendered.items():
            write_bytes(root / name, content)
        outputs = {name: bytes_digest(content) for name, content in sorted(rendered.items())}
        stages = dict(stored.predicate.stages)
        if "report" not in stages:
            raise VerificationError(f"{MANIFEST} lists no report. See: study verify {root}")
        RunFolder(root).remove(
            n for n in stages["report"].outputs.keys() - rendered if n.startswith(REPORT_FOLDERS)
        )
        files = {
            name: digest for name, digest in stored.files.items() if name not in stages["report"].outputs
        }
        stages["report"] = stages["report"].model_copy(update={"outputs": outputs})
        record = stored.predicate.model_copy(update={"renderer": renderer_version(), "stages": stages})
        write_record(root / MANIFEST, manifest.statement(record, files | outputs))
    return root / "report.html"
