"""The run folder's names, and the bundle that carries part of it to a reviewer."""

import errno
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from routing_monitor.base.arrays import DAMAGED_ZIP
from routing_monitor.base.errors import InputError

REGISTRATION, MANIFEST, RESULTS = "registration.json", "manifest.json", "results.json"
REPORT_FOLDERS = ("figures/", "tables/")
PRIVATE_FOLDERS = ("traces/", "checkpoints/", "detectors/")
"""Never in a bundle: traces give away tokens, and a checkpoint may hold a backdoor."""

MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES = 2**30, 20_000

_PART = r"[A-Za-z0-9_][A-Za-z0-9_.@+-]*"


def default_folder(name: str, *, exploratory: bool = False) -> Path:
    # No study's name has a dot, so this cannot be another study's folder.
    return Path("runs") / (f"{name}.exploratory" if exploratory else name)


def is_inside(name: str) -> bool:
    """Whether a stored path stays within its folder on every system."""
    return len(name) < 240 and re.fullmatch(rf"{_PART}(/{_PART})*", name) is not None


@contextmanager
def opened(run: Path) -> Iterator[Path]:
    """Yield a run's folder. A bundle is untrusted, and is unpacked into a temporary one."""
    if run.is_dir():
        yield run
    elif run.is_file():
        with TemporaryDirectory() as folder:
            _unpack(run, Path(folder))
            yield Path(folder)
    else:
        raise InputError(f"{run} does not exist. Name a run folder, a bundle or a study file.")


def _unpack(bundle: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(bundle) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if len(members) > MAX_BUNDLE_FILES or sum(m.file_size for m in members) > MAX_BUNDLE_BYTES:
                raise ValueError(f"it holds over {MAX_BUNDLE_FILES:,} files or {MAX_BUNDLE_BYTES >> 30} GiB")
            for member in members:
                if not is_inside(member.filename):
                    raise ValueError(f"it holds the unsafe path {member.filename[:80]!r}")
                path = folder / member.filename
                path.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, path.open("xb") as file:
                    shutil.copyfileobj(packed, file)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{bundle} is not a usable bundle: it holds one path twice.") from error
    except (*DAMAGED_ZIP, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise InputError(f"{bundle} is not a usable bundle: {error}. `study export` writes one.") from error
