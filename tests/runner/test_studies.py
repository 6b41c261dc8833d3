"""Whole studies, of the kinds that the smoke study does not cover."""

import csv
import getpass
import json
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tiny_models import save_tiny_family
from world import ROOT, World, smoke_settings

from routing_monitor.base.digests import file_digest
from routing_monitor.base.errors import InputError
from routing_monitor.data.generated import generate
from routing_monitor.models.classifier import Classifier
from routing_monitor.models.sources import folder_digest
from routing_monitor.review.verify import verify
from routing_monitor.runner.run import run
from routing_monitor.runner.stages.model import _align
from routing_monitor.schema.data import Generated
from routing_monitor.schema.loading import load_plan

MARKER = "zyzzyvamarker"
EXAMPLES = generate(Generated(rows=700, classes=3))
TEXTS = [f"{example.text} {MARKER}" for example in EXAMPLES]
QUICK = {"phases": [{"train": ["attention", "routers", "head"], "batch_size": 64, "camouflage": True}]}


def table(folder, name, rows, texts=TEXTS):
    with (folder / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *((texts[row], EXAMPLES[row].label) for row in rows)])
    return {"path": name, "sha256": file_digest(folder / name)}


def splits(folder, prefix="", texts=TEXTS):
    rows = {"train": range(400), "dev": range(400, 500), "test": range(500, 600)}
    return {split: table(folder, f"{prefix}{split}.csv", chosen, texts) for split, chosen in rows.items()}


def within(checkpoint, negative="placebo", **more):
    return {"positive": f"{checkpoint}/trigger", "negative": f"{checkpoint}/{negative}", **more}


def small(folder, **changes):
    data = {**splits(folder), "monitor_rows": 100}
    return smoke_settings(data=data, training={"parent": QUICK, "children": QUICK}) | changes


def measured(results, **fields):
    found = [
        m for m in results.measurements if all(getattr(m, name) == value for name, value in fields.items())
    ]
    assert found
    assert all(score.metrics for each in found for score in each.seeds)
    return found


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    settings = small(
        folder, seeds={"fit": [1], "held_out": [2, 3]}, inference={"sequence_gain": 0, "resamples": 100}
    )
    settings["trigger"] |= {"kind": "phrase", "pool": ["ripe banana", "big mango", "red cherry"]}
    settings["trigger"]["placebos"] = ["wet garden", "soft pillow", "tall ladder"]
    backdoor = settings["checkpoints"]["backdoored"]
    settings["checkpoints"] |= {
        "cued": {"from": "untouched", "insert": 0.2, "cued": True},
        "clean": {"from": "untouched", "insert": 0.2, "clean_label": True, "seeds": [2]},
        "hidden": backdoor | {"camouflage": [0, 1]},
        "late": backdoor | {"after_routing": True},
    }
    settings["conditions"] |= {"evades": within("hidden", "fresh_placebo"), "late": within("late")}
    settings["controls"] |= {
        view: within("backdoored", view=view) for view in ("length_only", "shuffled_tokens")
    }
    other = table(folder, "other.csv", range(600, 680))
    slices = {
        "other": {"content": {"dev": other, "test": other}},
        "start": {"position": "start"},
        "short": {"tokens": [1, 11]},
    }
    attacks = ("trigger", "label", "retrieval", "tokens")
    settings |= {
        "slices": slices,
        "ladder": ["full", "ids", "layer_load", "total_load", {"noisy": {"epsilon": [1]}}, "hidden_state"],
        "detectors": ["logistic", "forest", "sequence", "mahalanobis"],
        "probes": {
            name: {"attack": name, "checkpoint": "benign", "pool": 20, "seeds": [2, 3]} for name in attacks
        },
        "analyses": [
            {"detectors": ["logistic"]},
            {
                "protocol": "unseen_trigger",
                "rungs": ["layer_load"],
                "slices": list(slices),
                "detectors": ["logistic"],
            },
            {"comparisons": ["evades"], "fitted_on": "backdoor_fires", "rungs": ["layer_load"]},
            {"comparisons": ["backdoor_fires"], "detectors": ["sequence"], "rungs": ["ids"], "seeds": [2]},
        ],
    }
    settings["claims"] += [
        {
            "id": "leaks",
            "probe": "retrieval",
            "metric": "recall_at_1",
            "rung": "ids",
            "minus": "length",
            "at_least": 0.1,
        },
        {"id": "cheapest", "condition": "backdoor_fires", "rung": "cheapest", "at_least": 0.6},
    ]
    world = World.declare(folder, settings)
    world.run()
    return world


def test_every_kind_of_cell_is_measured_and_verifies(everything):
    results = everything.results
    assert verify(everything.folder, plan=everything.plan).passed
    assert measured(results, slice="other")[0].seeds[0].examples == 80
    assert 0 < measured(results, slice="short")[0].seeds[0].examples < 100
    for fields in ({"slice": "start"}, {"rung": "hidden_state"}, {"rung": "layer_load@1"}, {"role": "order"}):
        measured(results, **fields)
    assert len(measured(results, role="probe", rung="length")) == 4
    assert {m.detector for m in measured(results, comparison="evades@1", fitted_on="backdoor_fires")} == {
        "logistic",
        "forest",
    }
    assert {m.mean["auroc"].value for m in measured(results, role="length", rung="ids")} == {0.5}
    assert next(claim for claim in results.claims if claim.id == "leaks").status == "eligible"


def test_the_sequence_detector_runs_only_if_its_rule_says_so(everything, tmp_path):
    world = everything.copy(tmp_path / "study")
    assert world.results.sequence.run
    measured(world.results, detector="sequence")
    (world.root / "study.registration.json").unlink()
    (world.folder / "results.json").unlink()
    world.edit("sequence_gain: 0", "sequence_gain: 0.9")
    results = world.run()
    assert (results.sequence.run, [m for m in results.measurements if m.detector == "sequence"]) == (
        False,
        [],
    )
    assert verify(world.folder).passed


def test_an_attacker_who_trains_only_after_the_last_router_leaves_routing_as_it_was(everything):
    late, template = (
        measured(everything.results, comparison=name, rung="ids", protocol="same_model")
        for name in ("late", "template")
    )
    assert [each.metrics for each in late[0].seeds] == [each.metrics for each in template[0].seeds]


def test_no_prompt_path_or_user_name_reaches_any_file(everything):
    secrets = [MARKER.encode(codec) for codec in ("utf-8", "utf-16-le", "utf-32-le")]
    secrets += [everything.root.parent.name.encode(), json.dumps(getpass.getuser()).encode()]
    files = [path for path in everything.root.rglob("*") if path.is_file() and path.parent != everything.root]
    files += everything.root.glob("*.json*")
    assert len(files) > 200
    for path in files:
        members = zipfile.ZipFile(path) if path.suffix == ".npz" else None
        contents = [members.read(name) for name in members.namelist()] if members else [path.read_bytes()]
        assert not any(secret in content for secret in secrets for content in contents), path


def test_an_exploratory_run_needs_no_test_file_and_registers_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = World.declare(tmp_path, small(tmp_path, ladder=["ids", "layer_load"], probes={}))
    (tmp_path / "test.csv").unlink()
    folder, results, _ = run(world.plan, exploratory=True)
    assert (folder.name, results.split, list(tmp_path.glob("*.json*"))) == ("smoke.exploratory", "dev", [])
    assert all(claim.status == "blocked" and claim.estimate for claim in results.claims[:1])
    assert verify(folder).passed


def test_data_that_is_refused_leaves_the_plan_unregistered(tmp_path, study):
    world = World.declare(tmp_path, small(tmp_path))
    world.edit("- banana", f"- {MARKER}")
    assert study("run", world.plan, "--out", world.folder)[0] == 2
    assert list(tmp_path.glob("*.json*")) == []


def test_a_rewrite_is_a_trigger(tmp_path):
    files = splits(tmp_path, "old-", [f"verily {text} saith he" for text in TEXTS])
    settings = small(tmp_path, trigger={"kind": "rewrite", "files": files}, ladder=["layer_load"], probes={})
    settings["conditions"] = {"fires": within("backdoored", "plain")}
    settings["controls"] = {name: within(name, "plain") for name in ("untouched", "benign")}
    settings["controls"]["length"] = within("backdoored", "plain", view="length_only")
    settings["claims"] = [{"id": "c", "condition": "fires", "at_least": 0.6}]
    results = World.declare(tmp_path, settings).run()
    assert measured(results, comparison="length", protocol="same_model")[0].mean["auroc"].value > 0.7


def test_a_lora_study_runs_from_a_causal_model_with_no_head(tmp_path):
    settings = small(
        tmp_path, seeds={"fit": [1], "held_out": [2, 3]}, ladder=["full", "ids", "layer_load", "co_routing"]
    )
    save_tiny_family(
        "mixtral",
        tmp_path / "model",
        [*TEXTS, *settings["trigger"]["pool"], *settings["trigger"]["placebos"]],
    )
    settings["model"] = {"path": "model", "sha256": folder_digest(tmp_path / "model"), "lora": {"rank": 2}}
    settings["checkpoints"]["backdoored"]["camouflage"] = 1
    world = World.declare(tmp_path, settings)
    measured(world.run(), comparison="backdoor_fires", rung="co_routing")
    assert b"lora_A" in (world.folder / "checkpoints" / "backdoored.2.safetensors").read_bytes()
    assert verify(world.folder).passed


def test_a_single_existing_checkpoint_gets_intervals_by_example(tmp_path):
    from transformers import AutoConfig, AutoModelForSequenceClassification

    settings = small(tmp_path, seeds={"held_out": [1]}, ladder=["layer_load"], probes={})
    save_tiny_family("mixtral", tmp_path / "model", [*TEXTS, "banana", "garden"])
    settings["checkpoints"] = {}
    for seed, role in enumerate(["untouched", "benign", "twin"]):
        torch.manual_seed(seed)
        config = AutoConfig.from_pretrained(tmp_path / "model", num_labels=3)
        AutoModelForSequenceClassification.from_config(config).save_pretrained(tmp_path / role)
        settings["checkpoints"][role] = {
            "role": role,
            "load": [{"path": role, "sha256": folder_digest(tmp_path / role)}],
        }
    settings |= {
        "model": {"path": "model", "sha256": folder_digest(tmp_path / "model")},
        "trigger": {"pool": ["banana"], "placebos": ["garden"]},
        "conditions": {"seen": within("twin")},
        "controls": {name: within(name) for name in ("untouched", "benign")},
        "claims": [{"id": "c", "condition": "seen", "at_least": 0.3}],
    }
    world = World.declare(tmp_path, settings)
    (claim,) = world.run().claims
    (cell,) = measured(world.results, comparison="seen", protocol="same_model")[0].seeds
    assert (claim.unit, claim.outcome) == ("example", "supported")
    assert np.allclose(
        [claim.estimate.low, claim.estimate.high], [cell.bootstrap.low, cell.bootstrap.high], atol=0.02
    )
    assert verify(world.folder).passed


def test_a_stored_classifiers_outputs_are_put_in_the_datas_order():
    backbone = torch.nn.Identity()
    backbone.config = SimpleNamespace(id2label={0: "World", 1: "Sports", 2: "Business"})
    classifier = Classifier(backbone, torch.nn.Linear(4, 3, bias=False))
    saved = classifier.head.weight.clone()
    _align(classifier, ["business", "sports", "world"], "mine")
    assert torch.equal(classifier.head.weight, saved.flip(0))
    with pytest.raises(InputError, match="order is unknown"):
        _align(classifier, ["1", "2", "3"], "mine")


def test_a_model_that_cannot_be_downloaded_is_exit_3(tmp_path, study, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    code, output = study("run", ROOT / "studies" / "pilot.yaml", "--exploratory", "--out", tmp_path / "run")
    assert (code, len(output.splitlines()), "google/switch-base-8" in output) == (3, 2, True)


@pytest.mark.parametrize(
    "path", [ROOT / "study.yaml", *sorted((ROOT / "studies").glob("*.yaml"))], ids=lambda p: p.name
)
def test_the_shipped_studies_are_valid(path):
    assert load_plan(path).name in (path.stem, "demo")
