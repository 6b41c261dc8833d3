import json
import shutil

import pytest
from world import SMOKE, World

from routing_monitor.gates.history import history
from routing_monitor.provenance import code, ledger
from routing_monitor.provenance.registration import amend, register
from routing_monitor.runner import run as running


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return World.declare(tmp_path, SMOKE.read_text(encoding="utf-8"))


def test_a_changed_plan_is_refused_with_the_difference_and_three_ways_on(world, study):
    before = world.contents("**/*")
    world.edit("at_least: 0.7", "at_least: 0.6")
    code, output = study("run")
    assert code == 2
    for expected in ("claims.pilot_way.at_least: 0.7 -> 0.6", "--exploratory", "study amend", "--from"):
        assert expected in output
    assert world.contents("**/*") == before


def test_an_amendment_before_results_is_no_deviation(fresh):
    first = register(fresh.plan)
    fresh.edit("at_least: 0.7", "at_least: 0.6")
    amended = amend(fresh.plan, "a typo")
    last = amended.versions[-1]
    assert (last.parent, last.reason, last.results_existed) == (first.digest, "a typo", False)
    assert history(amended).deviations == set()


@pytest.mark.parametrize(
    ("old", "new", "touched"),
    [
        ("at_least: 0.7", "at_least: 0.6", {"pilot_way"}),
        ("min: 0.90", "min: 0.80", {"pilot_way", "learned"}),
        ("held_out: [2, 3, 4]", "held_out: [5, 6, 7]", {"pilot_way", "learned"}),
        ("held_out: [2, 3, 4]", "held_out: [2, 3]", {"pilot_way", "learned"}),
        ("claims:", "claims:\n  - {id: late, condition: backdoor_fires, at_least: 0.5}", {"late"}),
        ("blocks: [4]", "blocks: [4, 8]", set()),
        ("Does every stage", "Does each stage", set()),
    ],
)
def test_an_amendment_after_results_blocks_the_claims_that_it_touches(world, old, new, touched):
    shutil.rmtree(world.folder)
    world.edit(old, new)
    amended = amend(world.plan, "second thoughts")
    assert amended.versions[-1].results_existed
    assert history(amended).deviations == touched


def test_a_withdrawn_claim_stays_in_the_family(world):
    world.edit("  - {id: pilot_way", "  # {id: pilot_way")
    assert history(amend(world.plan, "it was blocked")) == (set(), ["pilot_way"], 2)


def test_a_new_name_folder_and_registration_do_not_hide_that_results_were_seen(world):
    shutil.rmtree(world.folder)
    (world.root / "study.registration.json").unlink()
    world.edit("name: smoke", "name: renamed")
    world.edit("at_least: 0.7", "at_least: 0.6")
    renamed = world.plan.rename(world.root / "renamed.yaml")
    results = running.run(renamed).results
    assert [[gate.gate for gate in claim.blocked_by].count("deviation") for claim in results.claims] == [1, 0]


def test_the_same_plan_again_is_a_replication_and_fresh_seeds_are_a_new_study(world):
    path = world.root / "study.registration.json"
    path.unlink()
    assert history(register(world.plan)).deviations == set()
    path.unlink()
    world.edit("fit: [1], held_out: [2, 3, 4]", "fit: [5], held_out: [6, 7, 8]")
    successor = register(world.plan)
    assert (history(successor).deviations, len(successor.versions[0].ledger)) == (set(), 2)


def test_a_moved_study_file_cannot_overwrite_its_run_with_a_clean_record(world, study):
    (world.root / "plans").mkdir()
    world.edit("at_least: 0.7", "at_least: 0.6")
    amend(world.plan, "second thoughts")
    world.run()
    code, output = study("run", world.plan.rename(world.root / "plans" / "study.yaml"))
    assert (code, "another registration" in output) == (2, True)


def test_a_variant_registered_in_advance_must_record_the_run_that_came_first(fresh, study):
    first = register(fresh.plan)
    variant = fresh.root / "variant.yaml"
    variant.write_bytes(fresh.plan.read_bytes().replace(b"at_least: 0.7", b"at_least: 0.6"))
    register(variant)
    ledger.record_run(fresh.plan, first, "0" * 64)
    code, output = study("run", variant)
    assert (code, "study amend" in output) == (2, True)
    assert history(amend(variant, "the first was run")).deviations == {"pilot_way"}


def test_results_recomputed_with_other_code_keep_the_earlier_verdicts(world, monkeypatch):
    (first,) = [entry for entry in ledger.read_ledgers(world.root) if entry.verdicts]
    monkeypatch.setattr(running, "source_digest", lambda: "0" * 64)
    world.run()
    (earlier,) = json.loads((world.folder / "manifest.json").read_bytes())["predicate"]["provenance"][
        "earlier"
    ]
    assert (earlier["source"], earlier["verdicts"]) == (code.source_digest(), first.verdicts)


def test_amending_needs_a_registration_a_change_and_a_reason(fresh, study):
    assert "study register" in study("amend", "--reason", "x")[1]
    study("register")
    assert "equals its registration" in study("amend", "--reason", "x")[1]
    fresh.edit("at_least: 0.7", "at_least: 0.6")
    assert study("amend", "--reason", " ")[0] == 2


def test_a_file_may_move_without_changing_the_registration(fresh):
    digests = []
    for place in ("path: a.csv", "url: 'https://user:secret@example.org/b.csv'"):
        World.declare(fresh.root, SMOKE.read_text(encoding="utf-8"))
        fresh.edit("generated: {rows: 1800}", f"file: {{sha256: {'ab' * 32}, {place}}}")
        digests.append(register(fresh.plan).digest)
        assert b".csv" not in (fresh.root / "study.registration.json").read_bytes()
    assert digests[0] == digests[1]


def test_line_ends_do_not_change_the_source_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(code, "PACKAGE", tmp_path)
    digests = []
    for content in (b"a\nb\n", b"a\r\nb\r\n", b"a\nc\n"):
        (tmp_path / "m.py").write_bytes(content)
        digests.append(code.source_digest.__wrapped__())
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_dirty_tree_is_not_recorded_as_a_clean_commit(tmp_path, monkeypatch):
    code.source_digest()
    monkeypatch.setattr(code, "PACKAGE", tmp_path)
    (tmp_path / "__init__.py").touch()
    code._git("init")
    assert code.running_code().revision is None
    code._git("add", ".")
    code._git("-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "first")
    assert (len(code.running_code().revision), code.running_code().dirty) == (40, False)
    (tmp_path / "new.py").touch()
    assert code.running_code().dirty
