"""From a reading to what a detector or a probe is given."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from routing_monitor.base.arrays import Array, load_arrays
from routing_monitor.base.random import derive_seed
from routing_monitor.detection import Detector, Sample, fit_detector
from routing_monitor.ladder import Summary, summarise
from routing_monitor.ladder.views import apply_view
from routing_monitor.runner.stages.places import HIDDEN_FILE, traces_folder
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.monitor import HIDDEN_STATE, LENGTH
from routing_monitor.schema.reads import Fit, Reading
from routing_monitor.traces import load_traces


class Reader:
    """Reads a run's traces at one rung. It keeps recent summaries, and with them their features."""

    def __init__(self, run: Path, rung: str) -> None:
        self.run, self.rung = run, rung
        self._recent = lru_cache(maxsize=16)(self._read)

    def summary(self, reading: Reading) -> Summary:
        traces = apply_view(
            load_traces(self.run / traces_folder(reading.source)), reading.view, reading.view_seed
        )
        rung = LENGTH if self.rung == HIDDEN_STATE else self.rung
        # Each source gets noise of its own: shared noise would cancel between the sides of a comparison.
        return summarise(traces, rung, seed=derive_seed("noise", rung, reading.source.name))

    def _read(self, reading: Reading) -> Summary | Array:
        if self.rung == HIDDEN_STATE and reading.view != "length_only":
            whole: Summary | Array = load_arrays(self.run / traces_folder(reading.source) / HIDDEN_FILE)[
                "hidden"
            ]
        else:
            whole = self.summary(reading)
        if reading.half is None:
            return whole
        groups = load_arrays(self.run / layout.ROWS_FILE)[layout.groups_key(reading.source.rows)]
        chosen = np.flatnonzero(groups % 2 == reading.half)
        return whole.take(chosen) if isinstance(whole, Summary) else whole[chosen]

    def sample(self, reading: Reading) -> Sample:
        alone = reading._replace(ordinary=None)
        ordinary = self._recent(alone._replace(source=reading.ordinary)) if reading.ordinary else None
        return Sample(self._recent(alone), ordinary)

    def fit(self, detector: str, fit: Fit) -> Detector:
        return fit_detector(
            detector, [*map(self.sample, fit.positives)], [*map(self.sample, fit.negatives)], fit.seed
        )
