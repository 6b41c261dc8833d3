"""What follows from the evidence: the sequence detector's rule, the results, and deployed detectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from routing_monitor.base.arrays import save_arrays
from routing_monitor.detection.deploy import DEPLOYABLE, save_detector
from routing_monitor.gates.evaluate import evaluate, sequence_decision
from routing_monitor.provenance.layout import RESULTS
from routing_monitor.runner.stage import Site
from routing_monitor.runner.stages.detect import detect
from routing_monitor.runner.stages.places import folder_key
from routing_monitor.runner.stages.reader import Reader
from routing_monitor.schema.cells import scope
from routing_monitor.schema.detector import Card
from routing_monitor.schema.evidence import read_evidence
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import Registration
from routing_monitor.schema.published import read_record, write_record
from routing_monitor.schema.reads import fit_of
from routing_monitor.schema.results import Results


def detect_if_earned(site: Site, out: Path, *, plan: Plan, evidence: Sequence[str], **settings: Any) -> None:
    decision = sequence_decision(plan, read_evidence(site.run, evidence))
    if decision and decision.run:
        detect(site, out, **settings)
    else:
        save_arrays(out / settings["file"], {})


def results(site: Site, out: Path, *, registration: Registration, evidence: Sequence[str]) -> None:
    write_record(out / RESULTS, evaluate(registration, read_evidence(site.run, evidence)))


def deploy(site: Site, out: Path, *, plan: Plan) -> None:
    """Save each claim's detector with its verdict. One fitted for each seed is saved for the first."""
    found = read_record(Results, site.run / RESULTS)
    for verdict in found.claims:
        claim, rung, reads = verdict.claim, verdict.rung, scope(plan, verdict.claim)
        if not reads.detects or claim.detector not in DEPLOYABLE or rung not in plan.routing_rungs:
            continue
        reader = Reader(site.run, rung)
        fit = fit_of(plan, reads.cell(reads.subject, rung, (verdict.valid_seeds or reads.seeds)[0]))
        card = Card(
            rung=rung,
            base_model="tiny" if plan.model.tiny else plan.model.source or folder_key(plan.model),
            **reader.summary(fit.negatives[0]).shape._asdict(),
            registration=found.registration,
            claim=claim.id,
            verdict=verdict.outcome or "blocked",
            standard=verdict.standard,
        )
        save_detector(out / "detectors" / f"{claim.id}.npz", reader.fit(claim.detector, fit), card)
