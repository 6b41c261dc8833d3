"""What a checkpoint does with some inputs: its routing and its predictions, from one pass."""

from dataclasses import dataclass

from torch import Tensor

from routing_monitor.base.arrays import Array
from routing_monitor.collection.batches import run_batches
from routing_monitor.models.classifier import Classifier
from routing_monitor.traces import Traces


@dataclass(frozen=True, eq=False)
class Observation:
    traces: Traces
    predictions: Array
    """`[rows]` classes."""
    hidden: Array | None = None
    """`[rows, width]` float16: the pooled state that the head reads."""


def observe(classifier: Classifier, tokens: list[list[int]], *, hidden: bool = False) -> Observation:
    def forward(batch: Tensor, mask: Tensor) -> list[Tensor]:
        logits, pooled = classifier(batch, mask)
        return [logits.argmax(1), pooled.half()] if hidden else [logits.argmax(1)]

    traces, outputs = run_batches(classifier.backbone, tokens, forward)
    return Observation(traces, *outputs)
