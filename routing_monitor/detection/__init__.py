"""Detectors, and the protocols that say what they are fitted on."""

from routing_monitor.detection.detector import Detector, Sample
from routing_monitor.detection.fitting import fit_detector

__all__ = ["Detector", "Sample", "fit_detector"]
