"""One valid run, with one thing altered at a time. `verify` must exit 1 and name it."""

import json

import pytest
import rfc8785

from routing_monitor.base.arrays import load_arrays, save_arrays
from routing_monitor.base.digests import file_digest, json_digest
from routing_monitor.gates.evaluate import evaluate
from routing_monitor.runner.run import report
from routing_monitor.schema.evidence import read_evidence
from routing_monitor.schema.provenance import Registration
from routing_monitor.schema.published import read_record, write_record

SCORES = "evidence/scores/same_model.ids.logistic.npz"
CELL = "same_model.ids.logistic/backdoor_fires/backdoor_fires/all/2/ranks"


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_bytes(rfc8785.dumps(content) if path.stem == "registration" else json.dumps(content).encode())


def edit_plan(change):
    return lambda run: edit_json(run / "registration.json", lambda r: change(r["versions"][-1]["plan"]))


def edit_results(change):
    return lambda run: edit_json(run / "results.json", change)


def edit_arrays(name, change):
    def edit(run):
        arrays = {key: array.copy() for key, array in load_arrays(run / name).items()}
        change(arrays)
        save_arrays(run / name, arrays)

    return edit


def edit_text(name):
    def edit(run):
        accuracy = "0.9"
        text = (run / name).read_text(encoding="utf-8")
        assert accuracy in text
        (run / name).write_bytes(text.replace(accuracy, "0.8", 1).encode())

    return edit


def flip_a_byte(run):
    path = run / "checkpoints" / "backdoored.2.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1]))


def lowest_score(arrays):
    arrays[CELL][0, arrays[CELL][0].argmax()] = 0


def support(results):
    results["claims"][0] |= {"status": "eligible", "blocked_by": [], "outcome": "refuted"}


def repair_digests(run):
    """What a careful forger does after any edit."""
    registration = json.loads((run / "registration.json").read_bytes())
    digest, plan = json_digest(registration["versions"][-1]), registration["versions"][-1]["plan"]
    edit_json(run / "results.json", lambda results: results.update(registration=digest))

    def repair(manifest):
        paths = [path for path in run.rglob("*") if path.is_file() and ".study" not in path.parts]
        files = {path.relative_to(run).as_posix(): file_digest(path) for path in sorted(paths)}
        del files["manifest.json"]
        manifest["subject"] = [{"name": name, "digest": {"sha256": each}} for name, each in files.items()]
        stages = manifest["predicate"]["stages"]
        for stage in stages.values():
            stage["outputs"] = {name: files[name] for name in stage["outputs"] if name in files}
        known = {name for stage in stages.values() for name in stage["outputs"]} | {"registration.json"}
        stages["totals"]["outputs"] |= {name: files[name] for name in files.keys() - known}
        manifest["predicate"]["provenance"] |= {"registration": digest, "seeds": plan["seeds"]}

    edit_json(run / "manifest.json", repair)


# Each alteration, then what names it as it stands, and what names it once every digest is repaired.
ALTERATIONS = {
    "threshold": (
        edit_plan(lambda p: p["gates"]["attack_success"].update(min=0.5)),
        "registration.json",
        "threshold",
    ),
    "seed removed": (
        edit_plan(lambda p: p["seeds"]["held_out"].pop()),
        "manifest's seeds",
        "backdoored.4.npz was added",
    ),
    "control removed": (edit_plan(lambda p: p["controls"].pop("identity")), "registration.json", "identity"),
    "needed control removed": (
        edit_plan(lambda p: p["controls"].pop("template")),
        "template",
        "template control",
    ),
    "one score": (
        edit_arrays(SCORES, lowest_score),
        SCORES,
        "backdoor_fires same_model ids logistic].seeds[2]",
    ),
    "verdict": (edit_results(support), "results.json", "claims[pilot_way].outcome"),
    "metric": (
        edit_results(lambda r: r["costs"][0].update(wire_bits_per_token=0.5)),
        "results.json",
        "wire_bits",
    ),
    "number in report.md": (edit_text("report.md"), "report.md", "report.md does not follow"),
    "number in report.html": (edit_text("report.html"), "report.html", "report.html does not follow"),
    "checkpoint byte": (flip_a_byte, "checkpoints/backdoored.2.safetensors", "checkpoints.backdoored.2"),
    "missing evidence": (lambda run: (run / SCORES).unlink(), f"{SCORES} is missing", f"{SCORES} is missing"),
    "added evidence": (
        lambda run: save_arrays(run / "evidence/more.npz", {}),
        "more.npz was added",
        "more.npz was added",
    ),
    "added cell": (edit_arrays(SCORES, lambda a: a.update(extra=a[CELL])), SCORES, "extra: in the evidence"),
    "cell removed": (edit_arrays(SCORES, lambda a: a.pop(CELL)), SCORES, "logistic, seed 2): missing"),
    "rows cut": (
        edit_arrays(SCORES, lambda a: a.update({CELL: a[CELL][:, 5:]})),
        SCORES,
        "seed 2): its rows",
    ),
    "damaged evidence": (
        lambda run: (run / SCORES).write_bytes(b"PK"),
        SCORES,
        "not a readable file of arrays",
    ),
}


@pytest.mark.parametrize("careful", [False, True], ids=["plain", "digests repaired"])
@pytest.mark.parametrize("name", ALTERATIONS)
def test_an_alteration_is_named(world, study, name, careful):
    alter, *names = ALTERATIONS[name]
    alter(world.folder)
    if careful:
        repair_digests(world.folder)
    code, output = study("verify", world.folder, "--json")
    assert code == 1
    assert names[careful] in " ".join(
        fault for check in json.loads(output)["checks"] for fault in check["faults"]
    )


def test_repairing_digests_alone_alters_nothing(world, study):
    repair_digests(world.folder)
    assert study("verify", world.folder)[0] == 0


@pytest.mark.parametrize("name", ["manifest.json", "results.json", "registration.json"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b"\xff{"])
def test_a_missing_or_damaged_record_fails(world, study, name, content):
    (world.folder / name).unlink() if content is None else (world.folder / name).write_bytes(content)
    code, output = study("verify", world.folder)
    assert (code, f"FAILED   {name}" in output) == (1, True)


def test_a_changed_study_file_is_named(world, study):
    world.edit("min: 0.90", "min: 0.91")
    code, output = study("verify")
    assert (code, "gates.attack_success.min: 0.9 -> 0.91" in output) == (1, True)


@pytest.mark.parametrize("dropped", [0, 1, 2])
def test_a_dropped_amendment_is_named(world, study, dropped):
    for old, new in [("every stage", "each stage"), ("each stage", "any stage")]:
        world.edit(f"Does {old}", f"Does {new}")
        assert study("amend", "study.yaml", "--reason", "wording")[0] == 0
    world.run()
    edit_json(world.folder / "registration.json", lambda registration: registration["versions"].pop(dropped))
    repair_digests(world.folder)
    code, output = study("verify", "study.yaml")
    assert (code, "amendment" in output.partition("FAILED")[2]) == (1, True)
    assert ["was dropped", "amendment 1 amends", "has a later amendment"][dropped] in output


def forge_whole(run):
    """Recompute the results and the report too, so that the run agrees with itself."""
    repair_digests(run)
    files = [path.relative_to(run).as_posix() for path in run.glob("evidence/**/*.npz")]
    registration = read_record(Registration, run / "registration.json")
    write_record(run / "results.json", evaluate(registration, read_evidence(run, files)))
    repair_digests(run)
    report(run)


def test_only_the_announced_digest_exposes_a_plan_forged_whole(world, study):
    announced = world.results.registration
    edit_plan(lambda plan: plan["claims"][0].update(at_least=0.55))(world.folder)
    forge_whole(world.folder)
    assert study("verify", world.folder)[0] == 0
    code, output = study("verify", world.folder, "--digest", announced)
    assert (code, "FAILED   digest" in output) == (1, True)


def test_only_a_replication_exposes_scores_forged_whole(world, study):
    assert study("run", "--replicate", world.folder)[0] == 0
    edit_arrays(SCORES, lambda arrays: arrays.update({CELL: arrays[CELL][::-1]}))(world.folder)
    forge_whole(world.folder)
    assert study("verify", world.folder, "--digest", world.results.registration)[0] == 0
    code, output = study("run", "--replicate", world.folder, "--seed", 2)
    assert (code, "auroc of backdoor_fires (same_model, ids, logistic, seed 2)" in output) == (1, True)
