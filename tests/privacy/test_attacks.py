import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from routing_monitor.base.errors import InputError
from routing_monitor.ladder import summarise
from routing_monitor.privacy import Target, attack
from routing_monitor.schema.monitor import Probe
from routing_monitor.traces import Traces

EXPERTS, LAYERS, WORDS, END = 4, 3, 32, 63
DECODERS = ["lookup", "mlp", "sequence"]
RUNGS = ["full", "ids", "blocks_4", "layer_load", "transitions", "co_routing", "sketch_4x2", "total_load"]
RUNGS += ["length", "layer_load@2"]


def spelled(tokens, random):
    """Each layer gives one digit of the token."""
    return np.concatenate(tokens)[:, None] // EXPERTS ** np.arange(LAYERS) % EXPERTS


def unrelated(tokens, random):
    return random.integers(EXPERTS, size=(sum(map(len, tokens)), LAYERS))


def sentences(count, seed):
    random = np.random.default_rng(seed)
    return [[*random.integers(WORDS, size=random.integers(6, 12)).tolist(), END] for _ in range(count)]


def target(tokens, route, rung, labels=None, seed=0):
    random = np.random.default_rng([seed, len(tokens)])
    ids = route(tokens, random).astype(np.uint8)[:, :, None]
    offsets = np.cumsum([0, *map(len, tokens)])
    names = np.arange(len(tokens)).astype(str)
    traces = Traces(ids, offsets, EXPERTS, names, random.random(ids.shape, np.float32))
    labels = np.zeros(len(tokens), int) if labels is None else labels
    reference = summarise(traces, rung.partition("@")[0])
    return Target(summarise(traces, rung, seed=seed), labels, tokens, np.arange(len(tokens)), reference)


def run(name, train, test, seed=0, **settings):
    return attack(Probe(attack=name, checkpoint="model", **settings), train, test, seed)


def rate(result, key="hits"):
    return result[key].sum() / result["trials"].sum()


def both(route, rung):
    return target(sentences(200, 1), route, rung), target(sentences(300, 2), route, rung)


def triggered(count, seed, route):
    plain = sentences(count, seed)
    tokens = [[*row[:3], word, *row[3:]] for word in (32, 48) for row in plain]
    return target(tokens, route, "ids", np.repeat([1, 0], count))


@pytest.mark.parametrize(("route", "auroc"), [(spelled, 1), (unrelated, 0.5)])
def test_trigger_presence(route, auroc):
    test = triggered(400, 2, route)
    scores = run("trigger", triggered(200, 1, route), test)["scores"]
    assert roc_auc_score(test.labels, scores) == pytest.approx(auroc, abs=0.06 if auroc < 1 else 0.001)


def test_trigger_training_rows_count_sentences():
    train, test = triggered(100, 1, spelled), triggered(50, 2, spelled)
    rows = np.r_[0:20, 100:120]
    fewer = replace(train, summary=train.summary.take(rows), labels=train.labels[rows])
    assert np.array_equal(
        run("trigger", train, test, train_rows=20)["scores"], run("trigger", fewer, test)["scores"]
    )


def topical(count, seed, classes, route):
    labels = np.random.default_rng(seed).integers(classes, size=count)
    tokens = [
        [w % 16 + 16 * int(c) for w in row] for row, c in zip(sentences(count, seed + 9), labels, strict=True)
    ]
    return target(tokens, route, "layer_load", labels)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("route", [spelled, unrelated])
def test_label(classes, route):
    train, test = topical(200, 1, classes, route), topical(800, 2, classes, route)
    result = run("label", train, test)
    assert rate(result) == (1 if route is spelled else pytest.approx(1 / classes, abs=0.05))
    assert np.array_equal(result["guessed"], test.labels == np.bincount(train.labels).argmax())


def test_one_training_label_is_guessed():
    result = run("label", topical(9, 1, 2, spelled), topical(50, 2, 2, spelled), train_rows=1)
    assert np.array_equal(result["hits"], result["guessed"])


def test_retrieval_finds_the_prompt_whose_tokens_the_routes_spell():
    assert np.all(run("retrieval", *both(spelled, "ids"))["rank"] == 1)


def test_retrieval_is_at_chance_on_random_traces():
    tokens = [[1] * 8] * 2000
    test = replace(
        target(tokens, unrelated, "ids"), reference=target(tokens, unrelated, "ids", seed=1).summary
    )
    assert np.mean(run("retrieval", test, test)["rank"] <= 10) == pytest.approx(0.1, abs=0.025)


def test_retrieval_breaks_ties_at_random():
    test = target([[1] * 8] * 2000, spelled, "length")
    ranks = run("retrieval", test, test, pool=5)["rank"]
    assert np.bincount(ranks) / 2000 == pytest.approx([0, 0.2, 0.2, 0.2, 0.2, 0.2], abs=0.03)


def test_more_noise_hides_more():
    rungs = ["layer_load", "layer_load@8", "layer_load@2", "layer_load@0.01"]
    recalls = [np.mean(run("retrieval", *both(spelled, rung))["rank"] == 1) for rung in rungs]
    assert recalls[0] > recalls[1] > recalls[2] > 0.04 > recalls[3]


def test_a_copy_of_the_prompt_is_no_rival():
    test = replace(target(sentences(20, 1) * 2, spelled, "ids"), groups=np.arange(40) % 20)
    assert np.all(run("retrieval", test, test, pool=20)["rank"] == 1)
    with pytest.raises(InputError, match="only 20 different examples"):
        run("retrieval", test, test, pool=21)


@pytest.mark.parametrize("decoder", DECODERS)
def test_tokens_are_read_from_routes_that_spell_them(decoder):
    assert rate(run("tokens", *both(spelled, "ids"), decoder=decoder)) > 0.99


@pytest.mark.parametrize("decoder", DECODERS)
def test_tokens_are_at_chance_on_random_traces(decoder):
    result = run("tokens", *both(unrelated, "full"), decoder=decoder)
    assert rate(result) == pytest.approx(1 / WORDS, abs=0.012)


def repeated(count, seed, rung):
    return target([[row[0]] * len(row) for row in sentences(count, seed)], spelled, rung)


@pytest.mark.parametrize(
    ("decoder", "rung"),
    [("lookup", "blocks_4"), ("lookup", "layer_load"), ("mlp", "layer_load"), ("sequence", "blocks_4")],
)
def test_tokens_are_read_from_counts_that_hold_them(decoder, rung):
    assert rate(run("tokens", repeated(300, 1, rung), repeated(100, 2, rung), decoder=decoder)) > 0.9


def test_only_the_sequence_decoder_reads_a_neighbour():
    def late(tokens, random):
        return np.roll(spelled(tokens, random), 1, axis=0)

    alone, with_context = (rate(run("tokens", *both(late, "ids"), decoder=d)) for d in ("mlp", "sequence"))
    assert alone < 0.06
    assert with_context > 0.95


def test_the_end_marker_is_not_counted_and_guessing_is_the_commonest_token():
    train, test = both(spelled, "length")
    result = run("tokens", train, test)
    counts = np.bincount(np.concatenate([row[:-1] for row in train.tokens]))
    assert result["trials"].tolist() == [len(row) - 1 for row in test.tokens]
    assert result["guessed"].tolist() == [row.count(counts.argmax()) for row in test.tokens]


def test_reconstruction_grows_with_the_training_size():
    rates = [rate(run("tokens", *both(spelled, "ids"), train_rows=rows)) for rows in (1, 5, 100)]
    assert rates[0] < rates[1] < rates[2]


@pytest.mark.parametrize("rung", RUNGS)
@pytest.mark.parametrize("name", ["label", "retrieval", "tokens"])
def test_every_rung_gives_one_repeatable_small_count_for_each_row(rung, name):
    train, test = (target(sentences(n, n), spelled, rung, np.arange(n) % 2) for n in (30, 40))
    result, again = (run(name, train, test, pool=10) for _ in range(2))
    for key, array in result.items():
        assert (array.shape, array.dtype) == ((40,), np.uint8)
        assert array.max() <= 11
        assert np.array_equal(array, again[key])


def test_a_neural_decoder_is_repeatable_and_leaves_the_global_generator_alone():
    import torch

    train, test = both(spelled, "layer_load@2")
    state = torch.get_rng_state()
    first, second = (run("tokens", train, test, decoder="sequence", train_rows=3) for _ in range(2))
    assert np.array_equal(first["hits"], second["hits"])
    assert torch.equal(state, torch.get_rng_state())


def test_importing_loads_no_torch():
    code = "import sys, routing_monitor.privacy; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
