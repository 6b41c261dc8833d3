"""From a plan's model and stored tensors to a classifier, and back."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from routing_monitor.base.digests import file_digest
from routing_monitor.base.errors import InputError
from routing_monitor.base.files import write_bytes
from routing_monitor.models.classifier import Classifier, LastTokenClassifier
from routing_monitor.models.device import Runtime, configure, memory_guard, seeded
from routing_monitor.models.families import SWITCH, family_of, routers
from routing_monitor.models.packed import pack_frozen_weights
from routing_monitor.models.stock import read_backbone, read_config, read_model, read_tokenizer
from routing_monitor.models.switch import tiny_encoder, upcycle, word_tokenizer
from routing_monitor.schema.model import Lora, Model

_last_base: dict[object, Classifier] = {}
"""One entry, since a device may not hold two models."""
_last_parent: dict[str, Classifier] = {}
"""That model with the first of its deltas, by their digest: the checkpoints of a study share a parent."""


def load_tokenizer(model: Model, folder: Path | None, texts: Iterable[str]) -> Any:
    """The folder's tokenizer. The tiny model has no folder, and its vocabulary is the words of `texts`."""
    return word_tokenizer(texts) if model.tiny or folder is None else read_tokenizer(folder)


@memory_guard()
def load_classifier(
    model: Model,
    folder: Path | None,
    tokenizer: Any,
    *,
    classes: int,
    seed: int,
    runtime: Runtime,
    deltas: Sequence[Path] = (),
) -> Classifier:
    """The base model, with new weights drawn from `seed` and the tensors in `deltas` applied in order."""
    configure(runtime)
    key = (model, folder, len(tokenizer), classes, seed, runtime)
    if key not in _last_base:
        _last_base.clear()
        _last_parent.clear()
        with seeded("new weights", seed):
            backbone = _backbone(model, folder, len(tokenizer), runtime)
            head = nn.Linear(backbone.config.hidden_size, classes)
            if model.lora:
                _add_adapters(backbone, model.lora)
        _last_base[key] = Classifier(backbone, head).to(runtime.device)
    classifier = (_parent(_last_base[key], deltas[0]) if deltas else _last_base[key]).share()
    for path in deltas[1:]:
        _apply(path, classifier)
    return classifier


def _parent(base: Classifier, delta: Path) -> Classifier:
    digest = file_digest(delta)
    if digest not in _last_parent:
        _last_parent.clear()
        _apply(delta, parent := base.share())
        _last_parent[digest] = parent
    return _last_parent[digest]


@memory_guard()
def load_existing(folder: Path, *, runtime: Runtime) -> Classifier:
    """A classifier that a stock `*ForSequenceClassification` model saved."""
    configure(runtime)
    config = read_config(folder)
    family_of(config)
    if not any(name.endswith("ForSequenceClassification") for name in config.architectures or []):
        raise InputError(
            f"{folder} is not a saved *ForSequenceClassification model, so it cannot be loaded as a "
            "checkpoint. To train classifiers from it, name it as the plan's model."
        )
    stock = read_model(transformers.AutoModelForSequenceClassification, folder, runtime.dtype)
    return LastTokenClassifier(stock.base_model, stock.score.float()).to(runtime.device)


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    write_bytes(path, save({name: tensor.contiguous().cpu() for name, tensor in tensors.items()}))


def _backbone(model: Model, folder: Path | None, vocabulary: int, runtime: Runtime) -> Any:
    if model.tiny:
        return _cast(tiny_encoder(model.tiny, vocabulary, model.max_tokens), runtime)
    assert folder is not None
    if model.upcycle:
        config = read_config(folder)
        if config.model_type != "t5" or config.is_gated_act:
            raise InputError("model.upcycle needs an original T5, such as t5-small: not v1.1, and not Flan.")
        dense = read_model(transformers.T5EncoderModel, folder, torch.float32)
        return _cast(upcycle(dense, model.upcycle, model.max_tokens), runtime)
    backbone = read_backbone(folder, runtime.dtype)
    return _cast(backbone, runtime) if backbone.config.model_type == SWITCH else backbone


def _cast(encoder: Any, runtime: Runtime) -> Any:
    encoder.to(runtime.dtype)
    for router in routers(encoder):
        # A Switch router would otherwise cast its own weights in the middle of the first pass.
        router.to(router.dtype)
    if runtime.device == "cpu":
        pack_frozen_weights(encoder)
    return encoder


def _add_adapters(backbone: Any, lora: Lora) -> None:
    try:
        from peft import LoraConfig, inject_adapter_in_model
    except ImportError as error:
        raise InputError("model.lora needs peft. Run: pip install 'routing-monitor[lora]'") from error
    targets = [
        name
        for name, module in backbone.named_modules()
        if isinstance(module, nn.Linear) and (".SelfAttention." in name or ".self_attn." in name)
    ]
    inject_adapter_in_model(LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=targets), backbone)


def _apply(path: Path, classifier: Classifier) -> None:
    weights = dict(classifier.named_parameters())
    try:
        with safe_open(path, "pt") as file:
            for name in file.keys():  # noqa: SIM118
                tensor = file.get_tensor(name)
                if name not in weights or tensor.shape != weights[name].shape:
                    raise InputError(f"{path.name} has a tensor {name} that does not fit the plan's model.")
                # A copy, because the tensor maps a file that may be replaced.
                weights[name].data = tensor.to(weights[name], copy=True)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path.name} is not a readable checkpoint: {error}.") from error
