import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_traces import random_traces

from routing_monitor.base.errors import InputError
from routing_monitor.ladder import decode, encode, encode_request, summarise, wire_bytes
from routing_monitor.traces import runs

RUNGS = [
    *["full", "ids", "length", "layer_load", "total_load", "blocks_4", "transitions", "co_routing"],
    *["sketch_4x2", "layer_load@2", "blocks_8@500", "total_load@1e-09"],
]
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=30)


def content(summary):
    kept = (
        summary.kept if summary.kept is not None or summary.ids is None else np.ones_like(summary.ids, bool)
    )
    counts = summary.counts and [
        summary.counts.sizes,
        summary.counts.offsets,
        summary.counts.cells,
        summary.counts.values,
    ]
    return [summary.rung, summary.shape, summary.lengths, summary.ids, summary.weights, kept, counts]


@pytest.mark.parametrize("rung", RUNGS)
@SEEDED
@given(
    lengths=st.lists(st.integers(0, 9) | st.integers(0, 300), max_size=5),
    layers=st.integers(1, 4),
    experts=st.sampled_from([1, 2, 3, 8, 40, 256, 257]),
    k=st.integers(1, 3),
    dropped=st.sampled_from([None, 0, 0.02, 0.5, 1]),
    seed=st.integers(0, 99),
)
def test_round_trip(rung, lengths, layers, experts, k, dropped, seed):
    traces = random_traces(lengths, layers, experts, min(k, experts), dropped=dropped, seed=seed)
    summary = summarise(traces, rung, seed=seed)
    messages = encode(summary)
    np.testing.assert_equal(content(decode(messages, rung, traces.shape)), content(summary))
    assert wire_bytes(summary) == sum(map(len, messages))
    assert messages == [encode(summary.take([index]))[0] for index in range(len(summary))]


@pytest.mark.parametrize("rung", RUNGS)
def test_a_damaged_message_is_refused_or_is_another_valid_one(rung):
    traces, rng, refused = random_traces([7], experts=5), np.random.default_rng(0), 0
    (good,) = encode(summarise(traces, rung, seed=0))
    damaged = [good[:-1], good + b"\0", b"", good[:1] + b"\xff" * 40]
    for bit in rng.permutation(8 * len(good))[:60].tolist():
        damaged.append((int.from_bytes(good, "little") ^ 1 << bit).to_bytes(len(good), "little"))
    for message in damaged:
        try:
            summary = decode([good, message], rung, traces.shape)
        except InputError:
            refused += 1
        else:
            assert encode(summary) == [good, message]
    assert refused >= 4


def test_an_error_names_the_message_across_batches(monkeypatch):
    monkeypatch.setattr(runs, "BATCH_ITEMS", 100)
    summary = summarise(random_traces([9] * 20), "ids")
    messages = encode(summary)
    np.testing.assert_equal(content(decode(messages, "ids", summary.shape)), content(summary))
    with pytest.raises(InputError, match="Message 21 is not in version 1"):
        decode([*messages, b"\x02\0"], "ids", summary.shape)


@pytest.mark.parametrize("shape", [(3, 8, 1), (6, 8, 1), (24, 40, 8), (24, 60, 4), (60, 256, 8)])
def test_ids_cost_within_a_tenth_of_their_information(shape):
    layers, experts, k = shape
    summary = summarise(random_traces([30] * 3, *shape, dropped=0), "ids")
    assert 8 * wire_bytes(summary) / 90 <= 1.1 * layers * k * math.log2(experts)


def test_version_1_is_pinned():
    routing = [[[1], [7]], [[1], [2]], [[5], [2]]]
    fields = [(1, 4), (2, 5), (0, 2), *((expert, 3) for expert in (1, 7, 1, 2, 5, 2)), (0, 2)]
    bits = "".join(f"{value:0{width}b}" for value, width in reversed(fields))
    assert encode_request(routing, 8, "ids") == int(bits, 2).to_bytes(4, "little")
    pinned = {"layer_load": "21487c4e4c", "transitions": "2148949ad453", "sketch_4x2": "216894c56a34"}
    assert {rung: encode_request(routing, 8, rung).hex() for rung in pinned} == pinned


@pytest.mark.parametrize("routing", [[[1, 2]], [[[8]]], [[[0.5]]], 3])
def test_the_service_refuses_what_is_not_routing(routing):
    with pytest.raises(InputError, match="not valid traces"):
        encode_request(routing, 8)
