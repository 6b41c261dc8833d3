import itertools
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny_models import SWITCH, save_tiny_family, tiny_family

from routing_monitor.base.errors import InputError
from routing_monitor.collection import Recorder, batches, collect_switch_dataset, stream
from routing_monitor.collection.observe import observe
from routing_monitor.models.classifier import Classifier
from routing_monitor.models.device import Runtime
from routing_monitor.models.families import routed_stack, sparse_layers
from routing_monitor.models.switch import word_tokenizer
from routing_monitor.traces import concatenate, load_traces

WORDS = ["zqmarker", "a", "dull", "fine", "film", "about", "nothing"]
TEXTS = [" ".join(np.random.default_rng(row).choice(WORDS, 1 + row * 5 % 13)) for row in range(20)]
TOKENIZER = word_tokenizer(WORDS)
ROWS = TOKENIZER(TEXTS)["input_ids"]
RECORDS = [{"id": f"r{row}", "text": text} for row, text in enumerate(TEXTS)]


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(batches, "CPU_BATCH_TOKENS", 3)
    monkeypatch.setattr(stream, "WINDOW", 8)


def one_at_a_time(stack, rows=ROWS):
    with Recorder(stack) as recorder:
        for row in rows:
            stack(torch.tensor([row]))
    return recorder.traces()


def assert_same_routing(traces, expected):
    assert np.array_equal(traces.offsets, expected.offsets)
    assert np.array_equal(traces.ids, expected.ids)
    assert np.array_equal(traces.kept, expected.kept)
    np.testing.assert_allclose(traces.weights, expected.weights, atol=1e-4)


def test_batches_give_what_each_row_gives_alone_in_the_rows_order():
    classifier = Classifier(tiny_family(SWITCH, expert_capacity=2).encoder, torch.nn.Linear(32, 3))
    seen = observe(classifier, ROWS, hidden=True)
    assert_same_routing(seen.traces, one_at_a_time(classifier.backbone))
    assert not seen.traces.kept.all()
    assert seen.traces.names.tolist() == [str(row) for row in range(20)]
    pooled = torch.cat([classifier.backbone(torch.tensor([row])).last_hidden_state.mean(1) for row in ROWS])
    assert np.array_equal(seen.predictions, classifier.head(pooled).argmax(1))
    assert seen.hidden.dtype == np.float16
    np.testing.assert_allclose(seen.hidden, pooled, atol=1e-2)
    assert observe(classifier, ROWS).hidden is None


@pytest.mark.parametrize("family", [SWITCH, "mixtral"])
def test_routing_alone_stops_before_the_last_experts(family):
    model = tiny_family(family)
    expected, ran = one_at_a_time(routed_stack(model)), []
    sparse_layers(model)[-1].experts.register_forward_hook(lambda *_: ran.append(True))
    assert_same_routing(batches.run_batches(model, ROWS)[0], expected)
    assert not ran
    routed_stack(model)(torch.tensor(ROWS[:1]))
    assert ran


def test_a_dataset_is_collected_without_dropout_and_without_its_text(tmp_path):
    model = tiny_family(SWITCH).train()
    folder = collect_switch_dataset(model, TOKENIZER, iter(RECORDS), output_dir=tmp_path / "traces")
    assert model.training
    traces = load_traces(folder)
    assert traces.names.tolist() == [record["id"] for record in RECORDS]
    assert_same_routing(traces, one_at_a_time(model.eval().encoder))
    assert not any(b"zqmarker" in path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize(
    ("record", "message"),
    [({"text": "zqmarker"}, "Record 21 needs an id"), ({"id": "blank", "text": ""}, "blank has no tokens")],
)
def test_a_bad_record_is_named_and_leaves_no_files(tmp_path, record, message):
    with pytest.raises(InputError, match=message):
        collect_switch_dataset(tiny_family(SWITCH), TOKENIZER, [*RECORDS, record], output_dir=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("family", [SWITCH, "deepseek_v3"])
def test_texts_are_streamed_and_truncated(tmp_path, family):
    endless = ((str(row), text) for row, text in enumerate(itertools.cycle(TEXTS)))
    parts = stream.trace_texts(save_tiny_family(family, tmp_path, WORDS), endless, Runtime("cpu", "fp32"), 6)
    model = tiny_family(family, len(TOKENIZER))
    expected = one_at_a_time(model.encoder if family == SWITCH else model, [row[:6] for row in ROWS[:16]])
    assert_same_routing(concatenate(list(itertools.islice(parts, 2))), expected)


@pytest.mark.parametrize("page", ["models.md", "camouflage.md"])
def test_the_examples_in_the_docs_run(tmp_path, monkeypatch, page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    save_tiny_family("olmoe", "my-moe", WORDS)
    save_tiny_family(SWITCH, "my-switch", WORDS)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    if page == "models.md":
        assert len(names["traces"]) == len(load_traces("traces")) == 2
    else:
        assert names["model"].model.layers[0].mlp.gate.weight.grad.any()
