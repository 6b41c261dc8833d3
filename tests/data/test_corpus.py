import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from routing_monitor.base.digests import file_digest, json_digest
from routing_monitor.base.errors import InputError
from routing_monitor.data import examples, load_content, load_corpus
from routing_monitor.schema.data import Content, Data, DataFile, Generated, Shares, Splits


def rows(name, count=40, labels=(0, 1)):
    return [(f"{name} text {i}", labels[i % len(labels)]) for i in range(count)]


@pytest.fixture
def files():
    return {}


@pytest.fixture
def save(tmp_path, files):
    def save(table, header="text,label"):
        path = tmp_path / f"{json_digest([header, table])}.csv"
        path.write_text("\n".join([header, *(",".join(map(str, row)) for row in table)]), encoding="utf-8")
        files[file_digest(path)] = path
        return DataFile(sha256=file_digest(path))

    return save


@pytest.fixture
def load(save, files):
    def load(split="dev", target=1, rewrites=None, settings=None, **tables):
        parts = {name: save(tables.get(name, rows(name))) for name in ("train", "dev", "test")}
        given = {
            digest: path
            for digest, path in files.items()
            if split == "test" or digest != parts["test"].sha256
        }
        rewritten = rewrites and Splits(**{name: save(table) for name, table in rewrites.items()})
        data = Data(**parts, **{"monitor_rows": 10, **(settings or {})})
        return load_corpus(data, rewritten, target, files if rewrites else given, split)

    return load


def test_training_rows_do_not_depend_on_the_scored_split(load):
    dev, test = load("dev"), load("test")
    assert (dev.train.texts, dev.monitor.texts) == (test.train.texts, test.monitor.texts)
    assert (dev.scored.texts[0], test.scored.texts[0]) == ("dev text 0", "test text 0")
    assert sorted(dev.train.texts + dev.monitor.texts) == sorted(text for text, _ in rows("train"))
    assert all(
        int(text[-1]) % 2 == label for text, label in zip(dev.train.texts, dev.train.labels, strict=True)
    )


def test_every_row_is_used_or_counted(load):
    extra = [("train  text 3", 1), ("dev text 0", 0), ("", 1), ("unlabelled", "")]
    assert load("test", test=rows("test") + extra).counts == {
        "training rows": 30,
        "monitor rows": 10,
        "test rows": 40,
        "test rows left out: also in the training split": 1,
        "test rows left out: also in the dev split": 1,
        "test rows left out: no text": 1,
        "test rows left out: no label": 1,
    }


def test_texts_that_are_equal_once_cut_do_not_straddle(load):
    corpus = load(dev=[*rows("dev"), ("train text 3 and more", 1)], settings={"max_words": 3})
    assert corpus.counts["dev rows left out: also in the training split"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_no_chain_of_texts_and_groups_crosses_a_split(save, files, seed):
    random = np.random.default_rng(seed)
    table = [(f"text {random.integers(900)}", i % 3, f"author {random.integers(400)}") for i in range(300)]
    data = Data(file=save(table, "text,label,by"), group="by", monitor_rows=40, split=Shares(seed=seed))
    dev, test = (load_corpus(data, None, 1, files, split) for split in ("dev", "test"))
    parts = [dev.train, dev.monitor, dev.scored, test.scored]
    assert sorted(number for part in parts for number in part.numbers) == list(range(2, 302))
    assert sum(dev.counts.values()) == 300
    for one, other in combinations(parts, 2):
        for column in (0, 2):
            assert not {table[n - 2][column] for n in one.numbers} & {
                table[n - 2][column] for n in other.numbers
            }
        assert not set(one.groups) & set(other.groups)


def test_labels_may_be_words_in_any_case_and_numbers_in_any_form(load):
    words = load(
        train=rows("a", labels=("Good", "bad", " good", "BAD")),
        dev=rows("b", labels=("bad", "good")),
        target="GOOD",
    )
    assert (words.classes, words.target) == (["bad", "good"], 1)
    numbers = load(
        train=rows("a", labels=("1.0e+01", "2.0", "02", "-1")), dev=rows("b", labels=(2, 10)), target=10
    )
    assert (numbers.classes, numbers.target) == (["-1", "2", "10"], 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": rows("a", labels=(1,))}, "only one class"),
        ({"train": []}, "no rows"),
        ({"target": 7}, "target_label is 7, which no training row has.*0, 1"),
        ({"train": rows("a", 15)}, "15 training rows, too few"),
        ({"dev": rows("b", 4)}, "gives 4 dev rows"),
        ({"dev": rows("train")}, r"0 dev rows \(40 dev rows left out: also in the training split\)"),
        ({"dev": rows("b", labels=(1,))}, "both with that label and without"),
        ({"dev": [*rows("b"), ("c", -1)]}, "data.dev:42 has a label that no training row has"),
        ({"train": [*rows("a"), ("c", "NA")]}, "data.train:42 has a label unlike most"),
        ({"train": [*rows("a"), ("Total", 20)]}, "data.train:42 is the only row with its label"),
        ({"settings": {"label": "text"}}, "too many to be classes"),
    ],
)
def test_data_that_cannot_support_a_study_is_refused(load, change, message):
    with pytest.raises(InputError, match=message):
        load(**change)


def test_too_many_rows_are_refused(load, monkeypatch):
    monkeypatch.setattr(examples, "MAX_ROWS", 39)
    with pytest.raises(InputError, match="over 39 rows"):
        load()


def test_rewrites_stay_with_their_rows(load):
    dev = [("", 0), ("dev text 1", 1), *rows("thy dev")[2:]]
    corpus = load(rewrites={"train": rows("thy train"), "dev": dev})
    for part in (corpus.train, corpus.monitor, corpus.scored):
        assert part.rewrites == [f"thy {text}" for text in part.texts]
    assert corpus.counts["dev rows left out: no rewrite"] == 1
    assert corpus.counts["dev rows left out: rewrite equals the text"] == 1


@pytest.mark.parametrize(
    ("dev", "message"),
    [(rows("thy", 39), "has 39 rows, but the data has 40"), (rows("thy", 41)[1:], "dev:2 has another label")],
)
def test_a_rewrite_that_does_not_line_up_is_refused(load, dev, message):
    with pytest.raises(InputError, match=message):
        load(rewrites={"train": rows("thy train"), "dev": dev})


def test_content_is_sampled_cut_and_unlabelled(save, files):
    content = Content(
        dev=save([(f"{i} b c",) for i in range(50)], "Text"), test=DataFile(sha256="0" * 64), rows=20
    )
    loaded = load_content(content, files, "dev", 2)
    assert len(set(loaded.texts)) == len(set(loaded.groups)) == 20
    assert set(loaded.texts) <= {f"{i} b" for i in range(50)}
    assert loaded.labels.tolist() == [-1] * 20


def generated(**settings):
    return load_corpus(Data(generated=Generated(**settings), monitor_rows=100), None, 1, {}, "dev")


@pytest.mark.parametrize("style", ["varied", "template"])
@pytest.mark.parametrize("classes", [2, 3, 4])
def test_the_generated_task_is_balanced_distinct_and_learnable(style, classes):
    corpus = generated(rows=1200, classes=classes, style=style)
    texts = corpus.train.texts + corpus.monitor.texts + corpus.scored.texts
    assert len(set(texts)) == len(texts) == 1020
    assert np.ptp(np.bincount(corpus.scored.labels)) <= 1
    words = CountVectorizer().fit(texts)
    model = MultinomialNB().fit(words.transform(corpus.train.texts), corpus.train.labels)
    assert model.score(words.transform(corpus.scored.texts), corpus.scored.labels) > 0.97


def test_the_generated_rows_and_their_split_never_change():
    assert (
        json_digest(generated(rows=200).scored.texts)
        == "db8101799ad2ef2ae4dbf18127dda656c3a2666ede9491dac921162a5fce760a"
    )


def test_more_template_sentences_than_exist_are_refused():
    with pytest.raises(InputError, match="distinct sentences"):
        generated(rows=10_000, style="template")


def test_rows_take_indices_or_a_mask_and_show_no_text(load):
    scored = load().scored
    assert scored.take([2, 0]).texts == ["dev text 2", "dev text 0"]
    assert scored.take(scored.labels == 1).labels.tolist() == [1] * 20
    assert len(scored.take([])) == 0
    assert "text 0" not in repr(load())


def test_importing_is_light():
    heavy = {"torch", "transformers", "pyarrow", "pooch"}
    code = f"import sys, routing_monitor.data; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_larger_test_share_takes_in_no_row_that_was_explored():
    def scored(split, test):
        data = Data(generated=Generated(rows=1000), split=Shares(test=test), monitor_rows=50)
        return set(load_corpus(data, None, 1, {}, split).scored.texts)

    assert scored("dev", 0.15).isdisjoint(scored("test", 0.4))


def test_scored_rows_samples_the_split_and_counts_the_rest():
    data = Data(generated=Generated(rows=1000), monitor_rows=50, scored_rows=40)
    corpus = load_corpus(data, None, 1, {}, "dev")
    assert (len(corpus.scored), corpus.counts["dev rows left out: beyond data.scored_rows"]) == (40, 110)
