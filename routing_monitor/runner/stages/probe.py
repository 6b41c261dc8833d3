"""The stage that attacks summaries for what they leak. It keeps ranks and counts, and never a token."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from routing_monitor.base.arrays import Array, save_arrays
from routing_monitor.data import Rows
from routing_monitor.ladder import Summary
from routing_monitor.privacy import Target, attack
from routing_monitor.runner.stage import Site
from routing_monitor.runner.stages.reader import Reader
from routing_monitor.runner.stages.task import Task, corpus_of, encoder_of
from routing_monitor.schema.model import Model
from routing_monitor.schema.monitor import Probe
from routing_monitor.schema.reads import Reading, Scoring
from routing_monitor.stats.metrics import to_ranks


def probe(
    site: Site,
    out: Path,
    *,
    model: Model,
    data: Task,
    file: str,
    rung: str,
    cells: Mapping[str, Scoring],
    probes: Mapping[str, Probe],
) -> None:
    corpus, encoder = corpus_of(site, data), encoder_of(site, model, data)
    auditor, attacker = Reader(site.run, rung), Reader(site.run, rung.partition("@")[0])

    def target(rows: Rows, readings: Sequence[Reading], settings: Probe) -> Target:
        summary = Summary.join([auditor.summary(reading) for reading in readings])
        if settings.attack == "trigger":
            return Target(summary, np.repeat([1, 0], len(rows)), [], np.tile(rows.groups, 2))
        # To retrieve, the attacker runs the candidates itself, and so has them without the noise.
        reference = attacker.summary(readings[0]) if settings.attack == "retrieval" else None
        return Target(summary, rows.labels, encoder.encode(rows, "plain").tokens, rows.groups, reference)

    arrays: dict[str, Array] = {}
    for key, cell in cells.items():
        settings = probes[key]
        train, test = (
            target(corpus.monitor, cell.fit.positives, settings),
            target(corpus.scored, cell.scored, settings),
        )
        found = attack(settings, train, test, cell.fit.seed)
        if "scores" in found:
            found = {"ranks": to_ranks(found["scores"].reshape(2, -1))}
        arrays |= {f"{key}/{field}": array for field, array in found.items()}
    save_arrays(out / file, arrays)
