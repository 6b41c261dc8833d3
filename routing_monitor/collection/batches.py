"""Rows of tokens as padded batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.collection.recorder import Recorder, Routed
from routing_monitor.models.device import memory_guard
from routing_monitor.models.families import routed_stack
from routing_monitor.traces import Traces

CPU_BATCH_TOKENS = 4096
GPU_BATCH_TOKENS = 16_384
MAX_PADDING = 1 / 20
"""A batch ends once its padding reaches this share of the budget: about the cost of starting another."""


def pad(rows: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """`[rows, length]` tokens and their mask. Padding on the left would use up Switch's capacity."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    tokens = np.zeros(mask.shape, np.int64)
    tokens[mask] = list(chain.from_iterable(rows))
    return torch.from_numpy(tokens).to(device), torch.from_numpy(mask).to(device)


def _by_length(lengths: Array, budget: int) -> Iterator[Array]:
    """Longest first, so that a lack of memory shows at once."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        padding = np.cumsum(longest - lengths[order[: max(1, budget // longest)]])
        batch, order = np.split(order, [np.searchsorted(padding, MAX_PADDING * budget, "right")])
        yield batch


def _route(model: Any, tokens: Tensor, mask: Tensor) -> list[Tensor]:
    with suppress(Routed):
        routed_stack(model)(input_ids=tokens, attention_mask=mask, use_cache=False)
    return []


@memory_guard()
@torch.no_grad()
def run_batches(
    model: Any,
    rows: Sequence[Sequence[int]],
    forward: Callable[[Tensor, Tensor], Sequence[Tensor]] | None = None,
) -> tuple[Traces, list[Array]]:
    """Record `model` while `forward` runs the rows. Traces and outputs come back in the rows' order.

    With no `forward` there are no outputs, and the model runs only as far as its last router.
    """
    lengths = np.array([len(row) for row in rows])
    if not len(rows) or not lengths.all():
        raise InputError("There are no texts, or one of them has no tokens. Remove empty texts.")
    # A model of small width is bound by the cost of each call, not by arithmetic.
    budget = GPU_BATCH_TOKENS
    if model.device.type == "cpu":
        budget = CPU_BATCH_TOKENS * max(1, 512 // model.config.hidden_size)
    batches = list(_by_length(lengths, budget))
    run = forward or partial(_route, model)
    with Recorder(model, stop=forward is None) as recorder:
        outputs = [[x.cpu() for x in run(*pad([rows[i] for i in b], model.device))] for b in batches]
    traces, place = recorder.traces(), np.argsort(np.concatenate(batches))
    ordered = replace(traces.take(place), names=traces.names)
    return ordered, [torch.cat(output).numpy()[place] for output in zip(*outputs, strict=True)]
