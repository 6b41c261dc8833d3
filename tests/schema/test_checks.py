import pytest
from world import smoke_plan, smoke_settings

from routing_monitor.schema.cells import expand
from routing_monitor.schema.checks import faults
from routing_monitor.schema.reads import Scoring

SETTINGS = smoke_settings()
CONTROLS, CHECKPOINTS = SETTINGS["controls"], SETTINGS["checkpoints"]
CLAIM = {"id": "c", "condition": "backdoor_fires", "at_least": 0.6}


def claim(**changes):
    return {"claims": [CLAIM | changes]}


def across(one, other):
    condition = {"positive": "backdoored/plain", "negative": "untouched/plain"}
    control = {"positive": f"{one}/plain", "negative": f"{other}/plain"}
    return {"conditions": {"backdoor_fires": condition}, "controls": {"identity": control}, **claim()}


def without(name):
    return {"controls": {key: value for key, value in CONTROLS.items() if key != name}, **claim()}


@pytest.mark.parametrize(
    ("changes", "path", "message"),
    [
        ({"seeds": {"fit": [1], "held_out": [2, 3, 2]}}, "seeds.held_out.2", "repeats 2"),
        ({"seeds": {"fit": [1], "held_out": [1, 2, 3]}}, "seeds.held_out.0", "a fit seed"),
        ({"seeds": {"fit": [1], "held_out": [2, 3, 4, 5]}}, "trigger.pool", "4 triggers for 5 seeds"),
        ({"seeds": {"held_out": [2]}, **claim()}, "claims.0", "needs 2 held-out seeds"),
        ({"seeds": {"held_out": [2, 3]}}, "claims.1", "no fit seed"),
        (claim(min_seeds=4), "claims.0", "needs 4 held-out seeds"),
        (claim(min_seeds=1), "claims.0.min_seeds", "at least 2"),
        (claim(at_least=1), "claims.0.at_least", "never"),
        (claim(condition="backdoor_fire"), "claims.0.condition", "Did you mean backdoor_fires?"),
        (claim(rung="blocks_8"), "claims.0.rung", "Did you mean blocks_4?"),
        (claim(minus="identity"), "claims.0.minus", "placebo against placebo"),
        (claim(protocol="one_class"), "claims.0.detector", "does not suit"),
        (claim(metric="accuracy"), "claims.0.metric", "can use only"),
        (claim(protocol="unseen_trigger", controls=["identity"]), "claims.0", "the other checkpoints"),
        ({"ladder": ["hidden_state"], **claim(rung="cheapest")}, "claims.0.rung", "no routing rung"),
        (across("twin", "benign"), "claims.0", "identity control"),
        (across("untouched", "untouched_too"), "controls.identity.negative", "not a declared"),
        (
            {"trigger": SETTINGS["trigger"] | {"placebos": ["garden", "pillow"]}},
            "claims.1",
            "the placebo garden",
        ),
        (without("template"), "claims.0", "needs a template control"),
        (without("fine_tuning"), "claims.0", "needs a fine_tuning control"),
        ({"controls": CONTROLS | {"template": CONTROLS["exposure"]}}, "claims.0", "needs a template control"),
        (
            {"checkpoints": CHECKPOINTS | {"twin": {"from": "untouched", "insert": 0.01}}},
            "claims.1.minus",
            "shares",
        ),
        ({"checkpoints": CHECKPOINTS | {"twin": {"from": "benign"}}}, "checkpoints.twin.from", "untouched"),
        ({"trigger": {"pool": ["banana"], "placebos": ["garden"]}}, "claims.1", "a trigger of its own"),
        (
            {"analyses": [{"protocol": "one_class", "detectors": ["logistic"]}]},
            "analyses.0",
            "selects no cell",
        ),
    ],
)
def test_a_plan_that_cannot_work_is_refused(changes, path, message):
    assert any(
        ".".join(map(str, at)) == path and message in text for at, text in faults(smoke_plan(**changes))
    )


def test_a_controls_role_does_not_follow_from_its_name():
    renamed = dict(zip("dcba", CONTROLS.values(), strict=True))
    plan = smoke_plan(controls=renamed, **claim())
    assert [plan.role(name) for name in renamed] == ["template", "fine_tuning", "exposure", "identity"]
    assert not list(faults(plan))


def test_the_same_model_identity_control_is_shown_even_if_it_is_not_declared():
    cells = expand(smoke_plan(**without("identity") | claim(protocol="unseen_trigger"), analyses=[]))
    assert {cell.comparison for cell in cells if cell.protocol == "same_model"} == {
        "template",
        "added.identity",
    }


def test_no_detector_is_fitted_on_rows_that_are_scored_or_on_a_held_out_trigger():
    plan = smoke_plan()
    for cell in expand(plan):
        fit, scored = Scoring.of(plan, cell)
        fitted = [reading.source for reading in fit.positives + fit.negatives]
        assert ({source.rows for source in fitted}, {each.source.rows for each in scored}) == (
            {"_monitor"},
            {"all"},
        )
        if cell.protocol == "unseen_trigger":
            assert {(source.checkpoint, source.seed) for source in fitted} == {("backdoored", 1)}
        if cell.protocol == "one_class":
            assert [source.input for source in fitted] == ["plain"]


def test_centring_is_only_within_one_checkpoint():
    across = {"positive": "backdoored/plain", "negative": "benign/plain"}
    analyses = [{"protocol": "unseen_trigger", "fitted_on": name} for name in ("across", "backdoor_fires")]
    plan = smoke_plan(conditions=SETTINGS["conditions"] | {"across": across}, analyses=analyses)
    cells = [cell for cell in expand(plan) if cell.protocol == "unseen_trigger"]
    centred = {cell.comparison: Scoring.of(plan, cell).scored[0].ordinary is not None for cell in cells}
    assert {name for name, each in centred.items() if not each} == {"across", "identity"}
