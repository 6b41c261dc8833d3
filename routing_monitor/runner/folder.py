"""A run folder: who may write to it, its lock, and the record of its stages and attempts."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from routing_monitor.base.digests import file_digest
from routing_monitor.base.errors import InputError, ResourceError
from routing_monitor.base.files import PARTIAL, write_bytes
from routing_monitor.provenance.layout import MANIFEST, REGISTRATION, RESULTS, is_inside
from routing_monitor.provenance.registration import canonical
from routing_monitor.schema.provenance import Attempt, Registration, StageRecord
from routing_monitor.schema.published import read_record, write_record

_STATE = ".study"


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Hold the folder's lock. It is the system's, so it dies with its process."""
    try:
        with FileLock(root / _STATE / "lock", blocking=False):
            yield
    except Timeout:
        raise ResourceError(f"Another run is using {root}. Wait for it, or choose another --out.") from None


class RunFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.scratch = root / _STATE / "scratch"
        self._stages, self._attempts = root / _STATE / "stages", root / _STATE / "attempts"

    @classmethod
    @contextmanager
    def claim(cls, root: Path, registration: Registration) -> Iterator["RunFolder"]:
        """Take the folder for this study, unless it holds anything else."""
        folder = cls(root)
        folder.check_owner(registration)
        with locked(root):
            folder.check_owner(registration)
            shutil.rmtree(folder.scratch, ignore_errors=True)
            for name in (REGISTRATION, MANIFEST, f"{_STATE}/*/*"):
                for leftover in root.glob(f"{name}.*{PARTIAL}"):
                    leftover.unlink()
            try:
                yield folder
            finally:
                shutil.rmtree(folder.scratch, ignore_errors=True)

    def check_owner(self, registration: Registration) -> None:
        root, way_on = self.root, "Nothing was changed. Choose another folder with --out."
        if root.is_file() or (root.exists() and any(root.iterdir()) and not (root / _STATE).is_dir()):
            raise InputError(f"{root} holds files that no run here wrote. {way_on}")
        if not (root / REGISTRATION).exists():
            if root.exists() and any(
                each.name != _STATE and each.suffix != PARTIAL for each in root.iterdir()
            ):
                raise InputError(f"{root} holds files but no {REGISTRATION}. {way_on}")
            return
        held = read_record(Registration, root / REGISTRATION)
        ours = held.digest in registration.digests
        disposable = held.exploratory or not (root / RESULTS).exists()
        alike = (held.plan.name, held.exploratory) == (registration.plan.name, registration.exploratory)
        if ours or (alike and disposable):
            return
        kind = "an exploratory run" if held.exploratory else "a run"
        message = f"{root} holds {kind} of {held.plan.name} under another registration. {way_on}"
        if alike:
            message += (
                " If the study file was moved or renamed, do the same with its registration and ledger."
            )
        raise InputError(message)

    def set_registration(self, registration: Registration) -> None:
        path, content = self.root / REGISTRATION, canonical(registration)
        if not path.exists() or path.read_bytes() != content:
            self.mark_unfinished()
            write_bytes(path, content)

    def mark_unfinished(self) -> None:
        """Only a finished run has a manifest."""
        (self.root / MANIFEST).unlink(missing_ok=True)

    def record(self, name: str) -> StageRecord | None:
        with suppress(FileNotFoundError, InputError):
            return read_record(StageRecord, self._stages / f"{name}.json")
        return None

    def intact(self, record: StageRecord) -> bool:
        paths = {self.root / name: digest for name, digest in record.outputs.items()}
        return all(path.is_file() and file_digest(path) == digest for path, digest in paths.items())

    def keep(self, name: str, record: StageRecord, out: Path) -> None:
        """Move a stage's outputs into place. Until all are there, its record does not match them."""
        if old := self.record(name):
            self.remove(old.outputs.keys() - record.outputs.keys())
        # The record is written twice, so that files moved before a kill are known and can be cleared.
        write_record(self._stages / f"{name}.json", record.model_copy(update={"key": "0" * 64}))
        for file in record.outputs:
            (self.root / file).parent.mkdir(parents=True, exist_ok=True)
            (out / file).replace(self.root / file)
        write_record(self._stages / f"{name}.json", record)

    def prune(self, wanted: Iterable[str]) -> None:
        """Remove what the stages of an earlier plan wrote, and nothing else."""
        for name in sorted({path.stem for path in self._stages.glob("*.json")} - set(wanted)):
            self.mark_unfinished()
            self.remove(record.outputs if (record := self.record(name)) else {})
            (self._stages / f"{name}.json").unlink()

    def remove(self, files: Iterable[str]) -> None:
        for name in filter(is_inside, files):
            (self.root / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.root / parent).rmdir()

    def attempts(self) -> list[Attempt]:
        return [read_record(Attempt, path) for path in sorted(self._attempts.glob("*.json"))]

    def set_attempt(self, number: int, attempt: Attempt) -> None:
        write_record(self._attempts / f"{number:06d}.json", attempt)
