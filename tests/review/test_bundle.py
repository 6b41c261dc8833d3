import io
import json
import shutil
import subprocess
import sys
import zipfile

import jsonschema
import numpy as np
import pytest
import yaml
from world import ROOT

from routing_monitor.base.arrays import load_arrays, save_arrays
from routing_monitor.base.errors import InputError
from routing_monitor.review.export import export

ONLY_FOR_RUNS = [
    "torch",
    "transformers",
    "sklearn",
    "pyarrow",
    "pooch",
    "huggingface_hub",
    "filelock",
    "psutil",
]


def test_a_bundle_verifies_elsewhere_with_no_torch_and_no_network(smoke, tmp_path):
    bundle = export(smoke.folder, tmp_path / "bundle.zip")
    script = f"""
import sys
class Missing:
    def find_spec(self, name, *_):
        if name in {ONLY_FOR_RUNS}: raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Missing())
sys.addaudithook(lambda event, _: event == "socket.connect" and sys.exit("network"))
from routing_monitor.cli import main
main()
"""
    command = [
        sys.executable,
        "-c",
        script,
        "verify",
        bundle,
        "--json",
        "--digest",
        smoke.results.registration,
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    statuses = {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}
    assert [statuses[name] for name in ("digest", "cells", "results", "report")] == ["passed"] * 4


def test_a_bundle_has_no_traces_checkpoints_or_stray_files(world):
    (world.folder / "notes.txt").write_text("private", encoding="utf-8")
    names = zipfile.ZipFile(export(world.folder, "bundle.zip")).namelist()
    assert {name.partition("/")[0] for name in names} == {
        *("README.md", "manifest.json", "registration.json", "results.json"),
        *("report.html", "report.md", "evidence", "figures", "tables"),
    }


def test_export_overwrites_only_its_own_bundle_and_needs_a_valid_run(world, study):
    assert [study("export", world.folder, "--to", "b.zip")[0] for _ in range(2)] == [0, 0]
    assert study("export", world.folder, "--to", "study.yaml")[0] == 2
    (world.folder / "report.md").write_text("forged", encoding="utf-8")
    assert study("export", world.folder, "--to", "c.zip")[0] == 1


@pytest.mark.parametrize("name", ["../out.txt", "/abs.txt", "C:/abs.txt", "a\\..\\..\\b", "evidence/../../x"])
def test_a_path_outside_the_bundle_is_refused(tmp_path, study, name):
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr(name, "x")
    code, output = study("verify", tmp_path / "b.zip")
    assert (code, "unsafe path" in output) == (2, True)


def test_a_zip_bomb_is_refused_by_its_stated_size(tmp_path, study):
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("manifest.json", "{}")
        archive.infolist()[0].file_size = 2**31
    code, output = study("verify", tmp_path / "b.zip")
    assert (code, "1 GiB" in output) == (2, True)


@pytest.mark.parametrize("header", [{"descr": "<f8", "shape": (10**12,)}, {"descr": "|O", "shape": (1,)}])
def test_a_huge_or_pickled_array_is_refused(tmp_path, header):
    content = io.BytesIO()
    np.lib.format.write_array_header_1_0(content, {**header, "fortran_order": False})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("a.npy", content.getvalue() + bytes(8))
    with pytest.raises(InputError, match="not a readable file of arrays"):
        load_arrays(tmp_path / "a.npz")


def test_a_flipped_bit_in_an_array_file_never_escapes_as_another_error(tmp_path):
    save_arrays(tmp_path / "a.npz", {"a": np.arange(40)})
    whole, refused = (tmp_path / "a.npz").read_bytes(), 0
    for bit in range(8 * len(whole)):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        (tmp_path / "a.npz").write_bytes(damaged)
        try:
            assert all(
                np.array_equal(each, np.arange(40)) for each in load_arrays(tmp_path / "a.npz").values()
            )
        except InputError:
            refused += 1
    assert refused > 4 * len(whole)


def test_reformatting_the_plan_and_moving_the_run_still_verify(world, study):
    text = yaml.safe_dump(yaml.safe_load(world.plan.read_bytes()), sort_keys=True)
    world.plan.write_bytes(b"\xef\xbb\xbf# a comment\r\n" + text.replace("\n", "\r\n").encode())
    (world.folder / "figures" / "Thumbs.db").touch()
    moved = shutil.move(world.folder, world.root / "elsewhere")
    assert study("verify", moved, "--plan", "study.yaml")[0] == 0
    assert "nothing to run" in study("run", "--out", moved)[1]


def test_the_report_can_be_rendered_again(world, study):
    before = world.contents("**/*.*")
    (world.folder / "report.html").unlink()
    assert study("report", world.folder)[0] == 0
    assert world.contents("**/*.*") == before


@pytest.mark.parametrize("name", ["manifest", "registration", "results"])
def test_stored_records_follow_their_published_schemas(smoke, name):
    schema = json.loads((ROOT / "schema" / f"{name}.schema.json").read_bytes())
    jsonschema.validate(json.loads((smoke.folder / f"{name}.json").read_bytes()), schema)


def test_what_is_not_a_run_is_bad_input(tmp_path, study):
    (tmp_path / "b.zip").write_text("not a zip", encoding="utf-8")
    assert [study("verify", path)[0] for path in (tmp_path, tmp_path / "b.zip", tmp_path / "none")] == [
        2,
        2,
        2,
    ]
