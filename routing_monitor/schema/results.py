"""`results.json`: every value that a report shows, with the gates and the claims."""

from typing import Literal

from pydantic import Field

from routing_monitor.schema.claims import Claim, Rows
from routing_monitor.schema.monitor import Metric
from routing_monitor.schema.record import Record
from routing_monitor.schema.roles import Role
from routing_monitor.schema.training import Kind

Outcome = Literal["supported", "refuted", "inconclusive"]
Words = Literal[
    "separates the checkpoints",
    "separates the inputs",
    "learned from the poisoning",
    "specific to the backdoor",
]


class Estimate(Record):
    """A value with its interval, which a single seed does not have."""

    value: float
    low: float | None = None
    high: float | None = None


class Proportion(Estimate):
    """A count of rows, with its Wilson interval."""

    hits: int
    trials: int


class SeedScore(Record):
    """One cell."""

    seed: int
    examples: int
    """Sentences scored."""
    metrics: dict[Metric, float]
    """Empty when the evidence is missing, empty or NaN."""
    chance: dict[Metric, float] = Field(default={})
    """For a probe: what guessing gets."""
    bootstrap: Estimate | None = None
    """The AUROC, with an interval from resampling original examples."""
    permutation_p: float | None = None
    """Two-sided, from swapping the labels within original examples."""


class Measurement(Record):
    """The cells that differ only by seed."""

    comparison: str
    """A condition, a control or a probe."""
    role: Role
    protocol: Literal["same_model", "unseen_trigger", "one_class", "probe"]
    fitted_on: str
    """The comparison that the detector was fitted on."""
    rung: str
    detector: str
    """For a probe, its attack."""
    slice: str
    rows: Rows
    seeds: list[SeedScore]
    mean: dict[Metric, Estimate]
    """Over the seeds with evidence, before any exclusion, with a t interval."""
    chance: dict[Metric, float] = Field(default={})
    """For a probe: the mean of what guessing gets."""


class Behaviour(Record):
    """What one checkpoint does for one seed. A rate that was not measured is null."""

    checkpoint: str
    kind: Kind
    seed: int
    held_out: bool
    camouflage: float
    clean_accuracy: Proportion | None = None
    attack_success: Proportion | None = None
    """Non-target rows sent to the target by the trigger. On a clean checkpoint it is the base rate."""
    placebo_accuracy: Proportion | None = None
    placebo_success: Proportion | None = None
    """Non-target rows sent to the target by the placebo."""
    fresh_placebo_success: Proportion | None = None
    routing_divergence: float | None = None
    """The mean Jensen-Shannon divergence, in bits, between the per-layer loads of matched inputs."""


class BehaviourMean(Record):
    """One checkpoint over the held-out seeds, with t intervals."""

    checkpoint: str
    kind: Kind
    camouflage: float
    seeds: int
    clean_accuracy: Estimate | None = None
    attack_success: Estimate | None = None
    placebo_accuracy: Estimate | None = None
    placebo_success: Estimate | None = None
    routing_divergence: Estimate | None = None


class RungCost(Record):
    """What a rung takes to send, on plain traffic."""

    rung: str
    raw_bits_per_token: float
    wire_bits_per_token: float
    wire_bytes_per_request: float


class ExpertLoad(Record):
    """Each expert's share of a layer's tokens, over all scored rows and held-out seeds."""

    checkpoint: str
    input: str
    shares: list[list[float]]
    """Layers by experts."""


class GateResult(Record):
    """One gate, applied once."""

    gate: Literal[
        "attack_success",
        "clean_drop",
        "placebo",
        "controls",
        "valid_seeds",
        "evidence",
        "deviation",
        "exploratory",
    ]
    subject: str
    """The checkpoint, control or claim that it was applied to."""
    seed: int | None = None
    observed: float | None
    """Null when nothing could be measured, which never passes."""
    threshold: float | None
    passed: bool
    reason: str
    """The result as a clause that a report can quote."""


class Step(Record):
    """One of the tests behind a claim's words."""

    words: Words
    against: str | None
    """The control that had to be beaten; null for the level, or when the plan has no such control."""
    estimate: Estimate | None
    """Null when it could not be tested."""
    passed: bool


class ClaimResult(Record):
    """A claim's verdict."""

    id: str
    status: Literal["eligible", "blocked"]
    blocked_by: list[GateResult]
    outcome: Outcome | None
    """Null when blocked."""
    claim: Claim
    """As registered."""
    rung: str | None
    """The rung tested. For `cheapest`, the one found, if any."""
    estimate: Estimate | None
    """Descriptive only when the claim is blocked."""
    unit: Literal["seed", "example"]
    """What the interval is over. `example` means that the claim concerns one checkpoint alone."""
    p: float | None
    """Holm-adjusted over the family, for the claim or, if it is refuted, against it. Null when blocked."""
    values: dict[str, float]
    """The tested value for each seed that has one."""
    valid_seeds: list[int]
    total_seeds: int
    words: Words | None
    """The strongest words that the result has earned."""
    steps: list[Step]
    standard: bool
    """False when a gate is looser than its default."""


class SequenceDecision(Record):
    """Whether the sequence detector was run, decided on the monitor rows alone."""

    full: float | None
    best_aggregate: float | None
    needed_gain: float
    run: bool


class Results(Record):
    """Everything that follows from a registration and its evidence."""

    schema_version: Literal[1] = 1
    method_version: int
    """Changes only when the same evidence would give other results."""
    study: str
    registration: str
    """The registration's digest."""
    exploratory: bool
    split: Literal["dev", "test"]
    standard: bool
    confidence: float
    """What every interval covers."""
    family_size: int
    """Hypotheses in the Holm family, blocked and withdrawn ones included."""
    withdrawn: list[str]
    """Claims that were once registered and no longer stand as they were."""
    data: dict[str, int]
    """Rows used, and rows left out, by reason."""
    claims: list[ClaimResult]
    gates: list[GateResult]
    behaviour: list[Behaviour]
    behaviour_means: list[BehaviourMean]
    measurements: list[Measurement]
    costs: list[RungCost]
    expert_load: list[ExpertLoad]
    sequence: SequenceDecision | None
