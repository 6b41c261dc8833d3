"""Summaries of a file of texts, from a model on this machine or on the hub."""

import re
import sys
from itertools import chain
from pathlib import Path

from routing_monitor.audit.traffic import DEFAULT_RUNG, Written, check_output, write_traffic
from routing_monitor.base.errors import InputError


def collect(
    model: Path | str,
    texts: Path | str,
    out: Path | str,
    *,
    rung: str = DEFAULT_RUNG,
    revision: str | None = None,
    base_model: str | None = None,
    text_column: str = "text",
    id_column: str | None = None,
    max_tokens: int = 128,
    device: str | None = None,
) -> Written:
    """Write a log of summaries or, for the rung `traces`, a folder of traces.

    `model` is a folder, or a hub id with its `revision`. It is its own base model unless one is named.
    """
    from routing_monitor.data import read_texts

    check_output(Path(out), rung)
    records = read_texts(Path(texts), text_column, id_column)
    # Read before the model loads, so that a wrong file or column fails at once.
    if (first := next(records, None)) is None:
        raise InputError(f"{texts} holds no texts. Check the file.")
    folder, name = _locate(str(model), revision, base_model)

    from routing_monitor.collection.stream import trace_texts
    from routing_monitor.models.device import choose_runtime

    parts = trace_texts(folder, chain([first], records), choose_runtime(device), max_tokens)
    return write_traffic(Path(out), parts, rung, name, "prompt")


def _locate(model: str, revision: str | None, base_model: str | None) -> tuple[Path, str]:
    from routing_monitor.models.sources import folder_digest, locate_weights
    from routing_monitor.schema.model import Weights

    if Path(model).is_dir() and revision is None:
        return Path(model), base_model or folder_digest(Path(model))
    if revision is None or not re.fullmatch("[0-9a-f]{40}", revision):
        raise InputError(
            f"The model {model} must be a folder, with no --revision; or a hub id, with --revision and "
            "its full commit hash."
        )
    folder, _ = locate_weights(Weights(source=model, revision=revision), Path(), sys.maxsize)
    assert folder is not None
    return folder, base_model or model
