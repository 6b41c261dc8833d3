"""Verdicts from made-up evidence, changed in one way at a time."""

import numpy as np
import pytest
from calibration import ROWS, null_evidence, null_plan, rates
from hypothesis import given, settings
from hypothesis import strategies as st

from routing_monitor.gates.evaluate import evaluate
from routing_monitor.provenance.registration import draft, unregistered
from routing_monitor.schema.checks import faults
from routing_monitor.schema.plan import Plan

LABELS = np.arange(ROWS) % 2


class Study:
    def __init__(self, *claims, **changes):
        declared = [{"id": f"c{n}", "condition": "fires", **claim} for n, claim in enumerate(claims)]
        base = null_plan(6, []).plain() | {"claims": declared, "inference": {"resamples": 100}}
        self.plan = Plan.model_validate(base | changes)
        assert not list(faults(self.plan))
        self.evidence = null_evidence(self.plan, np.random.default_rng(0))[0]

    def separate(self, comparison, share, seeds=range(6), rung="layer_load"):
        """Give the comparison an AUROC of about 0.5 + share / 2, or below 0.5 for a negative share."""
        for seed in seeds:
            ranks = np.ones((2, ROWS), int)
            ranks[0, : round(abs(share) * ROWS) - (seed if abs(share) < 1 else 0)] = 2 if share > 0 else 0
            self.evidence[f"same_model.{rung}.logistic/{comparison}/{comparison}/all/{seed}/ranks"] = ranks
        return self

    def weaken(self, seed):
        self.evidence[f"predictions/backdoored.{seed}/trigger.all"] = LABELS
        return self

    def results(self):
        return evaluate(draft(None, self.plan, None, "separate"), self.evidence)

    def verdict(self):
        return self.results().claims[0]


@pytest.mark.parametrize(
    ("test", "outcome"),
    [
        ({"at_least": 0.6}, "supported"),
        ({"at_least": 0.7}, "inconclusive"),
        ({"at_least": 0.8}, "refuted"),
        ({"at_most": 0.8}, "supported"),
        ({"at_most": 0.6}, "refuted"),
        ({"within": 0.05}, "refuted"),
        ({"minus": "exposure", "within": 0.1}, "supported"),
        ({"minus": "cue", "at_least": 0.02}, "supported"),
    ],
)
def test_outcomes(test, outcome):
    verdict = Study(test).verdict()
    assert (verdict.outcome, verdict.p <= 0.025) == (outcome, outcome != "inconclusive")


def test_an_auroc_far_below_half_is_still_a_signal():
    assert Study({"within": 0.1}).separate("fires", -0.8).verdict().outcome == "refuted"
    assert Study({"at_most": 0.6}).separate("fires", -0.8).verdict().outcome == "refuted"


def test_a_failed_seed_is_excluded_only_as_far_as_registered():
    strict, lenient = Study({"at_least": 0.6}, {"at_least": 0.6, "min_seeds": 5}).weaken(2).results().claims
    assert [gate.gate for gate in strict.blocked_by] == ["attack_success", "valid_seeds"]
    assert (lenient.status, lenient.valid_seeds, lenient.total_seeds) == ("eligible", [0, 1, 3, 4, 5], 6)
    assert lenient.estimate.value == pytest.approx(
        np.mean([v for s, v in lenient.values.items() if s != "2"])
    )


def test_saturation_is_judged_before_any_exclusion():
    verdict = Study({"at_least": 0.6, "min_seeds": 5}).weaken(2).separate("template", 1, [2]).verdict()
    assert [(gate.gate, gate.subject, gate.seed) for gate in verdict.blocked_by] == [
        ("controls", "template", 2)
    ]


def test_a_backdoor_that_fires_on_the_placebo_is_not_valid():
    study = Study({"at_least": 0.6})
    study.evidence["predictions/backdoored.0/placebo.all"] = np.ones(ROWS, int)
    assert study.verdict().blocked_by[0].gate == "placebo"


def test_identical_weights_are_one_replicate():
    study = Study({"at_least": 0.6, "min_seeds": 3})
    study.evidence |= {f"weights/backdoored.{seed}": np.array("same") for seed in range(5)}
    assert [(gate.gate, gate.observed) for gate in study.verdict().blocked_by] == [("valid_seeds", 2)]


@pytest.mark.parametrize("damage", [np.full((2, ROWS), np.nan), np.zeros((2, 0), int), np.ones((2, 9), int)])
@pytest.mark.parametrize("name", ["fires", "template"])
def test_nan_empty_or_short_evidence_blocks_and_does_not_exclude(name, damage):
    study = Study({"at_least": 0.6, "min_seeds": 2})
    study.evidence[f"same_model.layer_load.logistic/{name}/{name}/all/0/ranks"] = damage
    assert (study.verdict().status, study.verdict().outcome) == ("blocked", None)


def test_blocked_claims_count_in_the_family():
    alone = Study({"at_least": 0.65}).verdict()
    study = Study({"at_least": 0.65}, {"at_least": 0.6, "controls": ["cue"]}).separate("cue", 1)
    first, second = study.results().claims
    assert second.status == "blocked"
    assert first.p == pytest.approx(2 * alone.p)


@pytest.mark.parametrize(
    ("twin", "cued", "words"),
    [
        (0.8, 0.1, "separates the inputs"),
        (-0.9, 0.1, "separates the inputs"),
        (0.1, 0.8, "learned from the poisoning"),
        (0.1, 0.1, "specific to the backdoor"),
    ],
)
def test_the_tool_chooses_the_words(twin, cued, words):
    study = Study({"at_least": 0.6}).separate("fires", 0.8).separate("exposure", twin).separate("cue", cued)
    assert study.verdict().words == words


def test_a_plan_without_a_cued_checkpoint_cannot_earn_the_strongest_words():
    controls = {name: each.plain() for name, each in null_plan(6, []).controls.items() if name != "cue"}
    study = Study({"at_least": 0.6}, controls=controls).separate("fires", 0.8).separate("exposure", 0.1)
    assert study.verdict().words == "learned from the poisoning"


def test_a_claim_that_selects_a_handful_of_rows_is_blocked():
    study = Study({"at_least": 0.6, "rows": "predicted_target"})
    study.evidence["predictions/backdoored.0/placebo.all"] = LABELS * (np.arange(ROWS) < 18)
    assert [gate.gate for gate in study.verdict().blocked_by] == ["evidence"]


@pytest.mark.parametrize(("failed", "status"), [([10], "eligible"), ([10, 11], "blocked")])
def test_most_fit_seeds_must_have_a_working_backdoor(failed, status):
    trigger = {"pool": [f"word{n}" for n in range(9)], "placebos": [f"other{n}" for n in range(9)]}
    seeds = {"fit": [10, 11, 12], "held_out": list(range(6))}
    study = Study({"at_most": 0.8, "protocol": "unseen_trigger"}, seeds=seeds, trigger=trigger)
    for seed in failed:
        study.weaken(seed)
    assert study.verdict().status == status


def test_a_twin_declared_as_a_condition_still_faces_its_gate():
    settings = null_plan(6, []).plain()
    conditions = settings["conditions"] | {"exposure": settings["controls"].pop("exposure")}
    study = Study({"minus": "exposure", "at_most": 0}, conditions=conditions, controls=settings["controls"])
    assert [gate.subject for gate in study.separate("exposure", 1).verdict().blocked_by] == ["exposure"]


def cheapest():
    study = Study({"at_least": 0.8, "rung": "cheapest"}, ladder=["ids", "layer_load", "total_load"])
    study.evidence |= {f"cost/{rung}": np.array([8, 9 - n, 5, 1]) for n, rung in enumerate(study.plan.rungs)}
    return study.separate("fires", 0.9, rung="ids").separate("fires", 0.9)


def test_the_cheapest_rung_is_the_smallest_that_is_supported_and_unsaturated():
    assert (cheapest().verdict().rung, cheapest().results().family_size) == ("layer_load", 3)
    assert cheapest().separate("template", 1).verdict().rung == "ids"


def test_a_looser_gate_marks_every_verdict():
    assert Study({"at_least": 0.6}).verdict().standard
    assert not Study({"at_least": 0.6}, gates={"clean_drop": {"max_points": 3.1}}).verdict().standard


def test_an_exploratory_run_blocks_every_claim_and_shows_its_numbers():
    study = Study({"at_least": 0.6})
    (verdict,) = evaluate(unregistered(study.plan), study.evidence).claims
    assert [gate.gate for gate in verdict.blocked_by] == ["exploratory"]
    assert verdict.estimate == study.verdict().estimate


def blocked_studies():
    same = Study({"at_least": 0.6})
    same.evidence |= {f"weights/backdoored.{seed}": np.array("same") for seed in range(6)}
    return [
        same,
        Study({"at_least": 0.6, "min_seeds": 5}).weaken(0).weaken(1),
        Study({"at_least": 0.6, "min_seeds": 2}).separate("template", 1, [3]),
        Study({"minus": "cue", "at_least": 0, "rows": "predicted_target"}).separate("cue", 0.98),
        cheapest()
        .separate("template", 1)
        .separate("template", 1, rung="ids")
        .separate("template", 1, rung="total_load"),
    ]


@pytest.mark.parametrize("study", blocked_studies())
@settings(derandomize=True, max_examples=25, deadline=None)
@given(data=st.data())
def test_removing_evidence_never_makes_a_blocked_claim_eligible(study, data):
    registration = draft(None, study.plan, None, "separate")
    damaged, seed = dict(study.evidence), data.draw(st.sampled_from([None, *range(6)]))
    for key in data.draw(st.sets(st.sampled_from(sorted(damaged)), max_size=4)):
        if data.draw(st.booleans()) and damaged[key].ndim:
            damaged[key] = damaged[key][..., : data.draw(st.integers(0, damaged[key].shape[-1] - 1))]
        else:
            del damaged[key]
    # A whole seed's evidence goes too: the inconvenient one, among others.
    damaged = {
        key: array for key, array in damaged.items() if f"/{seed}/" not in key and f".{seed}/" not in key
    }
    assert evaluate(registration, damaged).claims[0].status == "blocked"


def test_null_studies_keep_the_registered_error_rate_and_coverage():
    found = rates(100, 3, ["difference"])
    # Three standard errors of a rate over 100 studies.
    assert found["any claim supported"] <= 0.025 + 0.047
    assert found["permutation p <= 0.05"] <= 0.05 + 0.066
    assert min(found["t interval covers"], found["bootstrap covers"]) >= 0.95 - 0.066
