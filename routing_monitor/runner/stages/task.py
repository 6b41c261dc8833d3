"""The rows and the tokenizer, as stages load them. Each process keeps the latest."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from routing_monitor.data import Corpus, Encoder, load_corpus
from routing_monitor.runner.stage import Site
from routing_monitor.runner.stages.places import folder_key
from routing_monitor.schema.data import Data, Splits
from routing_monitor.schema.model import Model


class Task(NamedTuple):
    """All that decides the rows. Texts are never written to the run, so each stage loads them."""

    data: Data
    rewrites: Splits | None
    target_label: int | str
    split: Literal["dev", "test"]
    words: tuple[str, ...]
    """Triggers and placebos, for the tiny model's vocabulary."""


def corpus_of(site: Site, task: Task) -> Corpus:
    return _corpus(task, tuple(site.files.items()))


def tokenizer_of(site: Site, model: Model, task: Task) -> Any:
    # Only the tiny model's vocabulary depends on the task.
    rows = corpus_of(site, task).train
    texts = (*rows.texts, *(rows.rewrites or ()), *task.words) if model.tiny else ()
    return _tokenizer(model, site.folders.get(folder_key(model)), texts)


def encoder_of(site: Site, model: Model, task: Task) -> Encoder:
    return _encoder(tokenizer_of(site, model, task), model.max_tokens)


@lru_cache(maxsize=2)
def _corpus(task: Task, files: tuple[tuple[str, Path], ...]) -> Corpus:
    return load_corpus(task.data, task.rewrites, task.target_label, dict(files), task.split)


@lru_cache(maxsize=1)
def _tokenizer(model: Model, folder: Path | None, texts: tuple[str, ...]) -> Any:
    from routing_monitor.models.loading import load_tokenizer

    return load_tokenizer(model, folder, texts)


_encoder = lru_cache(maxsize=1)(Encoder)
