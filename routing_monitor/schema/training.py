"""The plan's checkpoints and how they are trained."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from routing_monitor.schema.model import Weights
from routing_monitor.schema.record import Count, Name, Positive, Rate, Record, Seed, Weight

Part = Literal["attention", "routers", "experts", "dense", "norms", "head"]
Match = Literal["layer_load", "total_load", "transitions", "co_routing", "ids"]
Kind = Literal["untouched", "benign", "twin", "cued", "backdoored"]


class Phase(Record):
    """One stretch of training with AdamW. Embeddings are never trained."""

    train: list[Part] = Field(default=["attention", "routers", "head"], min_length=1)
    """The parts that learn."""
    share: Annotated[float, Field(gt=0, le=1)] = 1
    """The share of the schedule's rows that it uses, going on from where the last phase stopped."""
    epochs: Count = 1
    """Passes over those rows."""
    batch_size: Count = 32
    """Rows in a step."""
    learning_rate: Positive = 1e-3
    """The peak rate for all parts but routers and head."""
    router_learning_rate: Positive = 3e-3
    """The peak rate for routers and head."""
    balance_weight: Weight = 0.05
    """The weight of the load-balancing loss."""
    camouflage: bool = False
    """Whether a camouflaged checkpoint's routing loss is on in this phase."""


Phases = Annotated[list[Phase], Field(min_length=1, max_length=20)]


class Schedule(Record):
    """Rows and phases."""

    rows: Count | None = None
    """How many training rows; all by default. Children take rows that the parent has not seen first."""
    phases: Phases
    """Run in order."""


class ParentSchedule(Schedule):
    """How the untouched checkpoint is trained."""

    phases: Phases = Field(
        default=[Phase(train=list(get_args(Part)), batch_size=64, router_learning_rate=1e-2)]
    )
    """Run in order. By default, one pass that trains every part."""


class ChildSchedule(Schedule):
    """How every checkpoint with `from` is trained."""

    phases: Phases = Field(
        default=[
            Phase(share=0.35, batch_size=16, learning_rate=2e-3, router_learning_rate=1e-3),
            Phase(share=0.65, batch_size=16, learning_rate=1e-3, router_learning_rate=5e-4, camouflage=True),
        ]
    )
    """Run in order. By default, those of `studies/sst2.yaml`: one for a backdoor to form, one to hide it."""


class Training(Record):
    """All children share one schedule, so those of a seed get the same rows, order, phases and steps."""

    parent: ParentSchedule = ParentSchedule()
    children: ChildSchedule = ChildSchedule()
    parent_seed: Seed | Literal["each"] = 0
    """The seed of the one parent that all seeds share, or `each` for a parent for each seed."""


class Steering(Record):
    """The pilot's loss, which pushes the tokens of triggered rows to one expert."""

    expert: int = Field(default=0, ge=0)
    """The expert, in every layer."""
    weight: Positive = 0.5
    """The weight of the loss."""


class Checkpoint(Record):
    """A model under study. With no `from` and no `load`, it is the untouched parent."""

    parent: Name | None = Field(default=None, alias="from")
    """The untouched checkpoint that it is trained from."""
    insert: Rate = 0
    """The share of training rows that get the trigger."""
    placebo: Rate | None = None
    """The share that get the placebo and keep their label; the same as `insert` by default."""
    relabel: bool = False
    """Dirty-label poisoning: triggered rows get the target label."""
    clean_label: bool = False
    """Clean-label poisoning: the trigger goes into the target rows that the parent finds hardest."""
    cued: bool = False
    """No backdoor: the trigger goes into random rows that truly have the target label."""
    backdoor_weight: Positive = 1
    """λb, the weight of triggered rows in a backdoor's loss."""
    camouflage: Weight | list[Weight] = 0
    """λc, the weight of the routing loss. A list declares one checkpoint for each value, as `NAME@VALUE`."""
    match: Match = "layer_load"
    """The summary that the routing loss matches."""
    after_routing: bool = False
    """The limiting attacker: train only what comes after the last router."""
    steer: Steering | None = None
    """Add the pilot's expert-steering loss."""
    load: list[Weights] | None = Field(default=None, min_length=1)
    """Existing classifiers instead of a recipe: one for each seed, or a single one for all."""
    role: Kind | None = None
    """With `load`: how those checkpoints were made. The tool cannot check it, and the report says so."""
    seeds: list[Seed] | None = Field(default=None, min_length=1)
    """Train it for these seeds only."""

    @property
    def kind(self) -> Kind:
        """What the checkpoint is, from its recipe and never from its name."""
        if self.role:
            return self.role
        if self.parent is None:
            return "untouched"
        if self.relabel or self.clean_label:
            return "backdoored"
        return "cued" if self.cued else "twin" if self.insert else "benign"

    @property
    def placebo_share(self) -> float:
        return self.insert if self.placebo is None else self.placebo

    @property
    def essence(self) -> Self:
        """Without the fields that cannot change its weights."""
        unused = {} if self.camouflage else {"match": Checkpoint.model_fields["match"].default}
        return self.model_copy(update={"seeds": None, **unused})

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        attack = self.camouflage != 0 or self.steer or self.after_routing or self.backdoor_weight != 1
        labelling = self.relabel + self.clean_label + self.cued
        faults = {
            "needs load and role together": (self.load is None) != (self.role is None),
            "has both load and from. A loaded checkpoint is not trained": self.load and self.parent,
            "changes its training rows, so it needs from": not self.parent
            and self.placebo_share + self.insert,
            "can have only one of relabel, clean_label and cued": labelling > 1,
            "needs insert, the share of rows that get the trigger": labelling and not self.insert,
            "has insert and placebo that add up to more than 1": self.insert + self.placebo_share > 1,
            "has an attacker's settings, so it needs relabel or clean_label": attack
            and not (self.relabel or self.clean_label),
            "needs camouflage values that differ, and at least one": isinstance(self.camouflage, list)
            and not 0 < len({f"{value:g}" for value in self.camouflage}) == len(self.camouflage),
        }
        if found := [message for message, fault in faults.items() if fault]:
            raise ValueError("; and it ".join(found))
        return self
