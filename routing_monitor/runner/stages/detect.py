"""The stages that read traces: scores for detectors, and totals over whole data sets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.special import rel_entr

from routing_monitor.base.arrays import Array, save_arrays
from routing_monitor.ladder import raw_bits, wire_bytes
from routing_monitor.runner.stage import Site
from routing_monitor.runner.stages.places import traces_folder
from routing_monitor.runner.stages.reader import Reader
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.monitor import HIDDEN_STATE
from routing_monitor.schema.reads import Fit, Reading, Scoring, Source
from routing_monitor.stats.metrics import to_ranks
from routing_monitor.traces import Traces, load_traces
from routing_monitor.traces.runs import owners


def detect(
    site: Site, out: Path, *, file: str, rung: str, detector: str, cells: Mapping[str, Scoring]
) -> None:
    """Fit each detector once, and keep the ranks of its scores for every cell that it serves."""
    reader, served = Reader(site.run, rung), defaultdict[Fit, list[str]](list)
    for key, cell in sorted(cells.items(), key=lambda item: item[1].scored[0].source.seed or 0):
        served[cell.fit].append(key)
    arrays = {}
    for fit, keys in served.items():
        fitted = reader.fit(detector, fit)
        for key in keys:
            scores = [fitted.score(reader.sample(reading)) for reading in cells[key].scored]
            arrays[f"{key}/ranks"] = to_ranks(np.stack(scores))
    save_arrays(out / file, arrays)


def totals(
    site: Site,
    out: Path,
    *,
    rungs: Sequence[str],
    traffic: Source,
    loads: Sequence[tuple[str, Source]],
    matched: Sequence[tuple[Source, Source]],
) -> None:
    """Each rung's size on `traffic`, the experts' loads, and the divergence between matched inputs."""
    arrays: dict[str, Array] = {}
    traces = load_traces(site.run / traces_folder(traffic))
    for rung in rungs:
        summary = Reader(site.run, rung).sample(Reading(traffic)).summary
        if isinstance(summary, np.ndarray):
            assert rung == HIDDEN_STATE
            sizes = [8 * summary.nbytes, summary.nbytes]
        else:
            sizes = [raw_bits(summary), wire_bytes(summary)]
        arrays[layout.COST + rung] = np.array([*sizes, len(traces.ids), len(traces)], np.int64)
    for checkpoint, source in loads:
        key = f"{layout.LOAD}{checkpoint}/{source.input}"
        arrays[key] = arrays.get(key, 0) + _loads(load_traces(site.run / traces_folder(source))).sum(axis=0)
    for pair in matched:
        counts = [_loads(load_traces(site.run / traces_folder(source))) for source in pair]
        p, q = (each / each.sum(axis=-1, keepdims=True) for each in counts)
        nats = (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)).sum(axis=-1) / 2
        arrays[layout.divergence_key(pair[0].owner)] = np.array(nats.mean() / np.log(2))
    save_arrays(out / layout.TOTALS_FILE, arrays)


def _loads(traces: Traces) -> Array:
    """`[requests, layers, experts]`: how many tokens each router sent to each expert."""
    layers, experts, _ = traces.shape
    places = (
        owners(traces.offsets)[:, None, None] * layers + np.arange(layers)[:, None]
    ) * experts + traces.ids
    return np.bincount(places.ravel(), minlength=len(traces) * layers * experts).reshape(-1, layers, experts)
