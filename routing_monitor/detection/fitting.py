"""Fit a detector by its name."""

import importlib
import pkgutil
from collections.abc import Sequence

import numpy as np

from routing_monitor.base.errors import InputError
from routing_monitor.detection import detectors
from routing_monitor.detection.detector import Detector, Sample
from routing_monitor.ladder import Summary
from routing_monitor.schema.monitor import ONE_CLASS_DETECTORS

_NAMES = sorted(module.name for module in pkgutil.iter_modules(detectors.__path__))


def _kind(summary: object) -> str:
    if isinstance(summary, Summary):
        return f"{summary.rung} at {summary.shape}"
    if not isinstance(summary, np.ndarray) or summary.ndim != 2 or not np.isfinite(summary).all():
        raise InputError("Hidden states must be finite numbers, shaped [requests, width].")
    return f"hidden states of width {summary.shape[1]}"


def fit_detector(name: str, positives: Sequence[Sample], negatives: Sequence[Sample], seed: int) -> Detector:
    """Several samples come from sibling checkpoints. A one-class detector takes no positives."""
    if name not in _NAMES:
        raise InputError(f"There is no detector named {name!r}. Choose one of {', '.join(_NAMES)}.")
    high, low = (sum(len(sample.summary) for sample in side) for side in (positives, negatives))
    if not low or (high == 0) != (name in ONE_CLASS_DETECTORS):
        needs = "negative requests only" if name in ONE_CLASS_DETECTORS else "requests on both sides"
        raise InputError(f"The {name} detector needs {needs}, but got {high} positive and {low} negative.")
    given = [each for sample in (*positives, *negatives) for each in (sample.summary, sample.ordinary)]
    if len(kinds := {_kind(each) for each in given if each is not None}) > 1:
        raise InputError(f"A detector reads one kind of summary, but got {'; '.join(sorted(kinds))}.")
    return importlib.import_module(f"{detectors.__name__}.{name}").fit(positives, negatives, seed)
