import pytest
from world import SMOKE, World

from routing_monitor.cli import main


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """One finished run of the smoke study. Read it, and never change it."""
    world = World.declare(tmp_path_factory.mktemp("smoke"), SMOKE.read_text(encoding="utf-8"))
    world.run()
    return world


@pytest.fixture
def world(smoke, tmp_path, monkeypatch):
    """A copy of that study's folder to change, as the working directory."""
    copy = smoke.copy(tmp_path / "study")
    monkeypatch.chdir(copy.root)
    return copy


@pytest.fixture
def study(capsys):
    """Run the command in this process, and return its exit code and all that it printed."""

    def invoke(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return exit_info.value.code, "".join(capsys.readouterr())

    return invoke
