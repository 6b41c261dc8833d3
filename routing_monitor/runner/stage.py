"""A stage: a top-level function from files to files, and the key that says when it must run again."""

import importlib
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from routing_monitor.base.digests import file_digest, json_digest
from routing_monitor.provenance.code import library_version, source_digest


@dataclass(frozen=True)
class Code:
    """A function with all the code that can change its output."""

    file: str
    """Within `runner/stages`. It is imported only where it runs."""
    function: str
    packages: str
    """Folders and files of this package, separated by spaces."""
    libraries: str
    on_device: bool = False

    @property
    def module(self) -> str:
        return f"routing_monitor.runner.stages.{self.file}"


@dataclass(frozen=True)
class Stage:
    name: str
    code: Code
    settings: Mapping[str, Any]
    """Its slice of the plan. The function gets nothing else of the plan, so its key cannot miss anything."""
    needs: Sequence[str] = ()
    """The stages whose outputs it reads."""
    after: Sequence[str] = ()
    """Stages that must succeed first, though it reads nothing of theirs."""
    alone: bool = False
    """Everything else waits for it, so it may use every core."""


@dataclass(frozen=True)
class Site:
    """Where things lie and run. Locations are not part of any key."""

    run: Path
    files: Mapping[str, Path] = field(default_factory=dict)
    """Data files by digest."""
    folders: Mapping[str, Path] = field(default_factory=dict)
    """Stored weights by revision or digest."""
    device: str = "cpu"
    precision: Literal["bf16", "fp32"] = "fp32"
    threads: int = 1


def key_parts(stage: Stage, site: Site, outputs: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """Everything that the stage's output depends on, each under a name that can explain a rerun."""
    code = stage.code
    parts = {name: json_digest(to_jsonable_python(value)) for name, value in stage.settings.items()}
    for package in [
        "base",
        "schema/evidence.py",
        "schema/reads.py",
        f"runner/stages/{code.file}.py",
        *code.packages.split(),
    ]:
        parts[f"the code of {package}"] = source_digest(package)
    parts |= {f"the version of {name}": library_version(name) for name in code.libraries.split()}
    if code.on_device:
        parts |= {"the device": site.device.partition(":")[0], "the precision": site.precision}
    for kind in sorted({name.partition(".")[0] for name in stage.needs}):
        needed = {name: outputs[name] for name in stage.needs if name.partition(".")[0] == kind}
        parts[f"its input from {kind}"] = json_digest(needed)
    return parts


def perform(stage: Stage, site: Site, out: Path) -> tuple[dict[str, str], float]:
    """Run the stage into an empty folder. Return its outputs' digests and the seconds that it took."""
    from threadpoolctl import threadpool_limits

    start = time.perf_counter()
    # A scheduler repeats a stage whose worker died.
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    function = getattr(importlib.import_module(stage.code.module), stage.code.function)
    with threadpool_limits(site.threads if stage.code.on_device else 1):
        function(site, out, **stage.settings)
    files = sorted(path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file())
    return {name: file_digest(out / name) for name in files}, time.perf_counter() - start
