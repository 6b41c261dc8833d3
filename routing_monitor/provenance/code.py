"""Which code is running: its source digest, its commit, and its libraries."""

import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

import routing_monitor
from routing_monitor.base.digests import bytes_digest, json_digest
from routing_monitor.schema.provenance import Code

PACKAGE = Path(routing_monitor.__file__).parent
_SOURCE_SUFFIXES = {".py", ".jinja", ".css"}


@cache
def source_digest(part: str = "") -> str:
    """The digest of one of the package's folders or files, the same in a checkout and in a wheel."""
    root = PACKAGE / part
    files = (
        [root] if root.is_file() else [path for path in root.rglob("*") if path.suffix in _SOURCE_SUFFIXES]
    )
    return json_digest(
        {
            f.relative_to(PACKAGE).as_posix(): bytes_digest(f.read_bytes().replace(b"\r\n", b"\n"))
            for f in files
        }
    )


@cache
def library_version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "not installed"


def _git(*arguments: str) -> str | None:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=PACKAGE, capture_output=True, encoding="utf-8", check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.strip()


def running_code() -> Code:
    # A wheel installed inside someone's repository must not borrow that repository's commit.
    revision = _git("rev-parse", "HEAD") if _git("ls-files", "__init__.py") else None
    dirty = _git("--no-optional-locks", "status", "--porcelain", ".") != "" if revision else None
    return Code(version=routing_monitor.__version__, source=source_digest(), revision=revision, dirty=dirty)
