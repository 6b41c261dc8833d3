"""Traces with one kind of information removed, to show what a detector was reading."""

from dataclasses import replace

import numpy as np

from routing_monitor.base.errors import InputError
from routing_monitor.base.random import generator
from routing_monitor.traces import Traces
from routing_monitor.traces.runs import owners


def _length_only(traces: Traces, _: np.random.Generator) -> Traces:
    ids, weights, kept = traces.ids, traces.weights, traces.kept
    return replace(
        traces,
        ids=np.zeros_like(ids) + np.arange(traces.shape.k, dtype=ids.dtype),
        weights=None if weights is None else np.ones_like(weights),
        kept=None if kept is None else np.ones_like(kept),
    )


def _shuffled_tokens(traces: Traces, random: np.random.Generator) -> Traces:
    rows = np.lexsort((random.random(len(traces.ids)), owners(traces.offsets)))
    arrays = {name: array[rows] for name, array in traces.arrays.items()}
    return Traces(offsets=traces.offsets, experts=traces.experts, names=traces.names, **arrays)


def _renumbered_experts(traces: Traces, random: np.random.Generator) -> Traces:
    layers, experts, _ = traces.shape
    kind = np.promote_types(traces.ids.dtype, np.min_scalar_type(experts - 1))
    numbers = np.array([random.permutation(experts) for _ in range(layers)], kind)
    return replace(traces, ids=numbers[np.arange(layers)[:, None], traces.ids])


_VIEWS = {
    "as_is": lambda traces, _: traces,
    "length_only": _length_only,
    "shuffled_tokens": _shuffled_tokens,
    "renumbered_experts": _renumbered_experts,
}


def apply_view(traces: Traces, view: str, seed: int) -> Traces:
    """One seed renumbers all traces of a shape in the same way, so both sides of a comparison agree."""
    if view not in _VIEWS:
        raise InputError(f"There is no view named {view!r}. Choose one of {', '.join(_VIEWS)}.")
    return _VIEWS[view](traces, generator("view", view, seed))
