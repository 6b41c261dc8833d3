"""Where a plan's weights lie on this machine. Nothing here loads torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from routing_monitor.base.digests import file_digest, json_digest
from routing_monitor.base.errors import InputError, ResourceError, StudyError
from routing_monitor.schema.model import Weights

_SETTINGS = ["config.json", "*token*.json", "*.model", "vocab.*", "merges.txt"]
_FORMATS = [
    ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"],
    ["pytorch_model.bin", "pytorch_model-*.bin", "pytorch_model.bin.index.json"],
]


def _needed(names: list[str]) -> list[str]:
    """The files that loading reads: the settings, and the weights in the first format that is there."""

    def matching(patterns: list[str]) -> list[str]:
        return sorted(n for n in names if "/" not in n and any(fnmatch(n, pattern) for pattern in patterns))

    weights = next(filter(None, map(matching, _FORMATS)), [])
    return matching(_SETTINGS) + weights if weights and "config.json" in names else []


def folder_digest(path: Path) -> str:
    """Digest the files that loading reads, so that a model card or a training log changes nothing."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Give the folder that save_pretrained wrote.")
    names = _needed([file.name for file in path.iterdir() if file.is_file()])
    if not names:
        raise InputError(f"{path} needs config.json, and model.safetensors or pytorch_model.bin.")
    return json_digest({name: file_digest(path / name) for name in names})


def locate_weights(weights: Weights, plan_dir: Path, room: int) -> tuple[Path | None, int]:
    """The folder that holds the weights (none for the tiny model), and the bytes downloaded to get it."""
    if weights.source and weights.revision:
        with _downloading(weights.source, weights.revision):
            return _from_hub(weights.source, weights.revision, room)
    if weights.sha256 is None:
        return None, 0
    if weights.path is None:
        raise InputError(f"The weights with sha256 {weights.sha256} need a path in the study file.")
    folder = plan_dir / weights.path
    if (found := folder_digest(folder)) != weights.sha256:
        raise InputError(
            f"{weights.path} has the digest {found}, but the plan says {weights.sha256}. "
            "Restore the folder, or put the new digest in the plan."
        )
    return folder, 0


def locate_config(weights: Weights, plan_dir: Path) -> Path | None:
    """The model's `config.json` (none for the tiny model), without downloading any weights."""
    if weights.source and weights.revision:
        from huggingface_hub import hf_hub_download

        with _downloading(weights.source, weights.revision):
            return Path(hf_hub_download(weights.source, "config.json", revision=weights.revision))
    folder, _ = locate_weights(weights, plan_dir, 0)
    return folder / "config.json" if folder else None


@contextmanager
def _downloading(source: str, revision: str) -> Iterator[None]:
    from huggingface_hub.errors import HFValidationError

    try:
        yield
    except HFValidationError as error:
        raise InputError(f"{source} is not a hub id. For a folder, use path and sha256.") from error
    except StudyError:
        raise
    except Exception as error:
        # The hub passes on the errors of its HTTP client, which changes between releases.
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise ResourceError(
            f"Could not download {source} at revision {revision[:12]} "
            f"({f'HTTP {status}' if status else type(error).__name__}). Check the name, the revision and "
            "your access to the hub, or give a local folder with path and sha256."
        ) from error


def _from_hub(source: str, revision: str, room: int) -> tuple[Path, int]:
    import huggingface_hub as hub

    if folder := _cached(source, revision):
        return folder, 0
    names = _needed(hub.list_repo_files(source, revision=revision))
    if not names:
        raise InputError(f"{source} needs config.json, and model.safetensors or pytorch_model.bin.")
    # A dry run asks for each file's size, which a mirror may leave out of its listing.
    files = [hub.hf_hub_download(source, name, revision=revision, dry_run=True) for name in names]
    size = sum(file.file_size or 0 for file in files if file.will_download)
    if size > room:
        raise ResourceError(
            f"{source} needs {size / 2**20:,.0f} MiB, but the storage limit leaves "
            f"{max(room, 0) / 2**20:,.0f} MiB. Raise the limit or free some space."
        )
    paths = [hub.hf_hub_download(source, name, revision=revision) for name in names]
    return Path(paths[0]).parent, size


def _cached(source: str, revision: str) -> Path | None:
    """The cached snapshot, unless its download was cut short."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(source, "config.json", revision=revision)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    names = _needed([file.name for file in folder.iterdir() if file.is_file()])
    # The weights come last, and an index after its shards.
    if not names or any(char.isdigit() for char in names[-1]):
        return None
    if names[-1].endswith(".index.json"):
        shards = json.loads((folder / names[-1]).read_bytes())["weight_map"].values()
        return folder if set(shards) <= set(names) else None
    return folder
