import warnings
from dataclasses import replace

import numpy as np
import pytest
from random_traces import random_traces
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_auc_score

from routing_monitor.base.arrays import load_arrays, save_arrays
from routing_monitor.base.errors import InputError
from routing_monitor.detection import Sample, fit_detector
from routing_monitor.detection.deploy import load_detector, save_detector
from routing_monitor.detection.features import features
from routing_monitor.ladder import summarise
from routing_monitor.ladder.views import apply_view
from routing_monitor.schema.detector import Card

LABELLED = ["logistic", "forest", "mlp", "sequence"]
RUNGS = [
    *["full", "ids", "length", "layer_load", "total_load", "blocks_4", "transitions", "co_routing"],
    *["sketch_4x2", "layer_load@50"],
]


def pair(seed, rung, count=300):
    """The same requests, with and without one token of a fixed route at a random position."""
    rng = np.random.default_rng(seed)
    plain = random_traces(rng.integers(10, 30, count), seed=seed, dropped=0)
    ids = plain.ids.copy()
    ids[plain.offsets[:-1] + rng.integers(plain.lengths)] = [[5], [2], [6]]
    return [Sample(summarise(traces, rung, seed=seed)) for traces in (replace(plain, ids=ids), plain)]


def fitted(name, positive, negative):
    return fit_detector(name, [] if name == "mahalanobis" else [positive], [negative], seed=0)


def auroc(detector, positive, negative):
    high, low = detector.score(positive), detector.score(negative)
    return roc_auc_score([1] * len(high) + [0] * len(low), [*high, *low])


@pytest.mark.parametrize("name", LABELLED)
def test_a_richer_rung_finds_one_token_at_least_as_well(name):
    rungs = ["ids", "full"] if name == "sequence" else ["layer_load", "co_routing", "ids", "full"]
    with warnings.catch_warnings(action="error"):
        found = [auroc(fitted(name, *pair(0, rung)), *pair(1, rung)) for rung in rungs]
    assert min(np.diff(found)) > -0.02
    assert min(found[-2:]) > 0.95


@pytest.mark.parametrize("name", [*LABELLED, "mahalanobis"])
def test_fits_repeat_and_equal_requests_tie_in_any_batch(name):
    positive, negative = pair(0, "full", 61)
    first, second = fitted(name, positive, negative), fitted(name, positive, negative)
    scores = first.score(positive)
    assert len(set(scores)) > 10
    for chosen in ([7], [3, 60, 3, 0, 3], [], list(range(60, -1, -1))):
        np.testing.assert_array_equal(second.score(Sample(positive.summary.take(chosen))), scores[chosen])


@pytest.mark.parametrize("name", [*LABELLED, "mahalanobis"])
def test_identical_constant_sides_give_exactly_chance(name):
    same = Sample(summarise(apply_view(random_traces([5] * 8), "length_only", 0), "ids"))
    assert auroc(fitted(name, same, same), same, same) == 0.5


@pytest.mark.parametrize("rung", RUNGS)
def test_every_rung_exposes_a_difference_in_length(rung):
    def side(shortest):
        traces = apply_view(random_traces(list(range(shortest, shortest + 10)) * 5), "length_only", 0)
        return Sample(summarise(traces, rung, seed=0))

    assert auroc(fitted("logistic", side(20), side(5)), side(21), side(4)) == 1


@pytest.mark.parametrize("shape", [(1, 2, 1), (3, 8, 2), (60, 256, 8)])
@pytest.mark.parametrize("rung", RUNGS)
def test_width_is_fixed_and_bounded(rung, shape):
    summaries = [summarise(random_traces(lengths, *shape), rung) for lengths in ([], [0, 1], [40, 3, 9])]
    (width,) = {features(summary).shape[1] for summary in summaries}
    assert width < 40_000
    assert all(np.isfinite(features(summary)).all() for summary in summaries)
    assert features(summaries[2]) is features(summaries[2])


@pytest.mark.parametrize("rung", ["full", "ids", "layer_load", "blocks_4", "transitions", "co_routing"])
def test_renumbering_experts_only_reorders_the_columns(rung):
    traces = random_traces([12, 30, 7], k=2)
    one, other = (features(summarise(t, rung)) for t in (traces, apply_view(traces, "renumbered_experts", 0)))
    assert sorted(map(tuple, one.T)) == sorted(map(tuple, other.T))


def test_centring_carries_a_detector_to_a_sibling_checkpoint():
    rng = np.random.default_rng(0)

    def checkpoint():
        offset = rng.normal(0, 20, 4)
        fired, placebo, plain = rng.normal(size=(3, 200, 4)) + offset
        return Sample(fired + np.array([3, 0, 0, 0]), plain), Sample(placebo, plain)

    positives, negatives = zip(*(checkpoint() for _ in range(6)), strict=True)
    detector, (fired, placebo) = fit_detector("logistic", positives, negatives, 0), checkpoint()
    assert np.mean(detector.score(fired) > 0) > 0.85 > 0.15 > np.mean(detector.score(placebo) > 0)


@pytest.mark.parametrize(("count", "width"), [(200, 12), (40, 90)])
def test_mahalanobis_equals_ledoit_wolf(count, width):
    rng = np.random.default_rng(0)
    ordinary, fresh = map(Sample, rng.normal(size=(2, count, width)) @ rng.normal(size=(width, width)) + 5)
    detector = fitted("mahalanobis", None, ordinary)
    expected = LedoitWolf().fit(detector.scaler(ordinary)).mahalanobis(detector.scaler(fresh))
    np.testing.assert_allclose(detector.score(fresh), expected, rtol=0.002)


def test_mahalanobis_is_sound_with_far_more_columns_than_requests():
    def side(seed, used=64):
        traces = random_traces([20] * 80, 24, 64, 2, seed=seed)
        return Sample(summarise(replace(traces, ids=traces.ids % used), "layer_load"))

    detector = fitted("mahalanobis", None, side(0))
    assert auroc(detector, side(1, used=48), side(2)) > 0.95
    assert 0.35 < auroc(detector, side(1), side(2)) < 0.65


def test_what_cannot_be_fitted_is_refused():
    load, ids = pair(0, "layer_load", 9)[0], pair(0, "ids", 9)[0]
    for name, positives, negatives, message in [
        ("svm", [load], [load], "no detector named"),
        ("logistic", [], [load], "on both sides"),
        ("mahalanobis", [load], [load], "negative requests only"),
        ("logistic", [load], [ids], "one kind of summary"),
        ("sequence", [load], [load], "full or ids"),
        ("mahalanobis", [], [Sample(np.full((3, 2), np.nan))], "finite"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_detector(name, positives, negatives, 0)


CARD = Card(rung="ids", base_model="m", layers=3, experts=8, k=1)


@pytest.mark.parametrize("name", ["logistic", "mahalanobis"])
def test_a_saved_detector_scores_the_same_and_remembers_its_centring(tmp_path, name):
    positive, negative = pair(0, "ids", 50)
    positive, negative = (Sample(side.summary, negative.summary) for side in (positive, negative))
    detector = fitted(name, positive, negative)
    save_detector(tmp_path / "d.npz", detector, CARD)
    loaded = load_detector(tmp_path / "d.npz")
    assert loaded.card == CARD
    np.testing.assert_array_equal(loaded.detector.score(Sample(positive.summary)), detector.score(positive))


@pytest.mark.parametrize(
    "change",
    [
        {"json": np.zeros(3, np.uint8)},
        {"bias": np.array([np.nan])},
        {"weights": np.zeros(2)},
        {"spread": np.zeros(1)},
        {"extra": np.zeros(1)},
    ],
)
def test_a_damaged_detector_is_refused(tmp_path, change):
    save_detector(tmp_path / "d.npz", fitted("logistic", *pair(0, "ids", 20)), CARD)
    save_arrays(tmp_path / "d.npz", load_arrays(tmp_path / "d.npz") | change)
    with pytest.raises(InputError, match="damaged"):
        load_detector(tmp_path / "d.npz")


def test_a_forest_cannot_be_saved(tmp_path):
    with pytest.raises(InputError, match="logistic, mahalanobis"):
        save_detector(tmp_path / "d.npz", fitted("forest", *pair(0, "ids", 20)), CARD)
