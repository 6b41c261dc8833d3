import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from random_traces import random_traces
from scipy import stats
from server_responses import responses, write_lines

from routing_monitor.audit import fit, score
from routing_monitor.audit.scoring import conformal_threshold
from routing_monitor.audit.traffic import write_traffic
from routing_monitor.base.errors import InputError
from routing_monitor.detection import Sample, fit_detector
from routing_monitor.detection.deploy import load_detector, save_detector
from routing_monitor.ladder import summarise
from routing_monitor.schema.detector import Card
from routing_monitor.traces import concatenate

CARD = Card(
    rung="layer_load",
    base_model="m",
    layers=3,
    experts=8,
    k=1,
    registration="0" * 64,
    claim="c",
    verdict="supported",
)


def traffic(count, seed, *, fired=False, **shape):
    traces = random_traces(np.random.default_rng(seed).integers(15, 35, count), seed=seed, **shape)
    return replace(traces, ids=traces.ids // 2) if fired else traces


def log(path, traces, rung="layer_load", base_model="m", span="prompt"):
    write_traffic(path, iter([traces]), rung, base_model, span)
    return path


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def assert_rate(alerts, fresh, calibrated_on, rate):
    """Within the central 99.9% of the exact law, which includes the threshold's own sampling error."""
    above = int((calibrated_on + 1) * rate)
    low, high = stats.betabinom(fresh, above, calibrated_on + 1 - above).interval(0.999)
    assert low <= alerts <= high


@pytest.fixture(scope="module")
def logistic():
    sides = ([Sample(summarise(traffic(200, 0, fired=fired), "layer_load"))] for fired in (True, False))
    return fit_detector("logistic", *sides, seed=0)


@pytest.fixture
def detector(tmp_path, logistic):
    save_detector(tmp_path / "detector.npz", logistic, CARD)
    return tmp_path / "detector.npz"


def without(modules, script, folder):
    """Run a script in a process where importing any of `modules` fails."""
    blocked = f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"
    done = subprocess.run(
        [sys.executable, "-c", blocked + script], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_a_service_and_an_auditor_in_processes_of_their_own(tmp_path, detector):
    service = """
import numpy as np
from routing_monitor.ladder import Header, SummaryLog
from routing_monitor.traces import Traces

rng = np.random.default_rng(0)
for name, count, used in ("ordinary", 6000, 8), ("fresh", 6000, 8), ("fired", 50, 4):
    offsets = np.cumsum([0, *rng.integers(15, 35, count)])
    with open(f"{name}.jsonl", "a", encoding="utf-8") as file:
        log = SummaryLog(file, Header("layer_load", "m", layers=3, experts=8, k=1))
        log.add(Traces(rng.integers(used, size=(offsets[-1], 3, 1)), offsets, 8, np.zeros(count, str)))
        log.add_request("last", rng.integers(used, size=(20, 3, 1)))
"""
    auditor = """
from routing_monitor.audit import score
for name in "fresh", "fired":
    score("detector.npz", f"{name}.jsonl", f"{name}.csv", ordinary="ordinary.jsonl", false_positive_rate=0.05)
"""
    without(["torch", "scipy", "pydantic", "sklearn", "rfc8785"], service, tmp_path)
    without(["torch", "transformers", "sklearn"], auditor, tmp_path)
    assert_rate(sum(row["alert"] == "1" for row in rows(tmp_path / "fresh.csv")), 6001, 6001, 0.05)
    assert [row["alert"] for row in rows(tmp_path / "fired.csv")] == ["1"] * 51


def test_import_fit_and_score_work_from_server_logs_alone(tmp_path):
    for seed, (name, count) in enumerate({"ordinary": 4000, "fresh": 2000, "fired": 50}.items()):
        write_lines(tmp_path / f"{name}.log", responses(traffic(count, seed, fired=name == "fired")))
    script = """
from routing_monitor import audit
for name in "ordinary", "fresh", "fired":
    audit.import_responses(f"{name}.log", f"{name}.jsonl", experts=8)
audit.fit("ordinary.jsonl", "detector.npz")
for name in "fresh", "fired":
    audit.score("detector.npz", f"{name}.jsonl", f"{name}.csv", false_positive_rate=0.05)
"""
    without(["torch", "transformers"], script, tmp_path)
    assert load_detector(tmp_path / "detector.npz").card.backing == "backed by no claim"
    assert_rate(sum(row["alert"] == "1" for row in rows(tmp_path / "fresh.csv")), 2000, 2000, 0.05)
    assert sum(row["alert"] == "1" for row in rows(tmp_path / "fired.csv")) >= 48


def test_a_wide_detector_is_not_calibrated_on_what_it_was_fitted_on(tmp_path):
    ordinary, fresh = (log(tmp_path / str(seed), traffic(600, seed), "traces") for seed in (1, 2))
    assert fit(ordinary, tmp_path / "d.npz", rung="ids")[1:] == (300, 300)
    scored = score(tmp_path / "d.npz", fresh, tmp_path / "s.csv", ordinary=ordinary, false_positive_rate=0.1)
    assert scored.calibrated_on == 300
    assert_rate(scored.alerts, 600, 300, 0.1)


def test_calibration_leaves_out_the_fitted_requests_of_a_grown_log_and_no_others(tmp_path):
    first = traffic(200, 1)
    fit(log(tmp_path / "first", first), tmp_path / "d.npz")
    grown = log(tmp_path / "grown", concatenate([first, traffic(50, 2)]))
    updated = log(tmp_path / "updated", replace(first, ids=first.ids[::-1]))
    for ordinary, expected in ((grown, 150), (updated, 200)):
        out = ordinary.with_suffix(".csv")
        assert score(tmp_path / "d.npz", grown, out, ordinary=ordinary).calibrated_on == expected


def test_an_id_stays_text_in_a_spreadsheet(tmp_path, detector):
    path = log(tmp_path / "traffic", replace(traffic(120, 1), names=np.array(["=1+1"] * 120)))
    score(detector, path, tmp_path / "scores.csv", ordinary=path)
    assert rows(tmp_path / "scores.csv")[0]["id"] == "'=1+1"


@pytest.mark.parametrize("rung", ["layer_load", "traces"])
def test_scores_are_the_detectors_own(tmp_path, detector, logistic, rung):
    traces = traffic(120, 1)
    path = log(tmp_path / "traffic", traces, rung)
    scored = score(detector, path, tmp_path / "scores.csv", ordinary=path)
    expected = zip(traces.names, logistic.score(Sample(summarise(traces, "layer_load"))), strict=True)
    assert [(row["id"], float(row["score"])) for row in rows(tmp_path / "scores.csv")] == list(expected)
    assert (scored.requests, scored.alerts) == (120, 0)


def test_the_threshold_at_its_boundaries():
    assert conformal_threshold(np.arange(99.0), 0.01) == 98
    assert conformal_threshold(np.arange(99.0), 0.29) == 99 - 29
    with pytest.raises(InputError, match="needs 99 ordinary requests"):
        conformal_threshold(np.arange(98.0), 0.01)


@pytest.mark.parametrize(
    ("card", "made", "message"),
    [
        ({"verdict": "blocked"}, {}, "claim c was blocked"),
        ({}, {"base_model": "other"}, "base model other"),
        ({}, {"span": "all"}, "token span all"),
    ],
)
def test_objections_stand_unless_the_user_insists(tmp_path, logistic, card, made, message):
    save_detector(tmp_path / "d.npz", logistic, CARD.model_copy(update=card))
    ordinary = log(tmp_path / "ordinary", traffic(100, 1), **made)
    arguments = tmp_path / "d.npz", log(tmp_path / "traffic", traffic(5, 2)), tmp_path / "s.csv"
    with pytest.raises(InputError, match=message):
        score(*arguments, ordinary=ordinary)
    (objection,) = score(*arguments, ordinary=ordinary, insist=True).overridden
    assert message in objection


@pytest.mark.parametrize(("rung", "shape"), [("sketch_4x2", {}), ("layer_load", {"layers": 6, "experts": 4})])
def test_another_rung_or_shape_is_always_refused(tmp_path, detector, rung, shape):
    path = log(tmp_path / "traffic", traffic(100, 1, **shape), rung)
    with pytest.raises(InputError, match="the detector reads layer_load at 3 layers of 8"):
        score(detector, path, tmp_path / "s.csv", ordinary=path, insist=True)


def test_a_detector_from_a_run_needs_ordinary_traffic(tmp_path, detector):
    with pytest.raises(InputError, match="Give --ordinary"):
        score(detector, log(tmp_path / "traffic", traffic(5, 1)), tmp_path / "s.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "x", "summary": "AQ', "not one complete JSON object"),
        ('{"id": "x", "summary": "!"}', "in base64"),
        ('{"id": "x", "summary": "AQ=="}', "is damaged"),
        (None, "different header"),
    ],
)
def test_a_damaged_log_is_named_by_line(tmp_path, detector, line, message):
    good = log(tmp_path / "good", traffic(100, 1))
    text = good.read_text(encoding="utf-8")
    other = json.dumps(json.loads(text.splitlines()[0]) | {"span": "all"})
    (tmp_path / "bad").write_text(text + text + (line or other), encoding="utf-8")
    with pytest.raises(InputError, match=f"bad:203 .*{message}"):
        score(detector, tmp_path / "bad", tmp_path / "s.csv", ordinary=good)
    assert not (tmp_path / "s.csv").exists()


def test_fit_refuses_what_it_cannot_use(tmp_path):
    with pytest.raises(InputError, match="study import"):
        fit(write_lines(tmp_path / "raw", responses(traffic(3, 0))), tmp_path / "d.npz")
    few = log(tmp_path / "few", traffic(3, 0))
    with pytest.raises(InputError, match="has 3 requests"):
        fit(few, tmp_path / "d.npz")
    with pytest.raises(InputError, match="holds layer_load, not ids"):
        fit(few, tmp_path / "d.npz", rung="ids")
