"""`study plan`: what a run would do and take, and what its seeds could show."""

from pathlib import Path
from typing import NamedTuple

from routing_monitor.gates.history import history
from routing_monitor.models.sources import locate_config
from routing_monitor.provenance.layout import default_folder
from routing_monitor.provenance.registration import draft, stored_registration, unregistered
from routing_monitor.runner import graph
from routing_monitor.runner.folder import RunFolder
from routing_monitor.runner.loop import why_due
from routing_monitor.runner.resources import Options, locate_data, runtime_for
from routing_monitor.runner.sizes import Sizes, estimate, model_shape
from routing_monitor.runner.stage import Site, key_parts
from routing_monitor.schema.cells import expand, scope
from routing_monitor.schema.loading import load_plan
from routing_monitor.stats.inference import smallest_effect


class Power(NamedTuple):
    claim: str
    seeds: int
    effect: float | None
    """In standard deviations between seeds, at 80% power. None for a claim about a single checkpoint."""


class Preview(NamedTuple):
    device: str
    cells: int
    stages: dict[str, str | None]
    """Each stage with the reason why it would run, or None if it is cached."""
    sizes: Sizes
    power: list[Power]


def preview(plan_path: Path | str, options: Options | None = None, *, exploratory: bool = False) -> Preview:
    """Nothing is registered or run, and of the model only its configuration is fetched."""
    plan_path, options = Path(plan_path), options or Options()
    plan, stored = load_plan(plan_path), stored_registration(plan_path)
    if exploratory:
        registration = unregistered(plan)
    else:
        registration = (
            stored if stored and stored.plan.same_as(plan) else draft(stored, plan, plan_path.parent)
        )
    runtime = runtime_for(plan, options)
    root = Path(options.out or default_folder(plan.name, exploratory=exploratory))
    files = locate_data(plan, plan_path.parent, options.data_dir, registration.split)
    site, folder = Site(root, files, device=runtime.device, precision=runtime.precision), RunFolder(root)

    stages, reasons = graph.study_stages(registration), dict[str, str | None]()
    outputs: dict[str, dict[str, str]] = {}
    for stage in sorted(stages, key=lambda stage: (stage.code in graph.FINAL, stage.code == graph.SEQUENCE)):
        old = folder.record(stage.name)
        if outputs.keys() >= set(stage.needs):
            reasons[stage.name] = why_due(folder, old, key_parts(stage, site, outputs))
        else:
            reasons[stage.name] = "its inputs will be redone" if old else "new"
        if old and reasons[stage.name] is None:
            outputs[stage.name] = old.outputs

    # Holm's first test must pass at this level.
    alpha = plan.inference.alpha / max(history(registration).family_size, 1)
    power = []
    for claim in plan.claims:
        reads = scope(plan, claim)
        seeds = claim.min_seeds or len(reads.seeds)
        power.append(Power(claim.id, seeds, None if reads.single else smallest_effect(seeds, alpha)))
    shape = model_shape(plan.model, locate_config(plan.model, plan_path.parent))
    return Preview(
        runtime.description, len(expand(plan)), reasons, estimate(site, plan.model, shape, stages), power
    )
