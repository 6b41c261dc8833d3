"""Summaries from a server's responses. Only request ids and expert ids are kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from routing_monitor.audit.files import NOT_JSON, json_lines
from routing_monitor.audit.servers import ResponseError, read_response
from routing_monitor.audit.traffic import (
    BATCH_BYTES,
    BATCH_REQUESTS,
    DEFAULT_RUNG,
    Written,
    check_output,
    write_traffic,
)
from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.ladder.log import SPANS
from routing_monitor.traces import Traces
from routing_monitor.traces.runs import offsets_of
from routing_monitor.traces.traces import MAX_EXPERTS

MAX_ID_LENGTH = 256


def import_responses(
    responses: Path | str,
    out: Path | str,
    *,
    experts: int,
    rung: str = DEFAULT_RUNG,
    base_model: str | None = None,
    span: str = "prompt",
    layers: int | None = None,
    top_k: int | None = None,
    dense_layers: Sequence[int] = (),
    skip_invalid: bool = False,
) -> Written:
    """Turn JSONL from vLLM or SGLang into a log of summaries or, for the rung `traces`, a folder of traces.

    The base model is the one that the responses name, unless it is given.
    """
    check_output(Path(out), rung)
    if span not in SPANS:
        raise InputError(f"--span is {span!r}, but must be {' or '.join(SPANS)}.")
    if not 1 <= experts <= MAX_EXPERTS:
        raise InputError(f"--experts is {experts}, but must be from 1 to {MAX_EXPERTS}.")
    reader = _Reader(
        Path(responses), experts, span, layers, top_k, dense_layers, skip_invalid, not base_model
    )
    parts = reader.traces()
    if (first := next(parts, None)) is None:
        raise InputError(reader.first_fault or f"{responses} holds no responses. Check the file.")
    if not (name := base_model or reader.model):
        raise InputError(f"The responses in {responses} name no model. Give --base-model.")
    written = write_traffic(Path(out), chain([first], parts), rung, name, span)
    return written._replace(skipped=reader.skipped, first_fault=reader.first_fault)


@dataclass
class _Reader:
    path: Path
    experts: int
    span: str
    layers: int | None
    top_k: int | None
    dense_layers: Sequence[int]
    skip_invalid: bool
    one_model: bool
    model: str | None = None
    skipped: int = 0
    first_fault: str | None = None

    def traces(self) -> Iterator[Traces]:
        batch: list[tuple[str, Array]] = []
        size = 0
        for request in self._requests():
            batch.append(request)
            size += request[1].nbytes
            if len(batch) == BATCH_REQUESTS or size > BATCH_BYTES:
                yield self._join(batch)
                batch, size = [], 0
        if batch:
            yield self._join(batch)

    def _join(self, batch: list[tuple[str, Array]]) -> Traces:
        names, arrays = zip(*batch, strict=True)
        return Traces(np.concatenate(arrays), offsets_of([*map(len, arrays)]), self.experts, np.array(names))

    def _requests(self) -> Iterator[tuple[str, Array]]:
        for number, record in json_lines(self.path):
            # SGLang answers a batch of prompts with a list.
            for response in record if isinstance(record, list) else [record]:
                try:
                    yield from self._read(response)
                except ResponseError as error:
                    fault = f"{self.path}:{number}  The response {error}."
                    if not self.skip_invalid:
                        raise InputError(f"{fault} --skip-invalid leaves such responses out.") from None
                    self.first_fault = self.first_fault or fault
                    self.skipped += 1

    def _read(self, response: Any) -> list[tuple[str, Array]]:
        if not isinstance(response, dict):
            raise ResponseError(NOT_JSON)
        name, prompt, choices = read_response(response, self.layers, self.top_k)
        if type(name) not in (str, int) or not 0 < len(name := str(name)) <= MAX_ID_LENGTH:
            raise ResponseError(f"needs an id of at most {MAX_ID_LENGTH} characters")
        if self.span == "prompt":
            choices = [choices[0][:prompt]]
        arrays = [self._moe_layers(array) for array in choices]
        if self.one_model and isinstance(model := response.get("model"), str):
            if self.model not in (None, model):
                raise ResponseError("names another model than the first. Split the log, or give --base-model")
            self.model = model
        return [(name if len(arrays) == 1 else f"{name}/{n}", array) for n, array in enumerate(arrays)]

    def _moe_layers(self, ids: Array) -> Array:
        if ids.ndim != 3 or ids.dtype.kind not in "iu" or not ids.size:
            raise ResponseError("has routing that is not whole numbers shaped [tokens, layers, k]")
        _, layers, k = ids.shape
        if self.layers not in (None, layers) or self.top_k not in (None, k):
            raise ResponseError(
                f"has {layers} layers at top-{k}, unlike the first response or --layers and --top-k"
            )
        routed = ids
        if self.dense_layers:
            if not set(self.dense_layers) < set(range(layers)):
                raise InputError(
                    f"--dense-layers must name some, but not all, of the layers 0 to {layers - 1}."
                )
            if ids[:, list(self.dense_layers)].max() > 0:
                raise ResponseError("has routing in a layer named by --dense-layers. Layers count from 0")
            routed = np.delete(ids, self.dense_layers, axis=1)
        ranked = np.sort(routed, axis=2)
        if ranked.min() < 0 or (ranked[..., 1:] == ranked[..., :-1]).any():
            raise ResponseError(_unrouted(ids, self.dense_layers))
        if ranked.max() >= self.experts:
            raise ResponseError(f"has an expert id outside 0 to {self.experts - 1}. Check --experts")
        self.layers, self.top_k = layers, k
        return routed.astype(np.min_scalar_type(self.experts - 1))


def _unrouted(ids: Array, declared: Sequence[int]) -> str:
    """No router picks an expert twice, so such rows are a server's filler."""
    blank = np.flatnonzero(ids.max(axis=(0, 2)) <= 0).tolist()
    if len(set(declared)) < len(blank) < ids.shape[1]:
        return (
            f"has layers with no routing. If they are dense, give --dense-layers {','.join(map(str, blank))}"
        )
    return "has tokens with filler for routing. The server may not record tokens from its prefix cache"
