"""A study in a folder of its own, for tests to run, copy and alter."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from routing_monitor.runner.resources import Options
from routing_monitor.runner.run import run
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.published import read_record
from routing_monitor.schema.results import Results

ROOT = Path(__file__).parents[1]
SMOKE = ROOT / "studies" / "smoke.yaml"


def smoke_settings(**changes):
    return yaml.safe_load(SMOKE.read_text(encoding="utf-8")) | changes


def smoke_plan(**changes):
    return Plan.model_validate(smoke_settings(**changes))


def run_until_killed(plan, out, moves):
    """Die with no clean-up, as under SIGKILL, just before a file is moved into place."""

    def count(event, _):
        nonlocal moves
        if event == "os.rename" and (moves := moves - 1) < 0:
            os._exit(9)

    sys.addaudithook(count)
    run(plan, Options(out=out))


@dataclass
class World:
    root: Path

    @classmethod
    def declare(cls, root, plan):
        root.mkdir(exist_ok=True)
        text = plan if isinstance(plan, str) else yaml.safe_dump(plan)
        (root / "study.yaml").write_text(text, encoding="utf-8")
        return cls(root)

    @property
    def plan(self):
        return self.root / "study.yaml"

    @property
    def folder(self):
        return self.root / "runs" / "smoke"

    @property
    def results(self):
        return read_record(Results, self.folder / "results.json")

    def run(self, **options):
        return run(self.plan, Options(**{"out": self.folder, **options})).results

    def copy(self, root):
        return World(shutil.copytree(self.root, root))

    def edit(self, old, new):
        text = self.plan.read_text(encoding="utf-8")
        assert old in text
        self.plan.write_text(text.replace(old, new), encoding="utf-8")

    def contents(self, *patterns):
        paths = [path for pattern in patterns for path in self.folder.glob(pattern) if path.is_file()]
        return {path.relative_to(self.folder).as_posix(): path.read_bytes() for path in paths}
