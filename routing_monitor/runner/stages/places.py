"""Where stages leave files for each other, and how they name stored weights."""

from routing_monitor.schema.model import Weights
from routing_monitor.schema.reads import Source

HIDDEN_FILE = "hidden.npz"


def checkpoint_file(owner: str) -> str:
    return f"checkpoints/{owner}.safetensors"


def traces_folder(source: Source) -> str:
    return f"traces/{source.name}"


def folder_key(weights: Weights) -> str:
    return weights.sha256 or f"{weights.source}@{weights.revision}"
