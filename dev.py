"""Set up a private environment in .venv, then use it. Needs only Python 3.11 or later.

python dev.py study ARGUMENTS   run the `study` command
python dev.py test [ARGUMENTS]  run the tests
python dev.py check             run ruff, mypy and import-linter
python dev.py generate          rewrite schema/, the study file's reference and the findings
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
CUDA_INDEX = "https://download.pytorch.org/whl/cu130"

COMMANDS = {
    "study": ["python -m routing_monitor.cli"],
    "test": ["python -m pytest -n 2 --dist loadfile"],
    "check": ["ruff check", "ruff format --check", "mypy", "lint-imports"],
    "generate": ["python docs/generate.py"],
}


def call(program: str, *arguments: str, cwd: Path | None = ROOT) -> None:
    with subprocess.Popen([str(SCRIPTS / program), *arguments], cwd=cwd) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                # The program got Ctrl-C too, and decides how to end.
                continue
    if process.returncode:
        sys.exit(process.returncode)


def set_up() -> None:
    pins = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    wanted, stamp = hashlib.sha256(pins + bytes(ROOT)).hexdigest(), ENVIRONMENT / "installed"
    if stamp.exists() and stamp.read_text(encoding="utf-8") == wanted:
        return
    print("Setting up .venv. The first time takes a few minutes.", flush=True)
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        venv.create(ENVIRONMENT, with_pip=True)
    install = ["python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt"]
    if os.name == "nt" and shutil.which("nvidia-smi"):
        # PyPI's Windows build of torch is for the CPU only.
        call(*install, "--no-deps", "--index-url", CUDA_INDEX, "torch")
    call(*install, "--editable", ".[dev]")
    stamp.write_text(wanted, encoding="utf-8")


def main(name: str = "", *arguments: str) -> None:
    if name not in COMMANDS or sys.version_info < (3, 11):
        sys.exit(__doc__)
    set_up()
    for command in COMMANDS[name]:
        call(*command.split(), *arguments, cwd=None if name == "study" else ROOT)


if __name__ == "__main__":
    main(*sys.argv[1:])
