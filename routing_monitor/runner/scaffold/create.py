"""Writing a new study file, and its schema beside it."""

from pathlib import Path

from routing_monitor.base.errors import InputError
from routing_monitor.base.files import write_text
from routing_monitor.provenance.registration import registration_path
from routing_monitor.runner.scaffold.successor import succeed
from routing_monitor.runner.scaffold.template import first_study
from routing_monitor.runner.scaffold.writing import SCHEMA
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.published import json_schema, readable


def init(
    directory: Path | str = ".",
    *,
    data: Path | str | None = None,
    model: Path | str | None = None,
    predecessor: Path | str | None = None,
) -> Path:
    """Write a study file that runs as it is, and return its path. No file is overwritten.

    It is `study.yaml`, except that a successor takes its own name where that one is in use.
    """
    directory = Path(directory)
    if predecessor and (data or model):
        raise InputError(
            "A successor keeps its predecessor's data and model. Use --from alone, then edit it."
        )
    if any(folder.is_file() for folder in (directory, *directory.parents)):
        raise InputError(f"{directory} is a file, or lies under one. Name a folder for the study.")
    path = directory / "study.yaml"
    # A registration whose plan was deleted would still bind a new file of that name.
    in_use = next((each for each in (path, registration_path(path)) if each.exists()), None)
    if predecessor:
        name, text = succeed(Path(predecessor), directory)
        path = directory / f"{name}.yaml" if in_use else path
    elif in_use:
        raise InputError(
            f"{in_use} exists already, and is left as it is. Name another folder: study init DIR"
        )
    else:
        text = first_study(directory, Path(data) if data else None, Path(model) if model else None)
    if not (directory / SCHEMA).exists():
        write_text(directory / SCHEMA, readable(json_schema(Plan)))
    write_text(path, text)
    return path
