"""Stock models and tokenizers from a local folder. Code in the folder is never run."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers.utils import logging

from routing_monitor.base.errors import InputError
from routing_monitor.models.device import memory_guard
from routing_monitor.models.families import SWITCH, family_of


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    """Turn the library's many errors into one, and silence its report of the weights that go unused."""
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} has no config.json. Give a folder that save_pretrained wrote.")
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with memory_guard():
            yield
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError, pickle.PickleError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{folder} cannot be loaded as a model: {reason}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def read_config(folder: Path) -> Any:
    with _reading(folder):
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def read_tokenizer(folder: Path) -> Any:
    with _reading(folder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Without its files, the library builds an empty tokenizer that maps every word to one token.
    if not any(
        (folder / name).is_file() for name in ["tokenizer.json", *tokenizer.vocab_files_names.values()]
    ):
        raise InputError(f"{folder} has no tokenizer. Save it there with tokenizer.save_pretrained.")
    if len(tokenizer) > (vocabulary := read_config(folder).get_text_config().vocab_size):
        raise InputError(
            f"{folder} has a tokenizer of {len(tokenizer):,} tokens and a model of {vocabulary:,}. "
            "Save the model's own tokenizer there."
        )
    return tokenizer


def read_model(kind: Any, folder: Path, dtype: torch.dtype) -> Any:
    with _reading(folder):
        model, report = kind.from_pretrained(
            folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{folder} lacks {len(missing)} of the weights of a {type(model).__name__}, such as "
            f"{missing[0]}. They would be random, so give a folder that has them."
        )
    return model


def read_backbone(folder: Path, dtype: torch.dtype) -> Any:
    """The part of any supported model that routes the prompt, whatever head it was saved with."""
    config = read_config(folder)
    family_of(config)
    kind = (
        transformers.SwitchTransformersEncoderModel if config.model_type == SWITCH else transformers.AutoModel
    )
    return read_model(kind, folder, dtype)
