"""Reading a user's model folder well enough to declare it."""

from pathlib import Path
from typing import Any

from routing_monitor.base.errors import InputError
from routing_monitor.models.sources import folder_digest
from routing_monitor.runner.scaffold.writing import relative
from routing_monitor.schema.model import Lora, Model, Upcycle

MAX_FINE_TUNED_BYTES = 2**31
"""Larger weights, with their gradients and AdamW's moments in fp32, would not fit in 16 GB."""


def declare(folder: Path, directory: Path) -> tuple[Model, Any]:
    """The model block for a study in `directory`, and the model's tokenizer."""
    place = {"path": relative(folder, directory), "sha256": folder_digest(folder)}
    from routing_monitor.models.families import family_of
    from routing_monitor.models.stock import read_config, read_tokenizer

    config, upcycle, lora = read_config(folder), None, None
    if config.model_type != "t5":
        family_of(config)
    elif config.is_gated_act:
        raise InputError(f"{folder} is a gated T5 (v1.1 or Flan), which cannot be upcycled. Use t5-small.")
    else:
        blocks = config.num_layers
        upcycle = Upcycle(sparse_layers=next(n for n in (3, 2, blocks) if blocks % n == 0))
    sizes = (
        sum(f.stat().st_size for f in folder.glob(pattern)) for pattern in ("*.safetensors", "*model*.bin")
    )
    if max(sizes) > MAX_FINE_TUNED_BYTES:
        lora = Lora()
    return Model.model_validate({**place, "upcycle": upcycle, "lora": lora}), read_tokenizer(folder)
