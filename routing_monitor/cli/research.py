"""The researcher's commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from routing_monitor.base.errors import InputError, ResourceError, VerificationError

PlanPath = Annotated[Path, Argument(metavar="PLAN", help="The study file.")]
Out = Annotated[Path | None, Option(help="The run folder.", show_default="runs/<name>")]
DataDir = Annotated[
    Path | None, Option(help="A folder to search for data files by digest, before any download.")
]
Exploratory = Annotated[
    bool, Option("--exploratory", help="Score the dev split, with no registration and every claim blocked.")
]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N.", show_default="cuda if there is any")]
Precision = Annotated[str | None, Option(help="bf16 or fp32.", show_default="bf16 where the device has it")]

_DEFAULT_PLAN = Path("study.yaml")


def init(
    directory: Annotated[Path, Argument(metavar="DIR", help="Where to write study.yaml.")] = Path(),
    data: Annotated[
        Path | None, Option(help="Your CSV, TSV, JSONL or Parquet file of texts and labels.")
    ] = None,
    model: Annotated[Path | None, Option(help="The folder of your model.")] = None,
    predecessor: Annotated[
        Path | None, Option("--from", help="Start a successor to this study file.")
    ] = None,
) -> None:
    """Write a commented study.yaml that runs as it is."""
    from routing_monitor.runner import scaffold

    path = scaffold.init(directory, data=data, model=model, predecessor=predecessor)
    print(f"Wrote {path}. Next: study run {path} --exploratory")


def validate(path: PlanPath = _DEFAULT_PLAN) -> None:
    """Report every fault in a study file. Loads no model."""
    from routing_monitor.schema.loading import load_plan

    found = load_plan(path)
    sizes = f"{len(found.seeds.all)} seeds, {len(found.rungs)} rungs, {len(found.claims)} claims"
    print(f"{path} is valid: {sizes}.")
    if not found.gates.standard:
        print("A gate is looser than its default, so every verdict will be marked as non-standard.")


def plan(
    path: PlanPath = _DEFAULT_PLAN,
    out: Out = None,
    data_dir: DataDir = None,
    exploratory: Exploratory = False,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """List the stages, what is cached, the sizes to expect, and the smallest effect the seeds can show."""
    from routing_monitor.runner.preview import preview
    from routing_monitor.runner.resources import Options
    from routing_monitor.runner.sizes import readable_size

    found = preview(path, Options(out, data_dir, device=device, precision=precision), exploratory=exploratory)
    print(f"Device: {found.device}\n{found.cells:,} cells, from these stages and the report:")
    for name, why in found.stages.items():
        print(f"  {name:<48}{why or 'cached'}")
    disk, bundle, memory = map(readable_size, found.sizes)
    print(f"Expect about {disk} on disk and a bundle of {bundle}.")
    print(f"Each worker needs about {memory} of GPU memory, or of main memory on the CPU.")
    if found.power:
        print("Smallest margin over its threshold that each claim shows with 80% power, after Holm:")
    for claim, seeds, effect in found.power:
        margin = "one checkpoint, so its interval is by example"
        if effect is not None:
            margin = f"{effect:.2f} SD between {seeds} seeds: {0.05 * effect:.3f} if the SD is 0.05"
        print(f"  {claim:<28}{margin}")


def register(
    path: PlanPath = _DEFAULT_PLAN,
    timestamp: Annotated[
        str | None, Option(metavar="URL", help="Have an RFC 3161 authority date it.")
    ] = None,
) -> None:
    """Freeze the plan, and print its digest."""
    from routing_monitor.provenance import registration

    frozen = registration.register(path, timestamp=timestamp)
    print(f"{frozen.digest}\nFrozen in {registration.registration_path(path)}. Next: study run {path}")


def amend(
    reason: Annotated[str, Option(help="Why the plan changed.")], path: PlanPath = _DEFAULT_PLAN
) -> None:
    """Record a change to a registered plan."""
    from routing_monitor.gates.history import history
    from routing_monitor.provenance import registration

    amended = registration.amend(path, reason)
    print(amended.digest, *(f"  {change}" for change in amended.versions[-1].difference), sep="\n")
    if touched := sorted(history(amended).deviations):
        print(f"Results already exist, so these claims will be blocked as deviations: {', '.join(touched)}")
    print(f"Next: study run {path}")


def run(
    path: Annotated[
        Path | None, Argument(metavar="PLAN", help="The study file.", show_default="study.yaml")
    ] = None,
    out: Out = None,
    data_dir: DataDir = None,
    exploratory: Exploratory = False,
    max_storage: Annotated[str, Option(help="The most for the run and any model download.")] = "4GiB",
    device: Device = None,
    precision: Precision = None,
    jobs: Annotated[
        int | None, Option(help="Worker processes.", show_default="one a GPU, or up to 4")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use a dask cluster.")] = None,
    replicate: Annotated[
        Path | None, Option(metavar="RUN", help="Redo seeds of this run, and compare.")
    ] = None,
    seed: Annotated[
        list[int] | None, Option(help="With --replicate: a seed to redo. May be repeated.")
    ] = None,
    tolerance: Annotated[float | None, Option(min=0, help="With --replicate.", show_default="0.02")] = None,
) -> None:
    """Run the study, or resume it."""
    from rich.console import Console

    from routing_monitor.reports.terminal import summary
    from routing_monitor.runner import run as running
    from routing_monitor.runner.resources import Options

    if exploratory if replicate else seed or tolerance is not None:
        raise InputError("--seed and --tolerance go with --replicate, and --exploratory does not.")
    options, console = (
        Options(out, data_dir, _bytes(max_storage), device, precision, jobs, scheduler),
        Console(),
    )
    try:
        if not replicate:
            done = running.run(path or _DEFAULT_PLAN, options, exploratory=exploratory, console=console)
            console.print(summary(done.results, done.plan))
            print(f"Report: {done.folder / 'report.html'}")
            return
        # Its statistics take longer to import than an up-to-date run takes to finish.
        from routing_monitor.runner import replicate as replication

        allowed = replication.TOLERANCE if tolerance is None else tolerance
        found = replication.replicate(
            replicate, path, options, seeds=seed, tolerance=allowed, console=console
        )
    except KeyboardInterrupt:
        raise ResourceError("Interrupted. Run the same command to resume.") from None
    print(
        *found.outside,
        f"Seeds {found.seeds}: of {found.compared} values, {found.identical} are identical, "
        f"and {len(found.outside)} differ by more than {found.tolerance:g}.",
        sep="\n",
    )
    if found.outside:
        raise Exit(VerificationError.exit_code)


def _bytes(size: str) -> int:
    from pydantic import ByteSize, TypeAdapter

    try:
        # A bare number would be bytes, which nobody means.
        if not size.strip()[-1:].isalpha():
            raise ValueError
        return TypeAdapter(ByteSize).validate_python(size)
    except ValueError:
        raise InputError(f"--max-storage {size} is not a size with a unit, such as 8GiB or 500MB.") from None
