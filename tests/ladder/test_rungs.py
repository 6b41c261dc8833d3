import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from random_traces import random_traces
from scipy import stats

from routing_monitor.base.errors import InputError
from routing_monitor.ladder import raw_bits, summarise
from routing_monitor.ladder.counters.sketch import Sketch
from routing_monitor.ladder.rungs import parse_rung
from routing_monitor.ladder.views import apply_view
from routing_monitor.traces import runs

COUNT_RUNGS = ["layer_load", "total_load", "blocks_4", "transitions", "co_routing", "sketch_4x2"]


def slow_counts(request, rung):
    ids, kept, (layers, experts, k) = request.ids, request.kept, request.shape
    table = np.zeros(
        {
            "layer_load": (layers, experts),
            "total_load": (experts,),
            "blocks_4": ((len(ids) + 3) // 4, layers, experts),
            "transitions": (layers, experts, experts),
            "co_routing": (layers - 1, experts, experts),
            "sketch_4x2": (layers, 2, 4),
        }[rung],
        int,
    )
    for token, layer, slot in itertools.product(range(len(ids)), range(layers), range(k)):
        expert = ids[token, layer, slot]
        if not kept[token, layer, slot]:
            continue
        if rung == "layer_load":
            table[layer, expert] += 1
        elif rung == "total_load":
            table[expert] += 1
        elif rung == "blocks_4":
            table[token // 4, layer, expert] += 1
        elif rung == "sketch_4x2":
            for row, buckets in enumerate(Sketch(4, 2).buckets(experts)):
                table[layer, row, buckets[expert]] += 1
        elif rung == "transitions" and token + 1 < len(ids) and kept[token + 1, layer, slot]:
            table[layer, expert, ids[token + 1, layer, slot]] += 1
        elif rung == "co_routing" and layer + 1 < layers and kept[token, layer + 1, slot]:
            table[layer, expert, ids[token, layer + 1, slot]] += 1
    return table.ravel()


@pytest.mark.parametrize("shape", [(3, 8, 1), (1, 5, 2), (4, 256, 3)])
@pytest.mark.parametrize("rung", COUNT_RUNGS)
def test_counts_equal_a_slow_reference(rung, shape, monkeypatch):
    monkeypatch.setattr(runs, "BATCH_ITEMS", 40)
    traces = random_traces([9, 0, 1, 4, 13, 0], *shape)
    summary = summarise(traces, rung)
    assert not summary.arrays
    for index in range(len(traces)):
        expected = slow_counts(traces.take([index]), rung)
        np.testing.assert_array_equal(summary.take([index]).counts.flat(), expected)


def test_per_token_rungs_withhold_what_they_should():
    traces = random_traces([3, 5])
    assert list(summarise(traces, "full").arrays) == ["ids", "weights", "kept"]
    assert list(summarise(traces, "ids").arrays) == ["ids", "kept"]
    assert not summarise(traces, "length").arrays
    np.testing.assert_array_equal(summarise(traces, "ids").take([1]).ids, traces.ids[3:])
    with pytest.raises(InputError, match="needs mixing weights"):
        summarise(replace(traces, weights=None), "full")


def test_the_pilots_accounting_is_reproduced():
    traces = random_traces([8, 9, 7], layers=6)
    traces = replace(traces, ids=traces.ids.astype(np.int16))
    per_token = {rung: raw_bits(summarise(traces, rung)) / 24 for rung in ("full", "ids")}
    assert per_token == {"full": 336, "ids": 144}
    sizes = {"layer_load": 3 * 48, "transitions": 3 * 384, "sketch_4x2": 3 * 48, "blocks_4": 7 * 48}
    assert {rung: raw_bits(summarise(traces, rung)) / 8 for rung in sizes} == sizes


def test_counts_widen_and_never_overflow():
    traces = apply_view(random_traces([255, 256, 70_000], layers=1, experts=2), "length_only", 0)
    summary = summarise(traces, "layer_load")
    assert summary.counts.values.tolist() == [255, 256, 70_000]
    assert raw_bits(summary) == 2 * (8 + 16 + 32)


@pytest.mark.parametrize("rung", ["transitions", "co_routing"])
def test_pairs_take_no_more_cells_than_there_are_routes(rung):
    traces = random_traces([30] * 4, 60, 256, 8)
    assert 0 < len(summarise(traces, rung).counts.cells) <= traces.ids.size


@pytest.mark.parametrize(
    "rung", ["load", "blocks_0", "ids@2", "layer_load@0", "layer_load@", "layer_load@1e999"]
)
def test_bad_names_are_refused(rung):
    with pytest.raises(InputError, match="layer_load@2"):
        summarise(random_traces([2]), rung)


@pytest.mark.parametrize("rung", COUNT_RUNGS)
def test_sensitivity_bounds_every_neighbour_and_is_reached(rung):
    counter, distances = parse_rung(rung).counter, []
    for seed in range(150):
        traces = random_traces(
            [5], 2, 16, 1 if "sketch" in rung else 2, seed=seed, weights=False, dropped=None
        )
        changed = traces.ids.copy()
        changed[seed % 5] = np.random.default_rng(seed).integers(16, size=changed.shape[1:])
        neighbours = [replace(traces, ids=changed)]
        if not counter.block:
            neighbours.append(
                replace(traces, ids=np.delete(traces.ids, seed % 5, 0), offsets=np.array([0, 4]))
            )
        distances += [abs(counter.count(traces).flat() - counter.count(n).flat()).sum() for n in neighbours]
    assert max(distances) == counter.sensitivity(traces.shape)


def test_noise_is_discrete_laplace_at_the_stated_scale():
    traces = random_traces([6] * 2000)
    noise = (
        summarise(traces, "layer_load@2", seed=0).counts.flat()
        - summarise(traces, "layer_load").counts.flat()
    )
    law = stats.dlaplace(2 / 6)
    expected = [law.cdf(-12), *law.pmf(range(-11, 12)), law.sf(11)]
    assert (
        stats.chisquare(np.bincount(noise.clip(-12, 12) + 12), np.multiply(expected, noise.size)).pvalue
        > 0.01
    )


def test_noise_repeats_only_for_the_same_seed_and_traces():
    def noise(data, seed):
        traces = random_traces([6] * 20, seed=data)
        noisy, exact = summarise(traces, "layer_load@2", seed=seed), summarise(traces, "layer_load")
        return tuple(noisy.counts.flat() - exact.counts.flat())

    assert noise(0, 1) == noise(0, 1)
    assert len({noise(0, 1), noise(0, 2), noise(1, 1), noise(0, None), noise(0, None)}) == 5


def test_noise_hides_lengths_except_in_blocks():
    traces = random_traces([6, 9])
    assert summarise(traces, "layer_load@2").lengths is None
    assert summarise(traces, "blocks_4@2").lengths.tolist() == [6, 9]
    with pytest.raises(InputError, match="Put the noise on layer_load"):
        summarise(random_traces([2], 60, 256, 8), "transitions@2")


def test_length_only_leaves_nothing_else():
    one, other = (apply_view(random_traces([4, 7], k=2, seed=seed), "length_only", seed) for seed in (0, 1))
    for name, array in one.arrays.items():
        np.testing.assert_array_equal(array, other.arrays[name])


def test_shuffling_moves_whole_tokens_within_their_request():
    traces = random_traces([9, 12])
    shuffled = apply_view(traces, "shuffled_tokens", 0)
    rows = [traces.weights[:, 0, 0].tolist().index(weight) for weight in shuffled.weights[:, 0, 0]]
    assert sorted(rows[:9]) == list(range(9)) != rows[:9]
    np.testing.assert_array_equal(shuffled.ids, traces.ids[rows])
    np.testing.assert_array_equal(shuffled.kept, traces.kept[rows])


def test_renumbering_is_one_permutation_for_each_layer_and_seed():
    def numbering(data, seed):
        traces = random_traces([100, 80], seed=data)
        after = apply_view(traces, "renumbered_experts", seed).ids
        return [sorted(set(zip(traces.ids[:, n, 0], after[:, n, 0], strict=True))) for n in range(3)]

    layers = numbering(0, 0)
    assert all(sorted(new for _, new in pairs) == list(range(8)) for pairs in layers)
    assert layers[0] != layers[1]
    assert layers == numbering(1, 0) != numbering(0, 1)


def test_the_service_needs_only_numpy():
    script = """
import sys
before = set(sys.modules)
from routing_monitor.ladder import encode_request
encode_request([[[1], [2]]], 8, "layer_load@2")
files = [name for name in set(sys.modules) - before if getattr(sys.modules[name], "__file__", None)]
loaded = {name.partition(".")[0] for name in files}
print(*sorted(name for name in loaded - sys.stdlib_module_names if not name.startswith("_")))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert output.stdout.split() == ["numpy", "routing_monitor"]
