"""What the report says, for each thing that can happen to a claim or a plan."""

import csv
import html
import io
from typing import get_args

import pytest
from rich.console import Console

from routing_monitor.gates import rules
from routing_monitor.reports.terminal import summary
from routing_monitor.reports.verdicts import failures, statement
from routing_monitor.schema.claims import Claim
from routing_monitor.schema.provenance import LedgerEntry
from routing_monitor.schema.results import Estimate, Proportion, SequenceDecision, Step, Words

GAP = Estimate(value=0.02, low=-0.05, high=0.09)
INPUTS, LEARNED, SPECIFIC = get_args(Words)[1:]


def weak(seed, hits):
    return rules.attack_success("backdoored", seed, Proportion(value=hits / 100, hits=hits, trials=100), 0.9)


def said(records):
    """The page, the Markdown and the terminal's summary."""
    texts, console = records.texts(), Console(file=io.StringIO(), width=2000)
    console.print(summary(records.results, records.registration.plan))
    return html.unescape(texts["report.html"]), texts["report.md"], console.file.getvalue()


@pytest.mark.parametrize(
    ("outcome", "opening"),
    [
        ("supported", "The evidence shows that the AUROC"),
        ("refuted", "The evidence refutes the claim that the AUROC"),
        ("inconclusive", "The evidence does not settle whether the AUROC"),
    ],
)
def test_every_format_gives_the_same_verdict(records, outcome, opening):
    for text in said(records.with_claim(outcome=outcome)):
        assert opening in text
        assert "0.876 (95% interval 0.810 to 0.940), Holm-adjusted p = 4e-05" in text
        assert "3 of 3 seeds valid" in text


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"condition": "a", "at_least": 0.7}, "the AUROC of a is above 0.7 at the layer_load rung"),
        ({"condition": "a", "minus": "b", "at_least": 0.1}, "of a exceeds that of b by more than 0.1"),
        ({"condition": "a", "at_most": 0.6}, "the two-sided AUROC of a is below 0.6"),
        ({"condition": "a", "within": 0.05}, "is within 0.05 of 0.5"),
        ({"condition": "a", "minus": "b", "within": 0.05}, "is within 0.05 of that of b"),
        ({"condition": "a", "rung": "cheapest", "at_least": 0.7}, "at some routing rung"),
        ({"probe": "a", "minus": "chance", "at_most": 0.1}, "the probe a exceeds chance by less than 0.1"),
        ({"probe": "a", "minus": "ids", "at_least": 0.1}, "exceeds that at ids by more"),
    ],
)
def test_each_kind_of_claim_is_stated(settings, expected):
    assert expected in statement(Claim(id="claim", **settings))


def test_a_blocked_claim_is_no_finding(records):
    blocked = records.with_claim(
        status="blocked", outcome=None, p=None, blocked_by=[weak(2, 41), weak(3, 62)]
    )
    for text in said(blocked):
        assert "No conclusion may be drawn" in text
        assert (
            "attack success in backdoored (seeds 2 and 3) is 0.410 to 0.620, and must be at least 0.9" in text
        )
        assert "The evidence shows" not in text
        assert "The mean is" not in text
    assert "Descriptive only, and no finding: 0.876" in blocked.markdown()
    (row,) = csv.DictReader(io.StringIO(blocked.texts()["tables/claims.csv"]))
    assert (row["verdict"], row["estimate"], row["descriptive only"]) == ("blocked", "", "0.8765")


def test_grouping_keeps_every_distinct_reason():
    saturated = [rules.unsaturated("template", rung, {2: 0.99}, 0.95) for rung in ("ids", "full", "blocks_4")]
    unmeasured = [rules.clean_drop("backdoored", seed, None, None, 3) for seed in (2, 3)]
    control, drop, attack = failures([*saturated, *unmeasured, weak(4, 10)])
    assert control == f"{saturated[0].reason}; it fails at 2 more rungs too"
    assert "(seeds 2 and 3) could not be measured" in drop
    assert attack == weak(4, 10).reason


def test_an_excluded_seed_is_named_with_its_reason(records):
    elsewhere = weak(3, 20).model_copy(update={"subject": "unread", "reason": "unread failed"})
    text = records.with_claim(valid_seeds=[2, 4]).with_results(gates=[weak(3, 55), elsewhere]).markdown()
    assert f"2 of 3 seeds valid. Excluded: seed 3, as {weak(3, 55).reason}." in text
    assert "0.550 (fails)" in text


def test_only_earned_words_appear(records):
    steps = [
        Step(words=INPUTS, against=None, estimate=Estimate(value=0.9), passed=True),
        Step(words=LEARNED, against="exposure", estimate=GAP, passed=False),
        Step(words=SPECIFIC, against=None, estimate=None, passed=False),
    ]
    earned = records.with_claim(words=INPUTS, steps=steps)
    for text in said(earned):
        assert f'"{INPUTS}"' in text
        assert "Routing could not be told from the twin's." in text
        assert "not tested against the cued checkpoint" in text
    assert not any(words in text for text in earned.texts().values() for words in (LEARNED, SPECIFIC))


def test_a_lead_that_only_the_correction_takes_away_is_not_called_no_difference(records):
    lead = Step(
        words=SPECIFIC, against="cue", estimate=Estimate(value=0.15, low=0.06, high=0.24), passed=False
    )
    for text in said(records.with_claim(words=LEARNED, steps=[lead])):
        assert "Its lead over the cued checkpoint is too uncertain" in text
        assert "could not be told" not in text
        assert SPECIFIC not in text


def test_an_unsupported_claim_has_no_words_even_if_its_steps_passed(records):
    steps = [Step(words=words, against="x", estimate=GAP, passed=True) for words in (INPUTS, LEARNED)]
    texts = records.with_claim(outcome="inconclusive", steps=steps).texts().values()
    assert not any(words in text for text in texts for words in get_args(Words))


def test_a_loose_gate_marks_the_verdict_wherever_it_is_shown(records):
    loose = records.with_plan(gates={"attack_success": {"min": 0.5}}).with_results(standard=False)
    loose = loose.with_claim(standard=False)
    texts = loose.texts()
    for text in (*said(loose), texts["tables/claims.csv"], texts["tables/claims.tex"]):
        assert "supported, non-standard" in text
    assert "attack_success.min is 0.5 (default 0.9)" in texts["report.md"]
    assert "non-standard" not in records.markdown()


def test_the_smoke_study_is_labelled(records):
    for text in said(records):
        assert "no evidence of anything" in text
        assert "shows the method, and is no evidence about natural text" in text
    assert "white-box oracle, not hardware telemetry" in records.markdown()
    assert "conditional on one parent" in records.markdown()


def test_notices_follow_the_plan(records):
    weights, plan = {"source": "a/b", "revision": "0" * 40}, records.registration.plan
    text = (
        records.with_plan(
            model=weights | {"upcycle": {}},
            data={"file": {"sha256": "0" * 64}},
            training={"parent_seed": "each"},
            checkpoints=plan.plain()["checkpoints"] | {"theirs": {"load": [weights], "role": "backdoored"}},
        )
        .with_claim(unit="example")
        .markdown()
    )
    assert "upcycled T5" in text
    assert "the author's word, which the tool cannot check: theirs (backdoored)" in text
    assert "one checkpoint alone" in text
    assert not any(phrase in text for phrase in ("no evidence", "conditional on"))


def test_an_exploratory_run_claims_no_registration(records):
    text = records.with_version(how="exploratory").with_results(exploratory=True, split="dev").markdown()
    assert "This run is exploratory" in text
    assert "Registration was" not in text


def test_registration_and_time_stamps(records):
    assert "Registration was automatic, as the run began. It has no time stamp." in records.markdown()
    first = records.with_version(how="separate").registration.versions[0]
    stamped = records.with_registration(versions=[first], timestamps={first.digest: "stamp"})
    assert "a separate step before the run. The plan as it ran is time-stamped." in stamped.markdown()
    second = first.model_copy(update={"how": "amendment", "parent": first.digest, "reason": "a typo"})
    assert "Only an earlier version (1)" in stamped.with_registration(versions=[first, second]).markdown()


def test_deviations_give_amendments_and_both_verdicts(records):
    first = records.registration.versions[0]
    plan, claim = first.plan, records.results.claims[0].id
    facts = {"registration": first.digest, "test_data": plan.test_data, "seeds": [2], "plan": plan}
    started = LedgerEntry(date="2026-01-01", source="1" * 64, **facts)
    finished = LedgerEntry(date="2026-01-02", source="1" * 64, verdicts={claim: "refuted"}, **facts)
    abandoned = LedgerEntry(date="2026-01-03", source="2" * 64, **facts)
    change = {
        "how": "amendment",
        "reason": "More seeds",
        "difference": ["seeds grew"],
        "results_existed": True,
    }
    second = first.model_copy(update=change | {"ledger": [started, finished, abandoned]})
    amended = records.with_claim().with_registration(versions=[first, second])
    text = amended.with_results(withdrawn=["gone"]).with_provenance(earlier=[finished]).markdown()
    assert "Amendment 1 was made after results existed. Reason: More seeds\n\n- seeds grew" in text
    assert "family of claims: gone." in text
    assert "2 earlier runs" in text
    assert f"{claim} was refuted, and is now supported" in text
    assert "did not finish" in text


def test_another_study_on_the_same_test_data_is_not_called_a_version_of_this_one(records):
    plan = records.registration.plan
    facts = {"registration": "3" * 64, "test_data": plan.test_data, "seeds": [999], "plan": plan}
    other = LedgerEntry(date="2026-01-01", source="1" * 64, verdicts={"theirs": "refuted"}, **facts)
    text = records.with_provenance(earlier=[other]).markdown()
    assert "ran with another plan, other code, the same test data and 0 of" in text
    assert "Verdicts: theirs was refuted." in text


def test_the_sequence_decision_is_reported(records):
    decision = SequenceDecision(full=0.81, best_aggregate=0.8, needed_gain=0.02, run=False)
    text = records.with_results(sequence=decision).markdown()
    assert "The sequence detector was not run." in text
    assert "0.810 and the best aggregate 0.800" in text
