"""Finding a data file by its digest: at its path, in a data folder, or at its URL."""

import logging
import re
from pathlib import Path

from routing_monitor.base.digests import file_digest
from routing_monitor.base.errors import InputError, ResourceError
from routing_monitor.schema.data import DataFile


def locate(file: DataFile, plan_dir: Path, data_dir: Path | None) -> Path:
    """A local file with the declared digest. It is downloaded only if there is none."""
    # A study file written on Windows must work elsewhere.
    declared = plan_dir / file.path.replace("\\", "/") if file.path else None
    found = _digest(declared) if declared else None
    if declared and found == file.sha256:
        return declared
    if data_dir and (copy := _search(data_dir, file)):
        return copy
    if found:
        raise InputError(
            f"{file.path} has the digest {found}, but the study file declares {file.sha256}. Restore the "
            "file (Git and editors may change line ends), or update sha256 if the change is meant."
        )
    if file.url:
        return _download(file.url, file.sha256)
    missing = f"{declared} is not a readable file, and no" if declared else "No"
    raise InputError(
        f"{missing} data file with the digest {file.sha256} was found. Give its path or url in the study "
        "file, or pass --data-dir with a folder that holds a copy."
    )


def _search(folder: Path, file: DataFile) -> Path | None:
    if not folder.is_dir():
        raise InputError(f"--data-dir {folder} is not a folder. Name the folder that holds the data files.")
    hint = file.path or file.url or ""
    likeliest_first = sorted(folder.rglob("*"), key=lambda path: (path.name not in hint, path))
    return next((path for path in likeliest_first if _digest(path) == file.sha256), None)


def _digest(path: Path) -> str | None:
    try:
        return file_digest(path) if path.is_file() else None
    except OSError:
        return None


def _download(url: str, sha256: str) -> Path:
    # The user, the password, the query and the fragment can each hold a secret.
    shown = re.split(r"[?#]", re.sub(r"^([a-zA-Z]+://)?.*@", r"\1", url, flags=re.DOTALL))[0]
    if not url.lower().startswith(("http://", "https://")):
        raise InputError(f"{shown} is not an http or https URL. For a local file, use path in place of url.")
    import pooch

    # pooch would log the whole URL.
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", sha256, pooch.os_cache("routing-monitor")))
    except OSError as error:
        response = getattr(error, "response", None)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise ResourceError(
            f"Could not download {shown} ({cause}). Try again, or point --data-dir at a copy."
        ) from None
    except ValueError:
        raise InputError(
            f"{shown} did not give a file with the digest {sha256}. Check that the URL is that of the raw "
            "file, at a fixed version."
        ) from None
