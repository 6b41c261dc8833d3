"""A detector as one file of plain arrays, with its card as JSON among them. Loading runs no code."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from routing_monitor.base.arrays import Array, load_arrays, save_arrays
from routing_monitor.base.errors import InputError
from routing_monitor.detection.detector import Detector, Sample, Scaler
from routing_monitor.detection.detectors.logistic import Logistic
from routing_monitor.detection.detectors.mahalanobis import Mahalanobis
from routing_monitor.detection.features import FEATURES_VERSION
from routing_monitor.ladder import summarise
from routing_monitor.schema.detector import Card
from routing_monitor.traces import Traces

DEPLOYABLE: dict[str, type[Logistic] | type[Mahalanobis]] = {"logistic": Logistic, "mahalanobis": Mahalanobis}


class Calibration(NamedTuple):
    held_out: Array
    """A detector's scores on ordinary traffic that it was not fitted on."""
    fitted: Array
    """Fingerprints of the requests that it was fitted on."""


class Deployed(NamedTuple):
    detector: Logistic | Mahalanobis
    card: Card
    calibration: Calibration | None


def save_detector(path: Path, detector: Detector, card: Card, calibration: Calibration | None = None) -> None:
    """Write a logistic or Mahalanobis detector, by convention to `NAME.npz`."""
    if not isinstance(detector, Logistic | Mahalanobis):
        raise InputError(f"Only these detectors can be saved: {', '.join(DEPLOYABLE)}.")
    about = {"detector": type(detector).__name__.lower(), "version": FEATURES_VERSION, "card": card.plain()}
    arrays = vars(detector.scaler) | {
        name: value for name, value in vars(detector).items() if name != "scaler"
    }
    arrays["json"] = np.frombuffer(json.dumps(about, indent=2).encode("utf-8"), np.uint8)
    save_arrays(path, arrays if calibration is None else arrays | calibration._asdict())


def load_detector(path: Path) -> Deployed:
    if not path.is_file():
        raise InputError(
            f"{path} is not a file. Name a detector from `study fit` or from a run's detectors/."
        )
    arrays: dict[str, Any] = load_arrays(path)
    try:
        about = json.loads(arrays.pop("json").tobytes())
        if about["version"] != FEATURES_VERSION:
            raise InputError(f"{path} was fitted by a version with other features. Fit it again.")
        calibration = Calibration(*map(arrays.pop, Calibration._fields)) if "held_out" in arrays else None
        scaler = Scaler(**{field.name: arrays.pop(field.name) for field in fields(Scaler)})
        detector = DEPLOYABLE[about["detector"]](scaler, **arrays)
        card = Card.model_validate(about["card"])
        _try_out(detector, card, calibration.held_out if calibration else None)
        return Deployed(detector, card, calibration)
    except (KeyError, IndexError, TypeError, ValueError, FloatingPointError) as error:
        raise InputError(f"{path} is not a detector, or is damaged. Copy it or fit it again.") from error


def _try_out(detector: Detector, card: Card, calibration: Array | None) -> None:
    """Scoring one request shows that the arrays fit each other and the card."""
    size = 1, card.layers, card.k
    traces = Traces(np.zeros(size, int), np.arange(2), card.experts, np.array([""]), np.ones(size))
    with np.errstate(divide="raise", invalid="raise"):
        scores = detector.score(Sample(summarise(traces, card.rung, seed=0)))
    if (
        scores.shape != (1,)
        or not np.isfinite(np.concatenate([scores, scores if calibration is None else calibration])).all()
    ):
        raise ValueError("its scores are not finite numbers")
