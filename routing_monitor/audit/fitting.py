"""A one-class detector from ordinary traffic alone."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from routing_monitor.audit.files import check_new
from routing_monitor.audit.scoring import score_all
from routing_monitor.audit.traffic import DEFAULT_RUNG, Traffic
from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.base.random import generator
from routing_monitor.detection import Sample, fit_detector
from routing_monitor.detection.deploy import Calibration, save_detector
from routing_monitor.detection.features import feature_width
from routing_monitor.ladder import Summary
from routing_monitor.schema.detector import Card

MIN_REQUESTS = 20
MAX_FITTED, MAX_FITTED_CELLS = 20_000, 1 << 25


class Fitted(NamedTuple):
    card: Card
    fitted: int
    held_out: int
    """Requests that were only scored, to set thresholds by."""


def fit(ordinary: Path | str, out: Path | str, *, rung: str | None = None) -> Fitted:
    """Fit a Mahalanobis detector on a random half of the traffic at most, and calibrate it on the rest.

    Fitted requests score lower than fresh ones, so a threshold set on them would alert too often.
    """
    check_new(Path(out))
    traffic = Traffic.open(Path(ordinary), rung or DEFAULT_RUNG)
    if rung not in (None, traffic.header.rung):
        raise InputError(f"{ordinary} holds {traffic.header.rung}, not {rung}. Leave out --rung.")
    summary, rows = _draw(traffic)
    detector = fit_detector("mahalanobis", [], [Sample(summary)], seed=0)
    scores, marks = score_all(detector, traffic)
    held_out = np.delete(scores, rows)
    card = Card.model_validate(traffic.header._asdict())
    save_detector(Path(out), detector, card, Calibration(np.sort(held_out), np.sort(marks[rows])))
    return Fitted(card, len(rows), len(held_out))


def _draw(traffic: Traffic) -> tuple[Summary, Array]:
    """A random sample of bounded size, and its requests' places in the traffic."""
    total = sum(len(names) for names, _ in traffic)
    if total < MIN_REQUESTS:
        raise InputError(
            f"{traffic.path} has {total} requests, and a fit needs {MIN_REQUESTS}. Collect more."
        )
    width = feature_width(next(iter(traffic))[1])
    chosen = generator("fit").permutation(total) < min(total // 2, MAX_FITTED, MAX_FITTED_CELLS // width)
    parts, start = [], 0
    for names, summary in traffic:
        parts.append(summary.take(chosen[start : start + len(names)]))
        start += len(names)
    return Summary.join(parts), np.flatnonzero(chosen)
