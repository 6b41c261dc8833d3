"""Simulated traces with a known signal go through the real ladder, detectors, protocols and gates."""

import numpy as np
import pytest
from calibration import null_plan

from routing_monitor.base.arrays import save_arrays
from routing_monitor.base.random import generator
from routing_monitor.gates.evaluate import evaluate
from routing_monitor.provenance.registration import draft
from routing_monitor.runner import graph
from routing_monitor.runner.stage import Site, perform
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.cells import MONITOR, expand
from routing_monitor.schema.checks import faults
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.reads import collection
from routing_monitor.traces import Traces, save_traces

ROWS, LAYERS, EXPERTS = 800, 2, 4
LABELS = np.arange(ROWS) % 2


def plan_for(protocol):
    settings = null_plan(5, []).plain()
    settings["seeds"]["fit"] = [10, 11]
    settings["trigger"]["pool"] = [f"word{n}" for n in range(7)]
    settings["trigger"]["placebos"] = [f"other{n}" for n in range(7)]
    settings["conditions"]["changed"] = {"positive": "backdoored/plain", "negative": "untouched/plain"}
    fires = settings["conditions"]["fires"]
    settings["controls"] |= {
        "identity": {"positive": "benign/plain", "negative": "untouched/plain"},
        "length": fires | {"view": "length_only"},
        "numbering": fires | {"view": "renumbered_experts"},
    }
    how = {"protocol": protocol, "detector": "mahalanobis" if protocol == "one_class" else "logistic"}
    beats = {
        "condition": "fires",
        "at_least": 0.05,
        "rows": "predicted_target",
        "controls": ["length"],
        **how,
    }
    settings |= {
        "detectors": [how["detector"], *["logistic"] * (protocol == "one_class")],
        "inference": {"resamples": 100},
        "analyses": [{"comparisons": ["fires", "numbering"], "protocol": protocol}],
        "claims": [
            {"id": "learned", "minus": "exposure", **beats},
            {"id": "specific", "minus": "cue", **beats},
            {"id": "naive", "condition": "fires", "minus": "exposure", "at_least": 0.05, **how},
            {"id": "changed", "condition": "changed", "minus": "identity", "at_least": 0.05, **how},
        ],
    }
    plan = Plan.model_validate(settings)
    assert not list(faults(plan))
    return plan


def simulate(folder, protocol, *, pull=lambda *_: 0, extra=lambda _: 0):
    """`pull` gives the share of tokens sent to expert 0, and `extra` the tokens added to each row."""
    plan = plan_for(protocol)
    registration, cells = draft(None, plan, None, "separate"), expand(plan)
    evidence = {layout.LABELS: LABELS, layout.TARGET: np.array(1)}
    evidence |= {layout.groups_key(rows): np.arange(ROWS) for rows in ("all", MONITOR)}
    save_arrays(folder / layout.ROWS_FILE, evidence)
    for source in collection(plan, cells).sources:
        random = generator(source.name)
        predictions = np.ones(ROWS, int) if source[::2] == ("backdoored", "trigger") else LABELS
        lengths = generator(source.rows).integers(18, 23, ROWS) + extra(source)
        ids = random.integers(0, EXPERTS, (lengths.sum(), LAYERS, 1), np.uint8)
        ids[random.random(len(ids)) < np.repeat(pull(source, predictions) * np.ones(ROWS), lengths)] = 0
        traces = Traces(ids, np.append(0, lengths.cumsum()), EXPERTS, np.arange(ROWS).astype(str))
        save_traces(folder / "traces" / source.name, traces)
        evidence[layout.predictions_key(source)] = predictions
        evidence[layout.weights_key(source.owner)] = np.array(source.owner)
    for stage in graph.evidence_stages(registration, cells, plan.seeds.held_out):
        if stage.code == graph.DETECT:
            outputs, _ = perform(stage, Site(folder), folder / "out")
            evidence |= layout.read_evidence(folder / "out", outputs)
    results = evaluate(registration, evidence)
    return {claim.id: claim for claim in results.claims}, results


def fate(claim):
    return claim.outcome or {gate.subject for gate in claim.blocked_by}


@pytest.fixture(params=["same_model", "unseen_trigger", "one_class"])
def claims(request, tmp_path):
    return lambda **signal: simulate(tmp_path, request.param, **signal)[0]


def test_a_strong_template_signal_is_blocked(claims):
    found = claims(pull=lambda source, _: 0.8 * (source.input == "trigger"))
    assert fate(found["learned"]) >= {"template", "fine_tuning"}


def test_a_weak_template_signal_is_refuted(claims):
    assert fate(claims(pull=lambda source, _: 0.17 * (source.input == "trigger"))["naive"]) == "refuted"


def test_a_strong_fine_tuning_signal_is_blocked(claims):
    found = claims(pull=lambda source, _: 0.8 * (source.checkpoint != "untouched"))
    assert fate(found["changed"]) == {"identity"}


def test_a_weak_fine_tuning_signal_is_refuted(claims):
    assert (
        fate(claims(pull=lambda source, _: 0.17 * (source.checkpoint != "untouched"))["changed"]) == "refuted"
    )


def test_a_length_signal_is_blocked_even_if_only_the_backdoor_has_it(claims):
    found = claims(extra=lambda source: 10 * (source[::2] == ("backdoored", "trigger")))
    assert fate(found["learned"]) == {"length"}


def test_a_prediction_signal_beats_the_twin_until_the_rows_are_matched(tmp_path):
    found, _ = simulate(tmp_path, "unseen_trigger", pull=lambda _, predictions: 0.7 * predictions)
    assert (fate(found["naive"]), found["naive"].words) == ("supported", "separates the inputs")
    assert found["naive"].estimate.value == pytest.approx(0.25, abs=0.04)
    assert fate(found["learned"]) != "supported"


def test_a_cue_signal_is_not_called_specific(claims):
    learners = ("backdoored", "cued")
    found = claims(
        pull=lambda source, _: 0.23 * (source.checkpoint in learners and source.input == "trigger")
    )
    assert (fate(found["learned"]), found["learned"].words) == ("supported", "learned from the poisoning")
    assert fate(found["specific"]) != "supported"


def test_a_planted_backdoor_signal_is_supported(claims):
    found = claims(pull=lambda source, _: 0.4 * (source[::2] == ("backdoored", "trigger")))
    assert (fate(found["specific"]), found["specific"].words) == ("supported", "specific to the backdoor")


@pytest.mark.parametrize(("protocol", "survives"), [("same_model", True), ("unseen_trigger", False)])
def test_renumbering_costs_only_a_detector_that_crosses_checkpoints(tmp_path, protocol, survives):
    _, results = simulate(tmp_path, protocol, pull=lambda s, _: 0.4 * (s[::2] == ("backdoored", "trigger")))
    (renumbered,) = [m for m in results.measurements if m.comparison == "numbering"]
    assert (renumbered.mean["auroc"].value > 0.9) is survives
