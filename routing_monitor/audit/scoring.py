"""A score and an alert for each request, at a false-positive rate calibrated on ordinary traffic."""

import csv
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from routing_monitor.audit.files import check_new, new_text_file
from routing_monitor.audit.traffic import Traffic
from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.base.random import derive_seed
from routing_monitor.detection import Detector, Sample
from routing_monitor.detection.deploy import Deployed, load_detector
from routing_monitor.detection.features import feature_width
from routing_monitor.reports.text import spreadsheet
from routing_monitor.schema.detector import Card
from routing_monitor.traces import Shape
from routing_monitor.traces.runs import batches


class Scored(NamedTuple):
    card: Card
    requests: int
    alerts: int
    threshold: float
    """A score above this is an alert."""
    calibrated_on: int
    """Ordinary requests."""
    overridden: list[str]
    """The objections that `insist` set aside."""


def score(
    detector: Path | str,
    summaries: Path | str,
    out: Path | str,
    *,
    ordinary: Path | str | None = None,
    false_positive_rate: float = 0.01,
    insist: bool = False,
) -> Scored:
    """Write `id,score,alert` as CSV. A detector from `fit` needs no `ordinary` traffic: it has its own."""
    if not 0 < false_positive_rate < 1:
        raise InputError(
            f"The false-positive rate is {false_positive_rate}, but must be between 0 and 1, as in 0.01."
        )
    check_new(Path(out))
    deployed = load_detector(Path(detector))
    card = deployed.card
    traffic = Traffic.open(Path(summaries), card.rung)
    plain = None if ordinary is None else Traffic.open(Path(ordinary), card.rung)
    objections = _objections(card, [traffic, plain] if plain else [traffic])
    if objections and not insist:
        raise InputError(" ".join([*objections, "To score regardless, give --insist."]))
    calibration = _calibration(deployed, plain)
    threshold = conformal_threshold(calibration, false_positive_rate)
    requests = alerts = 0
    with new_text_file(Path(out)) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "score", "alert"])
        for names, scores in _scores(deployed.detector, traffic):
            raised = (scores > threshold).astype(int)
            writer.writerows(zip(map(spreadsheet, names), scores.tolist(), raised.tolist(), strict=True))
            requests, alerts = requests + len(names), alerts + int(raised.sum())
    return Scored(card, requests, alerts, threshold, len(calibration), objections)


def conformal_threshold(scores: Array, rate: float) -> float:
    """The lowest threshold that a fresh ordinary request exceeds with probability `rate` at most."""
    exact = Fraction(str(rate))
    above = math.floor((len(scores) + 1) * exact)
    if not above:
        raise InputError(
            f"A false-positive rate of {rate:g} needs {math.ceil(1 / exact) - 1:,} ordinary requests to "
            f"calibrate on, and there are {len(scores):,}. Give more with --ordinary, or raise the rate."
        )
    return float(np.sort(scores)[-above])


def _objections(card: Card, sources: list[Traffic]) -> list[str]:
    """What the user may overrule. Summaries that the detector cannot even read are an error."""
    found = []
    if card.verdict == "blocked":
        found.append(f"The detector's {card.backing}: its alerts are no evidence of a backdoor.")
    shape = Shape(card.layers, card.experts, card.k)
    for source in sources:
        path, header = source.path, source.header
        if (header.rung, header.shape) != (card.rung, shape):
            raise InputError(
                f"{path} holds {header.rung} at {header.shape}, but the detector reads {card.rung} at "
                f"{shape}. Use summaries and a detector that agree."
            )
        if header.base_model != card.base_model:
            found.append(
                f"{path} has the base model {header.base_model}, but the detector is for {card.base_model}. "
                "If the served model descends from that, collect or import with --base-model."
            )
        if header.span != card.span:
            found.append(f"{path} has the token span {header.span}, but the detector is for {card.span}.")
    return list(dict.fromkeys(found))


def _calibration(deployed: Deployed, ordinary: Traffic | None) -> Array:
    stored = deployed.calibration
    if ordinary is None and stored:
        return stored.held_out
    if ordinary is None:
        raise InputError(
            "This detector needs the served model's ordinary traffic for its threshold. Give --ordinary."
        )
    scores, marks = score_all(deployed.detector, ordinary)
    # Requests that the detector was fitted on score low, and would set the threshold too low.
    return scores[~np.isin(marks, stored.fitted)] if stored else scores


def _scores(detector: Detector, traffic: Traffic) -> Iterator[tuple[list[str], Array]]:
    for names, summary in traffic:
        for part in batches(np.full(len(names), feature_width(summary) // 16 + 1)):
            yield names[part], detector.score(Sample(summary.take(part)))


def score_all(detector: Detector, traffic: Traffic) -> tuple[Array, Array]:
    """Each request's score, and a fingerprint by which to know it again in another file."""
    pairs = [
        pair for names, part in _scores(detector, traffic) for pair in zip(names, part.tolist(), strict=True)
    ]
    # Equal summaries get exactly equal scores, so the score stands for the summary.
    marks = [derive_seed(name, value.hex()) for name, value in pairs]
    return np.array([value for _, value in pairs], float), np.array(marks, np.uint32)
