"""The one loop that hands stages to workers and keeps their records."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from routing_monitor.base.digests import json_digest
from routing_monitor.base.errors import ResourceError
from routing_monitor.provenance.ledger import now
from routing_monitor.runner.folder import RunFolder
from routing_monitor.runner.progress import Progress
from routing_monitor.runner.resources import Resources
from routing_monitor.runner.stage import Site, Stage, key_parts, perform
from routing_monitor.runner.workers import Workers
from routing_monitor.schema.provenance import Attempt, StageRecord


def why_due(folder: RunFolder, old: StageRecord | None, parts: dict[str, str]) -> str | None:
    """The reason to run a stage, or None if what is stored stands."""
    if old is None:
        return "new"
    if changed := [name for name in {**parts, **old.parts} if parts.get(name) != old.parts.get(name)]:
        return f"changed: {', '.join(changed)}"
    return (
        None if old.key == json_digest(parts) and folder.intact(old) else "its files are missing or altered"
    )


class Loop:
    """One attempt at a run. Nothing is started, and no attempt is recorded, until a stage is due."""

    def __init__(self, folder: RunFolder, site: Site, resources: Resources, progress: Progress) -> None:
        self.folder, self.site, self.resources, self.progress = folder, site, resources, progress
        self.records: dict[str, StageRecord] = {}
        self._stack = ExitStack()
        self._workers: Workers | None = None
        self._attempt: Attempt | None = None
        self._number = len(folder.attempts())

    @property
    def files(self) -> dict[str, str]:
        return {name: digest for record in self.records.values() for name, digest in record.outputs.items()}

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            with self._stack:
                yield
        except Exception as error:
            # The disk may be too full even for this note.
            with suppress(OSError):
                self._note(status="failed", error=type(error).__name__)
            if isinstance(error, BrokenExecutor):
                raise ResourceError(
                    "A worker died, most likely for lack of memory. Run again with --jobs 1; it will resume."
                ) from error
            raise
        self._note(status="finished")

    def execute(self, stages: Sequence[Stage], before: Callable[[Stage], None] = lambda _: None) -> None:
        """Bring the stages up to date, in the order given. `before` sees each, cached or not."""
        by_name, place = {s.name: s for s in stages}, {s.name: index for index, s in enumerate(stages)}
        order = TopologicalSorter({s.name: by_name.keys() & {*s.needs, *s.after} for s in stages})
        order.prepare()
        self.progress.expect(len(stages))
        ready: list[str] = []
        running: dict[Future[Any], tuple[str, dict[str, str], str]] = {}
        while order.is_active():
            ready = sorted([*ready, *order.get_ready()], key=place.__getitem__)
            if ready and len(running) < (self._workers.slots if self._workers else 1):
                stage = by_name[ready.pop(0)]
                before(stage)
                parts = key_parts(
                    stage, self.site, {name: self.records[name].outputs for name in stage.needs}
                )
                old = self.folder.record(stage.name)
                if why := why_due(self.folder, old, parts):
                    running[self._start(stage, stages)] = stage.name, parts, why
                elif old:
                    self.records[stage.name] = old
                    self.progress.cached()
                    order.done(stage.name)
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                name, parts, why = running.pop(future)
                outputs, seconds = future.result()
                record = StageRecord(
                    key=json_digest(parts), parts=parts, outputs=outputs, seconds=round(seconds, 2)
                )
                self._finish(name, record)
                self.progress.finished(name, seconds, why)
                order.done(name)

    def _start(self, stage: Stage, stages: Sequence[Stage]) -> Future[Any]:
        if self._workers is None:
            # Until it says otherwise, an attempt counts as interrupted: a killed process cannot say so.
            self._attempt = Attempt(started=now(), status="interrupted", stages=0)
            self._note()
            self.resources.check_storage(self.site, stages)
            self.folder.mark_unfinished()
            self._workers = self._stack.enter_context(self.resources.workers(stage))
        self.progress.started(stage.name)
        site = replace(self.site, threads=self.resources.cores) if stage.alone else self.site
        return self._workers.executor.submit(perform, stage, site, self._scratch(stage.name))

    def _finish(self, name: str, record: StageRecord) -> None:
        self.resources.take_storage(self.folder.root, self._scratch(name), record.outputs)
        self.folder.keep(name, record, self._scratch(name))
        self.records[name] = record
        assert self._attempt
        self._note(stages=self._attempt.stages + 1)

    def _scratch(self, name: str) -> Path:
        # By process, since a cluster's worker may outlive the attempt that it was working for.
        return self.folder.scratch / str(os.getpid()) / name

    def _note(self, **changes: object) -> None:
        if self._attempt:
            self._attempt = self._attempt.model_copy(update=changes)
            self.folder.set_attempt(self._number, self._attempt)
