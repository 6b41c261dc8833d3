"""`study run --replicate`: redo some seeds from the model and the data, and compare with a run's evidence."""

from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from routing_monitor.base.errors import InputError
from routing_monitor.gates.behaviour import measure_behaviour
from routing_monitor.gates.scores import CellEvidence
from routing_monitor.provenance.layout import MANIFEST, REGISTRATION, default_folder, opened
from routing_monitor.provenance.registration import difference
from routing_monitor.runner import graph
from routing_monitor.runner.progress import Progress
from routing_monitor.runner.resources import Options
from routing_monitor.runner.run import working
from routing_monitor.schema.cells import MONITOR, Cell, expand
from routing_monitor.schema.evidence import Evidence, evidence_files, read_evidence
from routing_monitor.schema.loading import load_plan
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import Registration
from routing_monitor.schema.published import read_record
from routing_monitor.schema.reads import collection
from routing_monitor.schema.results import Proportion

TOLERANCE = 0.02


class Replication(NamedTuple):
    seeds: list[int]
    tolerance: float
    compared: int
    """Rates and AUROCs."""
    identical: int
    outside: list[str]
    """A line for each value that differs by more than the tolerance."""


def replicate(
    run: Path | str,
    plan_path: Path | str | None = None,
    options: Options | None = None,
    *,
    seeds: list[int] | None = None,
    tolerance: float = TOLERANCE,
    console: Console | None = None,
) -> Replication:
    """Redo the seeds, the first held-out one by default. The study file is needed only to find files."""
    options, run = options or Options(), Path(run)
    with opened(run) as folder:
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{run} is not a finished run or a bundle.")
        registration = read_record(Registration, folder / REGISTRATION)
        plan, files = registration.plan, evidence_files(registration.plan)
        theirs = read_evidence(folder, files)
    located = load_plan(Path(plan_path)) if plan_path else plan
    if changes := difference(plan, located):
        raise InputError(f"{plan_path} is not the plan of {run}: {'; '.join(changes)}.")
    seeds = seeds or plan.seeds.held_out[:1]
    if not set(seeds) <= set(plan.seeds.held_out):
        raise InputError(f"--seed must be one of the held-out seeds: {plan.seeds.held_out}.")
    root = Path(options.out or default_folder(f"{plan.name}.replication"))
    if (root / MANIFEST).exists():
        raise InputError(f"{root} holds a finished run. A replication needs a folder of its own: use --out.")

    # The sequence detector's rule reads other seeds, so its cells are left out.
    cells = [c for c in expand(plan) if c.seed in seeds and c.detector != "sequence" and c.slice != MONITOR]
    plan_dir = Path(plan_path).parent if plan_path else Path()
    with (
        working(located, plan_dir, registration, root, options, Progress(console)) as (loop, _),
        loop.attempt(),
    ):
        loop.execute(graph.evidence_stages(registration, cells, seeds))
        ours = read_evidence(root, files)
    stored, redone = (_values(plan, evidence, cells, seeds) for evidence in (theirs, ours))
    pairs = {name: (stored.get(name), redone.get(name)) for name in {**stored, **redone}}
    outside = [
        f"{name}: the run has {old}, the replication {new}"
        for name, (old, new) in pairs.items()
        if old is None or new is None or abs(old - new) > tolerance
    ]
    return Replication(seeds, tolerance, len(pairs), sum(old == new for old, new in pairs.values()), outside)


def _values(plan: Plan, evidence: Evidence, cells: list[Cell], seeds: list[int]) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, seed in collection(plan, cells, seeds).studied:
        for field, rate in measure_behaviour(plan, evidence, name, seed):
            values |= {f"{field} of {name}, seed {seed}": rate.value} if isinstance(rate, Proportion) else {}
    for cell in cells:
        for metric, value in CellEvidence(plan, evidence, cell).score(intervals=False).metrics.items():
            # A rate at a fixed false-positive rate hangs on a few rows, so no tolerance suits it.
            if not metric.startswith(("tpr", "average")):
                values[f"{metric} of {cell.label}"] = value
    return values
