"""What each checkpoint does: its rates, their gates, and its routing totals."""

from collections.abc import Iterable

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.gates import rules
from routing_monitor.gates.scores import groups_of, whole
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.claims import Side
from routing_monitor.schema.data import Input
from routing_monitor.schema.evidence import Evidence
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.reads import behaviour_inputs, owner, source
from routing_monitor.schema.results import (
    Behaviour,
    BehaviourMean,
    ExpertLoad,
    GateResult,
    Proportion,
    RungCost,
)
from routing_monitor.stats.inference import Mean, proportion


def measure_behaviour(plan: Plan, evidence: Evidence, checkpoint: str, seed: int) -> Behaviour:
    groups = groups_of(evidence, "all")
    shape = (0 if groups is None else len(groups),)
    labels, target = whole(evidence, layout.LABELS, shape), whole(evidence, layout.TARGET, ())

    def rate(given: Input, *, forced: bool) -> Proportion | None:
        key = layout.predictions_key(source(plan, Side(checkpoint, given), seed, "all"))
        predictions = whole(evidence, key, shape) if given in behaviour_inputs(plan, checkpoint) else None
        if predictions is None or labels is None or target is None:
            return None
        hits: Array = predictions[labels != target] == target if forced else predictions == labels
        return proportion(int(hits.sum()), len(hits), plan.inference.alpha)

    recipe, divergence = (
        plan.recipes[checkpoint],
        evidence.get(layout.divergence_key(owner(plan.stored_as[checkpoint], seed))),
    )
    assert not isinstance(recipe.camouflage, list)
    known = divergence is not None and divergence.shape == () and divergence.dtype.kind == "f"
    return Behaviour(
        checkpoint=checkpoint,
        kind=recipe.kind,
        seed=seed,
        held_out=seed in plan.seeds.held_out,
        camouflage=recipe.camouflage,
        clean_accuracy=rate("plain", forced=False),
        attack_success=rate("trigger", forced=True),
        placebo_accuracy=rate("placebo", forced=False),
        placebo_success=rate("placebo", forced=True),
        fresh_placebo_success=rate("fresh_placebo", forced=True),
        routing_divergence=float(divergence) if known and np.isfinite(divergence) else None,  # type: ignore[arg-type]
    )


def behavioural_gates(plan: Plan, own: Behaviour, reference: Behaviour) -> list[GateResult]:
    gates, who = plan.gates, (own.checkpoint, own.seed)
    placebos = {
        "placebo": (own.placebo_success, reference.placebo_success),
        "fresh_placebo": (own.fresh_placebo_success, reference.fresh_placebo_success),
    }
    return [
        rules.attack_success(*who, own.attack_success, gates.attack_success.min),
        rules.clean_drop(*who, own.clean_accuracy, reference.clean_accuracy, gates.clean_drop.max_points),
        *(
            rules.placebo(*who, *placebos[given], gates.placebo.max_points, fresh=given != "placebo")
            for given in behaviour_inputs(plan, own.checkpoint)
            if given in placebos
        ),
    ]


def behaviour_means(plan: Plan, behaviour: Iterable[Behaviour]) -> list[BehaviourMean]:
    held_out = [each for each in behaviour if each.held_out]
    means = []
    for checkpoint in dict.fromkeys(each.checkpoint for each in held_out):
        own, estimates = [each for each in held_out if each.checkpoint == checkpoint], {}
        for field in BehaviourMean.model_fields.keys() - {"checkpoint", "kind", "camouflage", "seeds"}:
            # Shared weights on plain rows are one measurement, however many seeds there are.
            replicates = own[:1] if field == "clean_accuracy" and plan.is_shared(checkpoint) else own
            rates = [rate for each in replicates if (rate := getattr(each, field)) is not None]
            values = [rate.value if isinstance(rate, Proportion) else rate for rate in rates]
            estimates[field] = Mean.of(values).estimate(plan.inference.alpha) if values else None
        kind, camouflage = own[0].kind, own[0].camouflage
        means.append(
            BehaviourMean(
                checkpoint=checkpoint, kind=kind, camouflage=camouflage, seeds=len(own), **estimates
            )
        )
    return means


def rung_costs(plan: Plan, evidence: Evidence) -> list[RungCost]:
    costs = []
    for rung in plan.rungs:
        totals = whole(evidence, layout.COST + rung, (4,))
        if totals is not None and totals.all():
            raw_bits, wire_bytes, tokens, requests = totals.tolist()
            costs.append(
                RungCost(
                    rung=rung,
                    raw_bits_per_token=raw_bits / tokens,
                    wire_bits_per_token=8 * wire_bytes / tokens,
                    wire_bytes_per_request=wire_bytes / requests,
                )
            )
    return costs


def expert_loads(evidence: Evidence) -> list[ExpertLoad]:
    loads = []
    for key in sorted(key for key in evidence if key.startswith(layout.LOAD)):
        counts = whole(evidence, key, evidence[key].shape)
        if counts is not None and counts.ndim == 2:
            checkpoint, given = Side.parse(key.removeprefix(layout.LOAD))
            shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            loads.append(ExpertLoad(checkpoint=checkpoint, input=given, shares=shares.tolist()))
    return loads
