"""Traces of many texts from a stock model, in flat memory."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from routing_monitor.base.errors import InputError
from routing_monitor.collection.batches import run_batches
from routing_monitor.models.device import Runtime, configure, memory_guard
from routing_monitor.models.stock import read_backbone, read_tokenizer
from routing_monitor.traces import Traces, TraceWriter

WINDOW = 1024
"""Texts that are held at once, and sorted by length."""


def collect_switch_dataset(
    model: Any,
    tokenizer: Any,
    records: Iterable[Mapping[str, Any]],
    output_dir: Path | str,
    *,
    max_tokens: int = 128,
) -> Path:
    """Write the traces of `records`, each with an `id` and a `text`, to a new folder, and return it.

    The model runs on its own device and at its own precision, without dropout or jitter.
    """
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with TraceWriter(output_dir) as writer:
            for traces in _stream(model, tokenizer, _pairs(records), max_tokens):
                writer.add(traces)
    finally:
        for module, mode in modes.items():
            module.training = mode
    return Path(output_dir)


def trace_texts(
    folder: Path, records: Iterable[tuple[str, str]], runtime: Runtime, max_tokens: int
) -> Iterator[Traces]:
    """The traces of `(id, text)` records, in order, from any supported model's folder."""
    # With more kernels, memory would grow with the number of requests.
    configure(runtime, kernels=16)
    with memory_guard():
        model = read_backbone(folder, runtime.dtype).to(runtime.device)
    return _stream(model, read_tokenizer(folder), iter(records), max_tokens)


def _pairs(records: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping) or "id" not in record or not isinstance(record.get("text"), str):
            raise InputError(f"Record {number} needs an id, and a text that is a string.")
        yield str(record["id"]), record["text"]


def _stream(
    model: Any, tokenizer: Any, records: Iterator[tuple[str, str]], max_tokens: int
) -> Iterator[Traces]:
    if max_tokens < 1:
        raise InputError(f"max_tokens is {max_tokens}, but must be at least 1.")
    while window := list(islice(records, WINDOW)):
        names, texts = zip(*window, strict=True)
        rows = tokenizer(list(texts), truncation=True, max_length=max_tokens)["input_ids"]
        if not all(rows):
            raise InputError(f"The text of record {names[rows.index([])]} has no tokens. Remove that record.")
        yield replace(run_batches(model, rows)[0], names=np.array(names, str))
