"""The plan's rungs, detectors and probes."""

from typing import Annotated, Literal

from pydantic import Field

from routing_monitor.schema.record import Count, Name, Positive, Record, Seed, SweptName

Detector = Literal["logistic", "forest", "mlp", "sequence", "mahalanobis"]
ONE_CLASS_DETECTORS: tuple[Detector, ...] = ("mahalanobis",)

Metric = Literal[
    "auroc", "average_precision", "tpr_at_1", "tpr_at_5", "accuracy", "recall_at_1", "recall_at_10"
]
Attack = Literal["trigger", "label", "retrieval", "tokens"]
PROBE_METRICS: dict[Attack, tuple[Metric, ...]] = {
    "trigger": ("auroc", "average_precision", "tpr_at_1", "tpr_at_5"),
    "label": ("accuracy",),
    "retrieval": ("recall_at_1", "recall_at_10"),
    "tokens": ("accuracy",),
}

HIDDEN_STATE = "hidden_state"
"""Not routing: the pooled hidden state, as a reference for what routing alone costs the auditor."""
LENGTH = "length"
"""Not routing: the token count alone, which every probe is shown beside."""
PER_TOKEN_RUNGS = ("full", "ids")


class Blocks(Record):
    """Expert counts over runs of tokens."""

    blocks: list[Annotated[int, Field(ge=2, le=4096)]] = Field(min_length=1)
    """Tokens in a block. Each size is a rung, named like `blocks_4`."""

    def names(self) -> list[str]:
        return [f"blocks_{size}" for size in self.blocks]


class SketchShape(Record):
    """The size of a count-min sketch."""

    width: int = Field(default=4, ge=2, le=4096)
    """Counters in a row."""
    depth: int = Field(default=2, ge=1, le=16)
    """Rows, each with its own hash."""


class Sketch(Record):
    """A count-min sketch of each layer's load."""

    sketch: SketchShape
    """The rung is named like `sketch_4x2`."""

    def names(self) -> list[str]:
        return [f"sketch_{self.sketch.width}x{self.sketch.depth}"]


class Noise(Record):
    """Differentially private noise on a count rung."""

    rung: Name = "layer_load"
    """The count rung, by its name."""
    epsilon: list[Positive] = Field(min_length=1)
    """The privacy budgets. Each is a rung, named like `layer_load@2`."""


class Noisy(Record):
    """The privacy dial."""

    noisy: Noise
    """The rung and its budgets."""

    def names(self) -> list[str]:
        return [f"{self.noisy.rung}@{epsilon:g}" for epsilon in self.noisy.epsilon]


PlainRung = Literal["full", "ids", "layer_load", "transitions", "co_routing", "total_load", "hidden_state"]
LadderEntry = PlainRung | Blocks | Sketch | Noisy


class Probe(Record):
    """A privacy attack, trained on the monitor rows and scored on others. It gets what the auditor gets."""

    attack: Attack
    """Recover whether the trigger is there, the label or topic, which candidate was sent, or the tokens."""
    checkpoint: SweptName
    """The model whose routing is attacked."""
    rungs: list[SweptName] | None = Field(default=None, min_length=1)
    """Every routing rung by default. The length-only attacker is always added."""
    seeds: list[Seed] | None = Field(default=None, min_length=1)
    """Every held-out seed by default."""
    decoder: Literal["lookup", "mlp", "sequence"] = "lookup"
    """For `tokens`: how they are reconstructed."""
    pool: int = Field(default=100, ge=2)
    """For `retrieval`: how many candidates, the true one among them."""
    train_rows: Count | list[Count] | None = None
    """Train on this many monitor rows; all by default. A list declares a probe for each, as `NAME@ROWS`."""
