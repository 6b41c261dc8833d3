"""The product as a user gets it: from a wheel, outside the checkout."""

import os
import re
import subprocess
import sys
import zipfile

import pytest
from tiny_models import save_tiny_family
from world import ROOT

from routing_monitor.data.generated import generate
from routing_monitor.provenance.code import source_digest
from routing_monitor.schema.data import Generated
from routing_monitor.schema.loading import load_plan


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Run `study` from the unpacked wheel, into a cp1252 pipe as on Windows."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
        assert "routing_monitor/py.typed" in archive.namelist()
    environment = os.environ | {"PYTHONPATH": str(folder / "site"), "PYTHONIOENCODING": "cp1252"}

    def study(*arguments, cwd):
        command = [sys.executable, "-X", "warn_default_encoding", "-m", "routing_monitor.cli", *arguments]
        done = subprocess.run(
            command, cwd=cwd, env=environment, capture_output=True, encoding="cp1252", check=False
        )
        assert done.returncode == 0, done.stderr
        assert not re.search(r"routing_monitor.*EncodingWarning", done.stderr)
        return done.stdout

    return study


def test_init_then_run_then_verify(installed, tmp_path):
    trigger = load_plan(ROOT / "study.yaml").trigger
    words = [*(each.text for each in generate(Generated())), *trigger.pool, *trigger.placebos]
    save_tiny_family("t5", tmp_path / "model", words)
    installed("init", "--model", "model", cwd=tmp_path)
    plan = tmp_path / "study.yaml"
    text = re.sub(r"(?m)^question: .*", "question: 路由 → λ?", plan.read_text(encoding="utf-8"))
    for pattern, small in [
        (r"fit: \[.*\]", "fit: [1]"),
        (r"held_out: \[.*\]", "held_out: [4, 5]"),
        (r"min_seeds: \d", "min_seeds: 2"),
    ]:
        text = re.sub(pattern, small, text)
    plan.write_text(text, encoding="utf-8")
    assert "Report:" in installed("run", "study.yaml", "--jobs", "1", cwd=tmp_path)
    assert "Verified" in installed("verify", cwd=tmp_path)
    manifest = next(tmp_path.glob("runs/*/manifest.json")).read_text(encoding="utf-8")
    assert f'"source": "{source_digest()}",\n    "revision": null' in manifest


def test_the_help_lists_every_command(installed, tmp_path):
    commands = "init validate plan register amend run verify report export collect import fit score"
    assert set(commands.split()) <= set(installed("--help", cwd=tmp_path).split())


@pytest.mark.parametrize("command", ["validate", "verify", "report"])
def test_a_command_that_needs_no_model_loads_no_torch(world, command):
    script = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))\n"
    script += "import routing_monitor.cli.__main__"
    target = world.folder if command == "report" else world.plan
    done = subprocess.run([sys.executable, "-c", script, command, target], capture_output=True, check=True)
    assert done.stdout.split()[-1] == b"False"
