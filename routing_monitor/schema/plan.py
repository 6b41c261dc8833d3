"""The study file."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal

from pydantic import Field

from routing_monitor.base.digests import json_digest
from routing_monitor.schema.claims import Analysis, Claim, Comparison, Gates, Inference
from routing_monitor.schema.data import Data, DataFile, Input, Slice, Treatment, Trigger
from routing_monitor.schema.model import Model
from routing_monitor.schema.monitor import HIDDEN_STATE, Detector, LadderEntry, Probe
from routing_monitor.schema.record import Name, Record, Seed
from routing_monitor.schema.roles import Role, mismatch, role_of
from routing_monitor.schema.training import Checkpoint, Kind, Training


class Seeds(Record):
    """The units of replication."""

    fit: list[Seed] = Field(default=[], max_length=1000)
    """Seeds whose checkpoints only fit the `unseen_trigger` detectors."""
    held_out: list[Seed] = Field(min_length=1, max_length=1000)
    """Seeds that results are reported on."""

    @property
    def all(self) -> list[int]:
        return self.fit + self.held_out


class Plan(Record):
    """A study: what is trained, what is compared, and what may be claimed."""

    schema_version: Literal[1] = 1
    """The version of this format."""
    name: Name
    """Names the default run folder."""
    question: str = ""
    """What the study asks, for the top of the report."""
    exploration: str = ""
    """What was tried or seen before this plan was registered."""
    predecessor: str | None = None
    """The study that this one follows, as `study init --from` writes it."""
    model: Model
    data: Data
    trigger: Trigger
    seeds: Seeds
    training: Training = Training()
    checkpoints: dict[Name, Checkpoint] = Field(min_length=1)
    """The models under study, by name."""
    conditions: dict[Name, Comparison] = Field(min_length=1)
    """What a detector must tell apart."""
    controls: dict[Name, Comparison] = Field(default={})
    """Comparisons that expose other explanations. Their roles follow from recipes and inputs."""
    slices: dict[Name, Slice] = Field(default={})
    """Other inputs to score."""
    ladder: list[LadderEntry] = Field(min_length=1)
    """The summaries that the auditor may get."""
    detectors: list[Detector] = Field(default=["logistic"], min_length=1)
    """`mahalanobis` serves `one_class`, and the others the labelled protocols."""
    probes: dict[Name, Probe] = Field(default={})
    """Privacy attacks."""
    analyses: list[Analysis] = Field(default=[Analysis()])
    """The descriptive cells to compute."""
    gates: Gates = Gates()
    inference: Inference = Inference()
    claims: list[Claim] = Field(default=[])
    """The registered family."""

    # RFC 8785 sorts keys, so nothing below may depend on the order of a mapping in the study file.

    @cached_property
    def rungs(self) -> list[str]:
        return [n for entry in self.ladder for n in ([entry] if isinstance(entry, str) else entry.names())]

    @property
    def routing_rungs(self) -> list[str]:
        return [rung for rung in self.rungs if rung != HIDDEN_STATE]

    @cached_property
    def recipes(self) -> dict[str, Checkpoint]:
        """The checkpoints, with one entry for each value of a camouflage sweep."""
        return {
            f"{name}{suffix}": checkpoint.model_copy(update={"camouflage": weight})
            for name, checkpoint in sorted(self.checkpoints.items())
            for suffix, weight in _sweep(checkpoint.camouflage)
        }

    @cached_property
    def stored_as(self) -> dict[str, str]:
        """Equal recipes, such as a sweep's zero and the plain backdoor, run once under the first name."""
        trained = {name: recipe.essence for name, recipe in self.recipes.items() if not recipe.load}
        firsts = {name: next(n for n in trained if trained[n] == recipe) for name, recipe in trained.items()}
        return {name: firsts.get(name, name) for name in self.recipes}

    @cached_property
    def attacks(self) -> dict[str, Probe]:
        """The probes, with one entry for each training size."""
        return {
            f"{name}{suffix}": probe.model_copy(update={"train_rows": rows})
            for name, probe in sorted(self.probes.items())
            for suffix, rows in _sweep(probe.train_rows)
        }

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """Conditions, then controls, with one entry for each value of a sweep that they read."""
        declared = sorted(self.conditions.items()) + sorted(self.controls.items())
        return {name + suffix: each for name, given in declared for suffix, each in self._swept(given)}

    @cached_property
    def shown(self) -> dict[str, Comparison]:
        """The comparisons, plus the template and identity controls if the plan declares none."""
        parent = self.of_kind("untouched")[:1]
        child = (self.of_kind("benign") + self.of_kind("twin"))[:1]
        neutral = self.neutral_input
        added = [("template", f"{name}/trigger", f"{name}/{neutral}") for name in parent]
        added += [("identity", f"{a}/{neutral}", f"{b}/{neutral}") for a in child for b in parent]
        roles = {role_of(c, self.recipes) for n, c in self.comparisons.items() if not self.is_condition(n)}
        return self.comparisons | {
            f"added.{role}": Comparison(positive=positive, negative=negative)
            for role, positive, negative in added
            if role not in roles
        }

    def _swept(self, comparison: Comparison) -> Iterator[tuple[str, Comparison]]:
        sweeps = (n for n in comparison.checkpoints if n in self.checkpoints and n not in self.recipes)
        swept = next(sweeps, None)
        for suffix, _ in _sweep(self.checkpoints[swept].camouflage if swept else None):
            positive, negative = (
                f"{name}{suffix if name == swept else ''}/{given}" for name, given in comparison.sides
            )
            yield suffix, Comparison(positive=positive, negative=negative, view=comparison.view)

    def is_condition(self, name: str) -> bool:
        return name.partition("@")[0] in self.conditions

    def role(self, name: str) -> Role:
        return "condition" if self.is_condition(name) else role_of(self.shown[name], self.recipes)

    def controls_for(self, condition: str, role: Role) -> list[str]:
        """The declared controls that play the role for the condition."""
        return [
            name
            for name, control in self.comparisons.items()
            if self.role(name) == role and not mismatch(control, self.comparisons[condition], self.recipes)
        ]

    @property
    def neutral_input(self) -> Input:
        """What the trigger is usually compared with. A rewrite has no placebo."""
        return "plain" if self.trigger.kind == "rewrite" else "placebo"

    def seeds_with(self, checkpoints: Iterable[str], among: Iterable[int]) -> list[int]:
        """Those of the seeds for which all of the checkpoints exist."""
        limits = [seeds for name in checkpoints if (seeds := self.recipes[name].seeds)]
        return [seed for seed in among if all(seed in seeds for seeds in limits)]

    def of_kind(self, kind: Kind) -> list[str]:
        return [name for name, recipe in self.recipes.items() if recipe.kind == kind]

    @property
    def reference(self) -> str | None:
        """The checkpoint that a backdoor's behaviour is measured against."""
        return next(iter(self.of_kind("benign") + self.of_kind("untouched")), None)

    @property
    def test_data(self) -> str:
        """Identifies where the test rows come from. Splitting them another way does not change it."""
        if task := self.data.generated:
            return json_digest([task.style, task.classes])
        return self.data_files["data.file" if self.data.file else "data.test"].sha256

    @property
    def data_files(self) -> dict[str, DataFile]:
        """Every data file, by its key in the study file. The keys of test files end in `.test`."""
        blocks = {"data": self.data, "trigger.files": self.trigger.files}
        contents = {f"slices.{name}.content": part.content for name, part in sorted(self.slices.items())}
        return {
            f"{key}.{field}": value
            for key, block in {**blocks, **contents}.items()
            for field, value in block or ()
            if isinstance(value, DataFile)
        }

    def same_as(self, other: "Plan") -> bool:
        """Whether the two would be registered alike, wherever their files lie."""
        return self.plain() == other.plain()

    def is_shared(self, checkpoint: str) -> bool:
        """Whether all seeds use the same weights for it."""
        recipe = self.recipes[checkpoint]
        if recipe.load:
            return len(recipe.load) == 1
        return recipe.parent is None and self.training.parent_seed != "each"

    def treatment(self, seed: int) -> Treatment:
        place, trigger = self.seeds.all.index(seed), self.trigger

        def dealt(texts: list[str], offset: int = 0) -> str | None:
            return texts[(place + offset) % len(texts)] if len(texts) > offset else None

        return Treatment(
            kind=trigger.kind,
            position=trigger.position,
            trigger=dealt(trigger.pool),
            placebo=dealt(trigger.placebos),
            fresh_placebo=dealt(trigger.placebos, 1),
            seed=seed,
        )


def _sweep(values: float | list[float] | list[int] | None) -> list[tuple[str, float | None]]:
    """Pair each value with the suffix that it adds to a name."""
    if isinstance(values, list):
        return [(f"@{value:g}", value) for value in values]
    return [("", values)]
