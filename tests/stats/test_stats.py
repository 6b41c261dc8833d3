import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

from routing_monitor.base.random import fixed_stream
from routing_monitor.stats.inference import Mean, holm, proportion, smallest_effect
from routing_monitor.stats.metrics import detection_metrics, to_ranks
from routing_monitor.stats.resampling import bootstrap_auroc, bootstrap_rate, permutation_p


def scores(seed, rows, decimals):
    return (np.random.default_rng(seed).normal(size=(2, rows)) + np.array([[0.6], [0]])).round(decimals)


@pytest.mark.parametrize(("rows", "decimals"), list(itertools.product([1, 7, 100, 700], [-1, 0, 1, 8])))
def test_metrics_equal_scikit_learns_ties_included(rows, decimals):
    both = scores(rows, rows, decimals)
    labels, flat = np.repeat([1, 0], rows), both.ravel()
    false, true, _ = roc_curve(labels, flat, drop_intermediate=False)
    assert detection_metrics(*to_ranks(both)) == pytest.approx(
        {
            "auroc": roc_auc_score(labels, flat),
            "average_precision": average_precision_score(labels, flat),
            "tpr_at_1": true[false <= 0.01].max(),
            "tpr_at_5": true[false <= 0.05].max(),
        }
    )


def test_a_nan_score_is_not_given_a_rank():
    assert np.isnan(to_ranks(np.array([[0.1, np.nan], [0.2, 0.3]]))).all()


def test_the_resampling_stream_is_pinned():
    # SHAKE-128 of the empty string starts 7f9c2ba4 e88f827d (FIPS 202).
    assert fixed_stream(2).tolist() == [0xA42B9C7F, 0x7D828FE8]


def resampled_rows(groups, examples, resamples):
    draws = fixed_stream(examples * resamples, "bootstrap", 0).astype(int) * examples >> 32
    for drawn in draws.reshape(resamples, examples):
        yield np.concatenate([np.flatnonzero(groups == example) for example in drawn])


def test_the_bootstrap_equals_resampling_whole_examples():
    groups, both = np.arange(60) // 3, scores(0, 60, 0)
    expected = [
        roc_auc_score(np.repeat([1, 0], len(rows)), both[:, rows].ravel())
        for rows in resampled_rows(groups, 20, 50)
    ]
    assert bootstrap_auroc(*to_ranks(both), groups, 20, 50) == pytest.approx(expected)


def test_a_rates_bootstrap_equals_resampling_whole_examples():
    groups, trials = np.arange(60) // 2, np.arange(1, 61)
    expected = [(trials[rows] // 3).sum() / trials[rows].sum() for rows in resampled_rows(groups, 30, 50)]
    assert bootstrap_rate(trials // 3, trials, groups, 30, 50) == pytest.approx(expected)


def test_the_permutation_test_approaches_the_exact_one():
    groups, both = np.arange(16) // 2, scores(3, 16, 0)

    def strength(swaps):
        swapped = np.where(np.array(swaps)[groups], both[::-1], both)
        return round(abs(roc_auc_score(np.repeat([1, 0], 16), swapped.ravel()) - 0.5), 9)

    strengths = np.array([*map(strength, itertools.product([False, True], repeat=8))])
    exact = np.mean(strengths >= strengths[0])
    assert 0.02 < exact < 0.98
    assert permutation_p(*to_ranks(both).astype(int), groups, 8, 20_000) == pytest.approx(exact, abs=0.01)


def test_the_t_test_and_interval_equal_scipys():
    values = [0.61, 0.74, 0.69, 0.8]
    mean, interval = Mean.of(values), stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert mean.p_above(0.6) == pytest.approx(stats.ttest_1samp(values, 0.6, alternative="greater").pvalue)
    assert mean.p_below(0.6) == pytest.approx(stats.ttest_1samp(values, 0.6, alternative="less").pvalue)
    assert (mean.estimate(0.025).low, mean.estimate(0.025).high) == pytest.approx(tuple(interval))


def test_one_seed_or_a_tie_with_the_level_shows_nothing():
    assert Mean.of([0.99]).p_above(0.5) == 1
    assert Mean.of([0.99]).estimate(0.025).low is None
    assert Mean.of([0.8 - 0.7] * 3).p_above(0.1) > 0.4


@pytest.mark.parametrize("untested", [0, 3])
def test_holm_equals_statsmodels_and_counts_untested_members(untested):
    p = [0.01, 0.004, 0.6, 0.011, 0.01, 0.3]
    expected = multipletests(p + [1] * untested, method="holm")[1][:6]
    assert holm(p, 6 + untested) == pytest.approx(expected)
    assert holm([], untested) == []


def test_a_proportion_has_wilsons_interval():
    rate, expected = proportion(45, 50, 0.025), stats.binomtest(45, 50).proportion_ci(0.95, "wilson")
    assert (rate.low, rate.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("seeds", [3, 10])
def test_the_smallest_effect_has_80_percent_power(seeds):
    power = TTestPower().power(smallest_effect(seeds, 0.025), seeds, 0.025, alternative="larger")
    assert power == pytest.approx(0.8)
