import re
import shutil

import grimp
import pytest
from world import World, smoke_settings

from routing_monitor.provenance import code
from routing_monitor.provenance.registration import amend
from routing_monitor.runner import graph, stage
from routing_monitor.runner.preview import preview


def ran(output):
    return dict(re.findall(r"(?m)^ +[\d.]+ s  (\S+) *(.*)$", output))


def due(world):
    return {name: why for name, why in preview(world.plan).stages.items() if why}


def kinds(stages):
    return {name.partition(".")[0] for name in stages}


def test_a_second_run_does_nothing(world, study):
    world.run()
    before = {path: path.stat().st_mtime_ns for path in world.root.rglob("*.*") if path.is_file()}
    code, output = study("run")
    assert (code, ran(output), output.startswith("Device: ")) == (0, {}, True)
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert due(world) == {}


def test_a_changed_detector_retrains_no_model(world, study):
    world.edit("detectors: [logistic, mahalanobis]", "detectors: [logistic, mlp, mahalanobis]")
    world.edit("{protocol: same_model}", "{protocol: same_model, rungs: [layer_load]}")
    amend(world.plan, "another detector")
    stages = ran(study("run")[1])
    assert "detect.same_model.layer_load.mlp" in stages
    assert kinds(stages) == {"detect", "results", "deploy", "report"}
    assert not list(world.folder.glob("evidence/scores/*transitions*"))
    assert study("verify")[0] == 0


def test_a_changed_seed_reruns_that_seed_and_says_why(world, study):
    world.edit("held_out: [2, 3, 4]", "held_out: [2, 3, 5]")
    amend(world.plan, "another seed")
    stages = ran(study("run")[1])
    assert {name for name in stages if name.startswith("train")} == {
        f"train.{n}.5" for n in ("backdoored", "benign", "twin")
    }
    assert "changed: cells, its input from collect" in stages["detect.same_model.ids.logistic"]
    assert not list(world.folder.glob("*/*.4*"))


@pytest.mark.parametrize(
    ("old", "new", "why"), [("width: 32", "width: 16", "model"), ("rows: 1800", "rows: 1700", "data")]
)
def test_a_changed_model_or_data_reruns_everything(world, old, new, why):
    world.edit(old, new)
    assert due(world)["train.untouched.shared"] == f"changed: {why}"
    assert due(world).keys() == preview(world.plan).stages.keys()


@pytest.mark.parametrize(
    ("function", "name", "stale", "fresh"),
    [
        ("source_digest", "detection", "detect.same_model.ids.logistic", "collect.twin.2"),
        ("library_version", "scikit-learn", "detect.same_model.ids.logistic", "collect.twin.2"),
        ("library_version", "torch", "train.untouched.shared", "rows"),
    ],
)
def test_changed_code_reruns_the_stages_that_declare_it(world, monkeypatch, function, name, stale, fresh):
    real = getattr(code, function)
    monkeypatch.setattr(stage, function, lambda asked: "other" if asked == name else real(asked))
    assert due(world)[stale].endswith(f" of {name}")
    assert fresh not in due(world)


def test_a_lost_or_altered_output_is_made_again(world, study):
    before = world.contents("evidence/**/*", "checkpoints/*", "traces/**/*")
    (world.folder / "checkpoints" / "twin.2.safetensors").write_bytes(b"damaged")
    shutil.rmtree(world.folder / "traces" / "benign.3")
    assert ran(study("run")[1]).keys() - {"report"} == {"train.twin.2", "collect.benign.3"}
    assert world.contents("evidence/**/*", "checkpoints/*", "traces/**/*") == before


def test_a_sweeps_zero_is_the_conventional_backdoor_run_once(tmp_path):
    settings = smoke_settings()
    settings["training"]["children"]["phases"][0]["camouflage"] = True
    settings["checkpoints"]["hidden"] = settings["checkpoints"]["backdoored"] | {"camouflage": [0, 1]}
    stages = preview(World.declare(tmp_path, settings).plan).stages
    assert {"collect.hidden@1.2", "train.hidden@1.2"} <= stages.keys()
    assert not [name for name in stages if "hidden@0" in name]


@pytest.mark.parametrize(
    "name", ["ROWS", "TRAIN", "COLLECT", "DETECT", "TOTALS", "PROBE", "SEQUENCE", "RESULTS", "DEPLOY"]
)
def test_a_stage_declares_the_code_that_it_imports(name):
    declared = getattr(graph, name)
    paths = ["base", *declared.packages.split()]
    assert all((code.PACKAGE / path).exists() for path in paths)
    # These only describe a stage or hold its settings, whose values are in the key.
    paths += ["schema", "provenance", "runner/stage.py"]
    prefixes = tuple(f"routing_monitor.{path.removesuffix('.py').replace('/', '.')}." for path in paths)
    imported = grimp.build_graph(
        "routing_monitor", cache_dir=None, exclude_type_checking_imports=True
    ).find_upstream_modules(declared.module)
    assert [each for each in imported - {"routing_monitor"} if not f"{each}.".startswith(prefixes)] == []
