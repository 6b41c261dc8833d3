"""Values and paths as a study file writes them."""

import json
import os
import re
from pathlib import Path

SCHEMA = "schema/study.schema.json"
SCHEMA_LINE = f"# yaml-language-server: $schema={SCHEMA}"


def scalar(value: object) -> str:
    """Bare where YAML reads it back as the same text. Anything else as JSON, which is YAML too."""
    bare = isinstance(value, str) and re.fullmatch(r"(?i)(?!(true|false|null)$)(\.\./|[a-z])[\w./-]*", value)
    return str(value) if bare else json.dumps(value, ensure_ascii=not str(value).isprintable())


def relative(path: Path, directory: Path) -> str:
    # A link such as a hub snapshot's file keeps its own name.
    absolute = path.parent.resolve() / path.name
    try:
        return Path(os.path.relpath(absolute, directory.resolve())).as_posix()
    except ValueError:
        # Windows has no relative path to another drive.
        return absolute.as_posix()
