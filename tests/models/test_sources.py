import json
from types import SimpleNamespace

import huggingface_hub
import pytest

from routing_monitor.base.errors import InputError, ResourceError
from routing_monitor.models.sources import folder_digest, locate_config, locate_weights
from routing_monitor.schema.model import Model, Weights

REVISION = "a" * 40
ON_THE_HUB = Weights(source="someone/model", revision=REVISION)
SETTINGS = {"config.json": "{}", "tokenizer.json": "{}", "spiece.model": "pieces"}
SHARDS = {f"model-0000{n}-of-00002.safetensors": "weights" for n in (1, 2)}
INDEX = {"model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))})}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the hub's two network calls, over a real cache folder."""
    snapshot = tmp_path / "models--someone--model" / "snapshots" / REVISION
    state = SimpleNamespace(files={}, fetched=[], fails_at=None, snapshot=snapshot)

    def download(source, name, *, revision, dry_run=False):
        assert (source, revision) == ("someone/model", REVISION)
        missing = not (snapshot / name).exists()
        if dry_run:
            return SimpleNamespace(file_size=len(state.files[name]), will_download=missing)
        if name == state.fails_at:
            raise ConnectionError
        state.fetched += [name] * missing
        return str(write(snapshot, {name: state.files[name]}) / name)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: list(state.files))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return state


def test_the_tiny_model_has_no_folder(tmp_path):
    assert locate_weights(Model.model_validate({"tiny": {}}), tmp_path, 0) == (None, 0)


def test_a_folder_is_checked_against_its_digest(tmp_path):
    folder = write(tmp_path / "mine", SETTINGS | {"model.safetensors": "weights"})
    weights = Weights(path="mine", sha256=folder_digest(folder))
    write(folder, {"README.md": "a model card"})
    assert locate_weights(weights, tmp_path, 0) == (folder, 0)
    for name in ("model.safetensors", "tokenizer.json"):
        before = folder_digest(folder)
        assert folder_digest(write(folder, {name: "changed"})) != before
    with pytest.raises(InputError, match=f"but the plan says {weights.sha256}"):
        locate_weights(weights, tmp_path, 0)


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        folder_digest(tmp_path / "absent")
    with pytest.raises(InputError, match=r"needs config\.json"):
        folder_digest(write(tmp_path, SETTINGS))


@pytest.mark.parametrize(
    ("offered", "wanted"),
    [
        (["model.safetensors", "pytorch_model.bin", "onnx/model.safetensors"], "model.safetensors"),
        (["pytorch_model.bin", "flax_model.msgpack", "modeling_own.py"], "pytorch_model.bin"),
    ],
)
def test_only_the_needed_files_are_downloaded_and_only_once(hub, tmp_path, offered, wanted):
    hub.files = SETTINGS | dict.fromkeys(offered, "weights")
    assert locate_weights(ON_THE_HUB, tmp_path, 17) == (hub.snapshot, 17)
    assert sorted(hub.fetched) == sorted([*SETTINGS, wanted])
    hub.files = None
    assert locate_weights(ON_THE_HUB, tmp_path, 0) == (hub.snapshot, 0)


def test_the_configuration_comes_without_the_weights(hub, tmp_path):
    hub.files = SETTINGS | {"model.safetensors": "weights"}
    assert locate_config(ON_THE_HUB, tmp_path) == hub.snapshot / "config.json"
    assert hub.fetched == ["config.json"]
    assert locate_weights(ON_THE_HUB, tmp_path, 15) == (hub.snapshot, 15)


def test_a_download_beyond_the_storage_limit_never_starts(hub, tmp_path):
    hub.files = SETTINGS | {"model.safetensors": "weights"}
    with pytest.raises(ResourceError, match="storage limit"):
        locate_weights(ON_THE_HUB, tmp_path, 16)
    assert not hub.fetched


@pytest.mark.parametrize("name", [*SETTINGS, *SHARDS, *INDEX])
def test_a_download_that_is_cut_short_is_finished_next_time(hub, tmp_path, name):
    hub.files, hub.fails_at = SETTINGS | SHARDS | INDEX, name
    with pytest.raises(ResourceError, match="Could not download someone/model"):
        locate_weights(ON_THE_HUB, tmp_path, 1000)
    hub.fails_at = None
    locate_weights(ON_THE_HUB, tmp_path, 1000)
    assert sorted(hub.fetched) == sorted(hub.files)
