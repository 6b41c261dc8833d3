"""What a run may use: its device, workers and disk. None of it is part of the plan."""

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from routing_monitor.base.errors import InputError, ResourceError
from routing_monitor.base.files import folder_size
from routing_monitor.data import locate
from routing_monitor.models.sources import locate_weights
from routing_monitor.runner.graph import FINAL, REPORT
from routing_monitor.runner.sizes import estimate, model_shape, readable_size
from routing_monitor.runner.stage import Site, Stage
from routing_monitor.runner.stages.places import folder_key
from routing_monitor.runner.workers import Workers, start_workers
from routing_monitor.schema.plan import Plan

if TYPE_CHECKING:
    from routing_monitor.models.device import Runtime

_MOST_CPU_JOBS = 4
_LARGE_MODEL_WEIGHTS = 5 * 10**8


@dataclass(frozen=True)
class Options:
    """Locations and resources. None of them changes a registered value."""

    out: Path | None = None
    """The run folder; `runs/<name>` by default."""
    data_dir: Path | None = None
    """Searched for data files by their digests, before any download."""
    max_storage: int = 4 * 2**30
    """Bytes for the run folder and any model that has to be downloaded."""
    device: str | None = None
    """`cpu`, `cuda` or `cuda:N`; CUDA by default, if there is any."""
    precision: str | None = None
    """`bf16` or `fp32`; bf16 by default, where the device has it."""
    jobs: int | None = None
    """Local worker processes; by default one for each GPU, or up to four on the CPU."""
    scheduler: str | None = None
    """The address of a dask scheduler whose workers share this machine's paths."""

    def __post_init__(self) -> None:
        if self.jobs is not None and (self.jobs < 1 or self.scheduler):
            raise InputError("--jobs must be 1 or more, and does not go with --scheduler.")


def runtime_for(plan: Plan, options: Options) -> "Runtime":
    from routing_monitor.models.device import choose_runtime

    # In bf16 a kernel is compiled for each shape, which takes longer than the tiny model's arithmetic.
    return choose_runtime(options.device, options.precision or ("fp32" if plan.model.tiny else None))


def locate_data(plan: Plan, plan_dir: Path, data_dir: Path | None, split: str) -> dict[str, Path]:
    """Each data file by its digest. For the dev split, no test file is opened."""
    wanted = [file for key, file in plan.data_files.items() if split == "test" or not key.endswith(".test")]
    return {file.sha256: locate(file, plan_dir, data_dir).resolve() for file in wanted}


class Resources:
    """Finds the models, shares out the processors, and guards the storage limit."""

    def __init__(self, plan: Plan, plan_dir: Path, root: Path, options: Options, gpus: int) -> None:
        self.plan, self.options = plan, options
        self.folders: dict[str, Path] = {}
        self._downloaded = self._used = 0
        for weights in [
            plan.model,
            *(each for recipe in plan.checkpoints.values() for each in recipe.load or ()),
        ]:
            room = options.max_storage - self._downloaded - folder_size(root)
            folder, size = locate_weights(weights, plan_dir, room)
            self._downloaded += size
            self.folders |= {folder_key(weights): folder.resolve()} if folder else {}
        base = self.folders.get(folder_key(plan.model))
        self.shape = model_shape(plan.model, base and base / "config.json")

        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus))))
        self._gpus = visible.split(",")[:gpus]
        allowed = (
            len(psutil.Process().cpu_affinity())
            if hasattr(psutil.Process, "cpu_affinity")
            else os.cpu_count()
        )
        self.cores = min(allowed or 1, psutil.cpu_count(logical=False) or allowed or 1)
        # A second thread or process costs the tiny model more than it gains.
        self.cores = 1 if plan.model.tiny else self.cores
        large = sum(self.shape.weights.values()) + self.shape.frozen > _LARGE_MODEL_WEIGHTS
        usual = 1 if large or options.device not in (None, "cpu") else min(self.cores, _MOST_CPU_JOBS)
        # Sums are rounded differently under another thread count, so it must not follow from --jobs.
        self.threads = self.cores // usual
        self.jobs = options.jobs or gpus or usual

    def workers(self, first: Stage) -> AbstractContextManager[Workers]:
        # The last few stages are not worth a process each.
        jobs = 1 if first.code in (*FINAL, REPORT) else self.jobs
        return start_workers(jobs, self._gpus, self.options.scheduler, first.code.module)

    def check_storage(self, site: Site, stages: Sequence[Stage]) -> None:
        """Before any work: will the finished run fit?"""
        self._used = folder_size(site.run)
        expected = estimate(site, self.plan.model, self.shape, stages).disk if len(stages) > 1 else 0
        self._check(expected, "would take about")
        if (free := shutil.disk_usage(site.run).free) < expected - self._used:
            raise ResourceError(
                f"The run needs about {readable_size(expected - self._used)} more, but the disk has "
                f"{readable_size(free)} free. Free some space, or choose another --out."
            )

    def take_storage(self, root: Path, out: Path, files: Iterable[str]) -> None:
        """As the run goes: may this stage's files be kept?"""
        self._used += folder_size(out) - sum(
            path.stat().st_size for name in files if (path := root / name).exists()
        )
        self._check(self._used, "has reached")

    def _check(self, size: int, verb: str) -> None:
        if size + self._downloaded > self.options.max_storage:
            download = " with its download" if self._downloaded else ""
            raise ResourceError(
                f"The run {verb} {readable_size(size + self._downloaded)}{download}, over the limit of "
                f"{readable_size(self.options.max_storage)}. Raise --max-storage; the run will resume."
            )
