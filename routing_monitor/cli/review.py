"""The reviewer's commands."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from routing_monitor.base.errors import VerificationError

RunPath = Annotated[Path, Argument(metavar="RUN", help="The run folder.")]

_MOST_FAULTS = 10


def verify(
    run: Annotated[
        Path | None,
        Argument(metavar="RUN", help="A run folder, a bundle or a study file.", show_default="study.yaml"),
    ] = None,
    plan: Annotated[Path | None, Option(help="Check that this is the run's plan.")] = None,
    digest: Annotated[
        str | None, Option(metavar="HEX", help="The registration's digest, as announced.")
    ] = None,
    tsa_root: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="The time-stamp authority's root certificate, as PEM."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the checks as JSON.")] = False,
) -> None:
    """Recompute every verdict of a run from its registration and evidence."""
    from routing_monitor.review.verify import verify as check_run

    found = check_run(run, plan=plan, digest=digest, tsa_root=tsa_root)
    if as_json:
        print(json.dumps(found.plain(), indent=1))
    else:
        lines = []
        for check in found.checks:
            lines.append(
                f"FAILED   {check.name}"
                if check.faults
                else f"{check.status:<9}{check.name}: {check.statement}"
            )
            lines += [f"           {fault}" for fault in check.faults[:_MOST_FAULTS]]
            if len(check.faults) > _MOST_FAULTS:
                lines.append(f"           and {len(check.faults) - _MOST_FAULTS} more; --json lists them all")
        lines += [
            "",
            f"Verified: registration {found.registration}" if found.passed else "Verification failed.",
        ]
        for title, points in (("Shown:", found.shown), ("Not shown:", found.not_shown)):
            lines += [title, *(f"  - {point}" for point in points)] if points else []
        # A bundle's text must not be able to move the cursor and paint over a failure.
        print(*("".join(c if c.isprintable() else "?" for c in line) for line in lines), sep="\n")
    if not found.passed:
        raise Exit(VerificationError.exit_code)


def report(run: RunPath) -> None:
    """Render the report again from the stored results."""
    from routing_monitor.runner.run import report as render_again

    print(f"Report: {render_again(run)}")


def export(
    run: RunPath, to: Annotated[Path, Option(metavar="FILE.zip", help="The bundle to write.")]
) -> None:
    """Write the reviewer's bundle: no prompts, traces or checkpoints."""
    from routing_monitor.review.export import export as write_bundle

    path = write_bundle(run, to)
    print(f"Wrote {path} ({path.stat().st_size / 2**20:.1f} MiB). To check it: study verify {path}")
