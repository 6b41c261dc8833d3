"""The card that a deployed detector carries."""

from typing import Literal, Self

from pydantic import Field, model_validator

from routing_monitor.schema.record import Name, Record, Sha256, SweptName

Verdict = Literal["supported", "refuted", "inconclusive", "blocked"]


class Card(Record):
    """What a detector reads, and what stands behind it."""

    rung: SweptName
    base_model: str
    """The model that the monitored checkpoints descend from: a hub id, or a folder's digest."""
    layers: int = Field(ge=1, le=4096)
    """MoE layers."""
    experts: int = Field(ge=1, le=65_536)
    """Experts in each layer."""
    k: int = Field(ge=1, le=4096)
    """Experts for each token."""
    span: Literal["prompt", "all"] = "prompt"
    """The tokens that it was fitted on: the prompt's, or the output's too."""
    registration: Sha256 | None = None
    """The digest of the study that it comes from."""
    claim: Name | None = None
    """Null for a detector that is backed by no claim."""
    verdict: Verdict | None = None
    """The claim's outcome, or `blocked`."""
    standard: bool = True
    """False when one of the study's gates was looser than its default."""

    @model_validator(mode="after")
    def _backed(self) -> Self:
        if (self.claim is None) != (self.verdict is None) or (self.claim and not self.registration):
            raise ValueError("needs claim, verdict and registration together")
        return self

    @property
    def backing(self) -> str:
        """A clause for wherever the detector's scores are shown."""
        if self.claim is None:
            return "backed by no claim"
        gates = "" if self.standard else " under non-standard gates"
        return f"claim {self.claim} was {self.verdict}{gates}, registration {self.registration}"
