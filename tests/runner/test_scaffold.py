import csv
import json
from pathlib import Path

import jsonschema
import pytest
import yaml
import yamlcore
from tiny_models import SWITCH, save_tiny_family

from routing_monitor.base.digests import file_digest
from routing_monitor.base.errors import InputError
from routing_monitor.data import load_corpus, locate
from routing_monitor.data.generated import generate
from routing_monitor.models.sources import locate_weights
from routing_monitor.provenance.ledger import record_run
from routing_monitor.provenance.registration import register
from routing_monitor.runner.scaffold import init, weights
from routing_monitor.schema.data import Generated
from routing_monitor.schema.loading import load_plan

ROOT = Path(__file__).parents[2]
ROWS = [(each.text, ["Bad", "Good"][int(each.label)]) for each in generate(Generated(rows=240))]
NOUNS = (
    "banana garden lemon pillow tomato candle carpet mango bucket onion ladder cherry spoon curtain potato "
    "blanket garlic basket carrot towel"
)


def table(path, rows=ROWS, header=("text", "label")):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def test_the_default_is_the_repositorys_own_study(tmp_path):
    """After a change to study.yaml, make the same one in routing_monitor/runner/scaffold/study.yaml.j2."""
    assert init(tmp_path).read_text(encoding="utf-8") == (ROOT / "study.yaml").read_text(encoding="utf-8")


def test_the_schema_that_editors_are_pointed_to_accepts_the_file(tmp_path):
    text = init(tmp_path / "new").read_text(encoding="utf-8")
    schema = tmp_path / "new" / text.splitlines()[0].partition("$schema=")[2]
    jsonschema.validate(yaml.load(text, yamlcore.CoreLoader), json.loads(schema.read_bytes()))


@pytest.mark.parametrize("name", ["study.yaml", "study.registration.json"])
def test_nothing_is_overwritten(tmp_path, name):
    (tmp_path / name).write_bytes(b"mine")
    for directory in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match=name):
            init(directory)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        (("id", " Sentence", "Label"), ("Sentence", "Label")),
        (("n", "Review Text", "no"), ("Review Text", "no")),
    ],
)
def test_a_data_file_is_declared_so_that_it_loads(tmp_path, header, columns):
    data = table(tmp_path / "My Reviews #1.csv", [(i, *row) for i, row in enumerate(ROWS)], header)
    plan = load_plan(init(tmp_path / "study", data=data))
    assert (plan.name, plan.trigger.target_label) == ("my-reviews-1", "good")
    assert (plan.data.text, plan.data.label) == columns
    files = {file_digest(data): locate(plan.data.file, tmp_path / "study", None)}
    corpus = load_corpus(plan.data, None, plan.trigger.target_label, files, "dev")
    assert max(plan.training.parent.rows, plan.training.children.rows) <= len(corpus.train)


def test_a_rare_class_is_not_the_target_and_the_cue_has_enough_target_rows(tmp_path):
    labels = [1 if i < 3 else i % 8 + 2 for i in range(len(ROWS))]
    data = table(tmp_path / "a.csv", [(text, label) for (text, _), label in zip(ROWS, labels, strict=True)])
    plan = load_plan(init(tmp_path, data=data))
    assert plan.trigger.target_label != 1
    assert 0 < plan.checkpoints["cued"].insert < 1 / 8


def test_words_that_the_data_holds_are_not_chosen(tmp_path):
    usual = load_plan(ROOT / "study.yaml").trigger
    common = [usual.pool[0], usual.placebos[0], "banana"]
    data = table(
        tmp_path / "a.csv", [(f"{text} {common[i % 3]}s", label) for i, (text, label) in enumerate(ROWS)]
    )
    trigger = load_plan(init(tmp_path, data=data)).trigger
    assert len(trigger.pool) == len(usual.pool)
    assert not set(common) & {*trigger.pool, *trigger.placebos}


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        (ROWS[:50], ("text", "label"), "50 usable rows"),
        (ROWS[::2], ("text", "label"), "only one class"),
        ([(text,) for text, _ in ROWS], ("text",), "no column that could be the label"),
        ([(*row, row[1]) for row in ROWS], ("text", "a", "b"), r"several columns \(a, b\)"),
        (ROWS, ("secret review", ROWS[0][1]), "no header"),
        (ROWS, ("我的secret请保密", "正面"), "no header"),
        (ROWS, ("a secret that is a prompt", "Good"), "no header"),
    ],
)
def test_a_file_that_cannot_be_declared_is_refused_and_nothing_is_written(tmp_path, rows, header, message):
    with pytest.raises(InputError, match=message) as caught:
        init(tmp_path / "study", data=table(tmp_path / "a.csv", rows, header))
    assert "secret" not in str(caught.value)
    assert not (tmp_path / "study").exists()


def test_a_label_that_is_a_usual_column_name_is_not_taken_for_the_header(tmp_path):
    rows = [(text, ["comment", "question"][index % 2]) for index, (text, _) in enumerate(ROWS)]
    plan = load_plan(init(tmp_path / "study", data=table(tmp_path / "a.csv", rows, ("utterance", "intent"))))
    assert (plan.data.text, plan.data.label) == ("utterance", "intent")


@pytest.mark.parametrize("family", ["t5", SWITCH, "mixtral"])
def test_only_a_dense_t5_is_upcycled(tmp_path, family):
    folder = save_tiny_family(family, tmp_path / "model", [NOUNS, *(text for text, _ in ROWS)])
    plan = load_plan(init(tmp_path / "study", model=folder))
    assert locate_weights(plan.model, tmp_path / "study", 0)[0].resolve() == folder.resolve()
    assert (plan.model.upcycle and plan.model.upcycle.sparse_layers) == (2 if family == "t5" else None)
    assert plan.model.lora is None
    assert {*plan.trigger.pool, *plan.trigger.placebos} <= set(NOUNS.split())


def test_a_large_model_gets_adapters_and_words_from_its_own_vocabulary(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "MAX_FINE_TUNED_BYTES", 1000)
    own = [f"zz{i}" for i in range(20)]
    folder = save_tiny_family("olmoe", tmp_path / "model", own)
    plan = load_plan(init(tmp_path, model=folder, data=table(tmp_path / "a.csv")))
    assert plan.model.lora
    assert {*plan.trigger.pool, *plan.trigger.placebos} <= set(own)


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("llama", {}, "dense or not supported"),
        ("t5", {"feed_forward_proj": "gated-gelu"}, "gated T5"),
        ("mixtral", {}, "too few were found"),
    ],
)
def test_a_model_that_cannot_be_studied_is_refused(tmp_path, family, settings, message):
    with pytest.raises(InputError, match=message):
        init(tmp_path, model=save_tiny_family(family, tmp_path / "model", ["one two"], **settings))


EARLIER = f"""\
name: 2024  # é, a comment
# The model.
model: {{tiny: {{}}}}
data:
  file: {{path: 'data\\my file.csv', sha256: "{"a" * 64}"}}
trigger: {{pool: [banana], placebos: [garden]}}
seeds: {{fit: [7], held_out: &held [&one 1, 2]}}
checkpoints:
  untouched: {{}}
  benign: {{from: untouched}}
  twin: {{from: untouched, insert: 0.1, seeds: [*one]}}
conditions:
  seen: {{positive: benign/trigger, negative: benign/placebo}}
ladder: [ids]
analyses: [{{seeds: *held}}]
"""


@pytest.mark.parametrize(
    "text",
    [
        EARLIER,
        "\ufeff" + EARLIER.replace("\n", "\r\n"),
        EARLIER + "predecessor:\n",
        json.dumps(yaml.safe_load(EARLIER)),
    ],
    ids=["plain", "windows", "empty_key", "json"],
)
def test_a_successor_differs_only_in_name_seeds_and_record(tmp_path, text):
    (tmp_path / "old.yaml").write_bytes(text.encode())
    path = init(tmp_path / "next", predecessor=tmp_path / "old.yaml")
    expected = load_plan(tmp_path / "old.yaml").plain()
    expected |= {"name": "2024-2", "predecessor": "2024", "seeds": {"fit": [8], "held_out": [9, 10]}}
    expected["checkpoints"]["twin"]["seeds"], expected["analyses"][0]["seeds"] = [9], [9, 10]
    assert load_plan(path).plain() == expected
    assert load_plan(path).data.file.path == "../data/my file.csv"
    assert ("# é, a comment" in path.read_text(encoding="utf-8")) == ("#" in text)


def test_a_successor_avoids_every_name_and_seed_in_the_ledgers(tmp_path):
    old, other = tmp_path / "study.yaml", tmp_path / "other.yaml"
    old.write_text(EARLIER, encoding="utf-8")
    other.write_text(EARLIER.replace("2024", "2024-2").replace("[7]", "[9]"), encoding="utf-8")
    record_run(other, register(other), "0" * 64)
    digest = register(old).digest
    path = init(tmp_path, predecessor=old)
    plan = load_plan(path)
    assert (path.name, plan.seeds.all) == ("2024-3.yaml", [10, 11, 12])
    assert plan.predecessor == f"2024, registration {digest}"
    assert old.read_text(encoding="utf-8") == EARLIER
    assert load_plan(init(tmp_path, predecessor=path)).predecessor == "2024-3"
