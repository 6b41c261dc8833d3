import pytest
from world import SMOKE, World

from routing_monitor.runner import resources
from routing_monitor.runner.folder import locked
from routing_monitor.runner.preview import preview
from routing_monitor.runner.sizes import Sizes


@pytest.mark.parametrize("name", ["mine/notes.txt", "mine/evidence/rows.npz", "mine"])
def test_out_never_overwrites_a_users_files(world, study, name):
    path = world.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine", encoding="utf-8")
    before = sorted(world.root.rglob("*"))
    assert study("run", "--out", "mine")[0] == 2
    assert sorted(world.root.rglob("*")) == before


@pytest.mark.parametrize("flags", [[], ["--exploratory"]])
def test_out_never_overwrites_another_studys_run(world, study, flags):
    before = world.contents("**/*")
    other = World.declare(world.root / "other", SMOKE.read_text(encoding="utf-8"))
    other.edit("at_least: 0.7", "at_least: 0.6")
    code, output = study("run", other.plan, "--out", world.folder, *flags)
    assert (code, "--out" in output, world.contents("**/*")) == (2, True, before)


def test_a_users_file_in_a_run_folder_is_left_alone(world):
    (world.folder / "notes.txt").write_text("mine", encoding="utf-8")
    (world.folder / "results.json").unlink()
    world.run()
    assert (world.folder / "notes.txt").exists()


def test_a_folder_takes_one_run_at_a_time(world, study):
    with locked(world.folder):
        code, output = study("run")
    assert (code, "Another run" in output) == (3, True)
    assert study("run")[0] == 0


def test_the_storage_guard_refuses_before_any_work(world, study):
    code, output = study("run", "--out", "small", "--max-storage", "1MB")
    assert (code, "would take about" in output) == (3, True)
    assert not (world.root / "small" / "evidence").exists()


def test_the_storage_guard_stops_a_run_that_outgrows_its_estimate(world, study, monkeypatch):
    monkeypatch.setattr(resources, "estimate", lambda *_: Sizes(0, 0, 0))
    code, output = study("run", "--out", "small", "--max-storage", "100kB")
    assert (code, "has reached" in output) == (3, True)


def test_the_storage_guard_counts_a_download(world, study, monkeypatch):
    monkeypatch.setattr(resources, "locate_weights", lambda *_: (None, 4 * 2**30))
    code, output = study("run", "--out", "small")
    assert (code, "with its download" in output) == (3, True)


def test_the_expected_disk_is_near_the_real_one(world):
    real = sum(map(len, world.contents("**/*").values()))
    assert 0.6 < preview(world.plan).sizes.disk / real < 1.7


@pytest.mark.parametrize(
    "flags", [["--max-storage", "4"], ["--jobs", "0"], ["--device", "tpu"], ["--seed", "2"]]
)
def test_a_bad_flag_is_bad_input(world, study, flags):
    assert study("run", *flags)[0] == 2
