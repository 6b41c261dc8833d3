"""SHA-256 digests of bytes, files and JSON values, as lower-case hex."""

import hashlib
from pathlib import Path
from typing import Any

import rfc8785


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(value: Any) -> str:
    """Digest the RFC 8785 form, which key order and spacing do not change."""
    return bytes_digest(rfc8785.dumps(value))
