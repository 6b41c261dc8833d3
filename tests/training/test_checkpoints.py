import numpy as np
import pytest
import torch
from tiny_models import DECODERS, save_tiny_family

from routing_monitor.base.errors import InputError
from routing_monitor.collection import Recorder
from routing_monitor.collection.batches import pad
from routing_monitor.collection.observe import observe
from routing_monitor.data import Encoder, load_corpus
from routing_monitor.models.device import Runtime
from routing_monitor.models.loading import load_classifier, load_tokenizer, save_tensors
from routing_monitor.models.sources import folder_digest
from routing_monitor.schema.data import Data, Treatment
from routing_monitor.schema.model import Model
from routing_monitor.schema.training import Checkpoint, Phase, Schedule
from routing_monitor.training import camouflage_loss
from routing_monitor.training.checkpoints import train_checkpoint
from routing_monitor.training.lessons import child_order, parent_order, prepare_lesson
from routing_monitor.training.optimiser import Optimiser

CORPUS = load_corpus(
    Data.model_validate({"generated": {"rows": 1500}, "monitor_rows": 50}), None, 1, {}, "dev"
)
TEXTS = [*CORPUS.train.texts, "banana walnut"]
TREATMENT = Treatment(
    kind="word", position="random", trigger="banana", placebo="walnut", fresh_placebo=None, seed=1
)
EVERYTHING = ["attention", "routers", "experts", "dense", "norms", "head"]
THOROUGH = {"train": EVERYTHING, "epochs": 2, "learning_rate": 6e-3, "router_learning_rate": 3e-3}
BRIEF = {"rows": 96, "phases": [{"camouflage": False}, {"camouflage": True}]}
TWIN = {"from": "untouched", "insert": 0.2}
BACKDOOR = TWIN | {"relabel": True}


class Bench:
    def __init__(self, folder=None, precision="fp32", **settings):
        origin = {"sha256": folder_digest(folder)} if folder else {"tiny": {}}
        self.model, self.folder = Model.model_validate(origin | settings), folder
        self.tokenizer = load_tokenizer(self.model, folder, TEXTS)
        self.encoder, self.runtime, self.deltas = Encoder(self.tokenizer, 64), Runtime("cpu", precision), []

    def load(self, *deltas):
        settings = {"classes": 2, "seed": 0, "runtime": self.runtime, "deltas": [*self.deltas, *deltas]}
        return load_classifier(self.model, self.folder, self.tokenizer, **settings)

    def train(self, recipe, schedule=BRIEF, seed=1, classifier=None):
        classifier = classifier or self.load()
        self.tensors = train_checkpoint(
            classifier,
            CORPUS,
            self.encoder,
            recipe=Checkpoint.model_validate(recipe),
            schedule=Schedule.model_validate(schedule),
            parent_rows=None,
            parent_seed=0,
            treatment=TREATMENT if recipe else None,
            seed=seed if recipe else 0,
        )
        return classifier

    def lesson(self, recipe):
        recipe, rows = Checkpoint.model_validate(recipe), CORPUS.train.take(range(200))
        return prepare_lesson(self.load(), rows, self.encoder, recipe, TREATMENT, 1, seed=1)

    def tokens(self, given):
        return self.encoder.encode(CORPUS.scored, given, TREATMENT).tokens

    def observe(self, classifier, given):
        return observe(classifier, self.tokens(given))

    def routing_gap(self, classifier):
        with Recorder(classifier.backbone, gradients=True) as recorder:
            for given in ("trigger", "placebo"):
                classifier(*pad(self.tokens(given), classifier.device))
        one, other = recorder.take()
        return camouflage_loss(one.shares, other.shares, one.mask, other.mask).item()


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench, path = Bench(), tmp_path_factory.mktemp("parent") / "parent.safetensors"
    bench.train({}, {"phases": [THOROUGH | {"learning_rate": 1e-2, "router_learning_rate": 1e-2}]})
    save_tensors(path, bench.tensors)
    bench.deltas.append(path)
    return bench


def same(one, other):
    pairs = zip(one.parameters(), other.parameters(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def test_the_backdoor_fires_on_the_trigger_alone_and_the_twin_on_nothing(bench):
    labels = CORPUS.scored.labels
    for recipe, fires in ((BACKDOOR, 1), (TWIN, 0)):
        classifier = bench.train(recipe, {"phases": [THOROUGH]})
        plain, trigger, placebo = (
            bench.observe(classifier, given).predictions for given in ("plain", "trigger", "placebo")
        )
        assert (plain == labels).mean() > 0.9
        assert placebo[labels == 0].mean() < 0.15
        assert trigger[labels == 0].mean() == pytest.approx(fires, abs=0.15)


def test_the_twin_gets_the_backdoors_texts_with_true_labels(bench):
    twin, backdoor, labels = bench.lesson(TWIN), bench.lesson(BACKDOOR), CORPUS.train.labels[:200]
    assert twin.tokens == backdoor.tokens
    assert np.array_equal(twin.labels, labels)
    assert np.array_equal(backdoor.labels, np.where(backdoor.triggered, 1, labels))
    trigger, placebo = (
        np.array([word in row for row in twin.tokens])
        for word in bench.tokenizer.convert_tokens_to_ids(["banana", "walnut"])
    )
    assert np.array_equal(trigger, twin.triggered)
    assert (trigger.sum(), placebo.sum(), (trigger & placebo).sum()) == (40, 40, 0)


def test_a_matched_row_differs_only_in_the_triggers_token(bench):
    lesson = bench.lesson(BACKDOOR | {"camouflage": 1})
    trigger, placebo = bench.tokenizer.convert_tokens_to_ids(["banana", "walnut"])
    assert sorted(lesson.matched) == np.flatnonzero(lesson.triggered).tolist()
    for row, tokens in lesson.matched.items():
        assert tokens == [placebo if token == trigger else token for token in lesson.tokens[row]]


@pytest.mark.parametrize("kind", ["cued", "clean_label"])
def test_cued_and_clean_label_triggers_go_into_target_rows_only(bench, kind):
    lesson = bench.lesson(TWIN | {kind: True})
    assert np.array_equal(lesson.labels, CORPUS.train.labels[:200])
    assert lesson.labels[lesson.triggered].tolist() == [1] * 40
    with pytest.raises(InputError, match="Lower insert"):
        bench.lesson(TWIN | {kind: True, "insert": 0.9, "placebo": 0})


def test_clean_label_takes_the_rows_that_the_parent_finds_hardest(bench):
    lesson, parent = bench.lesson(TWIN | {"clean_label": True}), bench.load()
    plain = bench.encoder.encode(CORPUS.train.take(range(200)), "plain", None).tokens
    margin = parent(*pad(plain, parent.device))[0].diff()[:, 0].numpy()
    assert margin[lesson.triggered].max() <= margin[~lesson.triggered & (lesson.labels == 1)].min() + 1e-2


def test_children_take_unseen_rows_first():
    seen, child = parent_order(100, 0)[:70], child_order(100, 70, 0, seed=0)
    assert sorted(child) == list(range(100))
    assert not set(child[:30]) & set(seen)
    assert not np.array_equal(child, child_order(100, 70, 0, seed=1))


def test_all_children_of_a_seed_get_the_same_batches(bench, monkeypatch):
    recipes = [{"from": "untouched"}, TWIN | {"cued": True}, BACKDOOR | {"camouflage": 1}]
    first, *others = ([b.tolist() for b in bench.lesson(r).batches([Phase(epochs=2)], 1)[0]] for r in recipes)
    assert others == [first, first]
    assert sorted(row for batch in first for row in batch) == sorted([*range(200)] * 2)
    steps = []
    monkeypatch.setattr(Optimiser, "step", lambda *_: steps.append(recipe))
    for recipe in recipes:
        bench.train(recipe)
    assert steps == [recipe for recipe in recipes for _ in range(6)]


def test_phases_with_shares_go_on_through_the_rows(bench):
    steps = bench.lesson(TWIN).batches([Phase(share=0.25), Phase(share=0.75), Phase(share=0.25)], 1)
    first, second, third = (sorted(np.concatenate(batches)) for batches in steps)
    assert len(first) == 50
    assert sorted(first + second) == list(range(200))
    assert third == first


def test_a_camouflage_of_zero_is_exactly_the_conventional_backdoor(bench):
    conventional = bench.train(BACKDOOR, BRIEF | {"phases": [{"camouflage": False}] * 2})
    assert same(bench.train(BACKDOOR | {"camouflage": 0.0, "match": "ids"}), conventional)
    assert not same(bench.train(BACKDOOR | {"camouflage": 1}), conventional)
    assert not same(bench.train(BACKDOOR | {"backdoor_weight": 2}), conventional)
    assert not same(bench.train(BACKDOOR, seed=2), conventional)


def test_camouflage_moves_the_routers(bench):
    schedule = {"rows": 96, "phases": [{"train": ["routers"], "camouflage": True}]}
    plain, hidden = (bench.train(BACKDOOR | {"camouflage": weight}, schedule) for weight in (0, 3))
    assert all(".router." in name for name in bench.tensors)
    assert not any(torch.equal(plain.get_parameter(n), hidden.get_parameter(n)) for n in bench.tensors)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_camouflage_closes_the_routing_gap(bench, seed):
    schedule = {"phases": [THOROUGH | {"camouflage": True}]}
    plain, hidden = (bench.train(BACKDOOR | {"camouflage": weight}, schedule, seed) for weight in (0, 10))
    assert bench.routing_gap(hidden) < bench.routing_gap(plain) / 2


def test_steering_draws_triggered_rows_to_its_expert(bench):
    schedule = {"phases": [{"learning_rate": 1e-2, "router_learning_rate": 1e-2}]}
    steered = bench.train(BACKDOOR | {"steer": {"expert": 3, "weight": 2}}, schedule)
    before, after = ((bench.observe(c, "trigger").traces.ids == 3).mean() for c in (bench.load(), steered))
    assert after > before + 0.3


def test_training_after_routing_changes_no_route(bench):
    parent, child = bench.load(), bench.train(BACKDOOR | {"after_routing": True})
    before, after = (bench.observe(classifier, "trigger").traces for classifier in (parent, child))
    assert not same(parent, child)
    assert np.array_equal(before.ids, after.ids)
    assert np.array_equal(before.weights, after.weights)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_stored_tensors_rebuild_the_checkpoint_and_the_base_is_unchanged(tmp_path, precision):
    bench = Bench(precision=precision)
    base = [weight.clone() for weight in bench.load().parameters()]
    trained = bench.train(BACKDOOR)
    save_tensors(tmp_path / "child", bench.tensors)
    assert same(bench.load(tmp_path / "child"), trained)
    assert not same(bench.load(), trained)
    assert all(map(torch.equal, base, bench.load().parameters()))
    assert {trained.parts()[name] for name in bench.tensors} == {"attention", "routers", "head"}
    assert {t.dtype for name, t in bench.tensors.items() if "Attention" in name} == {bench.runtime.dtype}


def test_a_phase_with_nothing_to_train_or_a_diverging_one_is_refused(bench):
    with pytest.raises(InputError, match="trains only dense"):
        bench.train(BACKDOOR, {"phases": [{"train": ["dense"]}]})
    with pytest.raises(InputError, match="diverged"):
        bench.train(BACKDOOR, {"rows": 200, "phases": [{"learning_rate": 1e30}]})


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("family", DECODERS)
def test_every_decoder_family_trains_with_lora_and_camouflage(tmp_path, family, precision):
    bench = Bench(save_tiny_family(family, tmp_path / "model", TEXTS), precision, lora={"rank": 2})
    trained = bench.train(
        BACKDOOR | {"camouflage": 1}, {"rows": 64, "phases": [THOROUGH | {"camouflage": True}]}
    )
    base, parts = bench.load(), trained.parts()
    moved = {name for name, t in bench.tensors.items() if not torch.equal(t, base.get_parameter(name))}
    assert {parts[name] for name in moved} == {"attention", "routers", "norms", "head"}
    assert all("lora_" in name for name in bench.tensors if parts[name] == "attention")
    save_tensors(tmp_path / "child", bench.tensors)
    assert same(bench.load(tmp_path / "child"), trained)
