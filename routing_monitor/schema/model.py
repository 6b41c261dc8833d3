"""The plan's base model."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from routing_monitor.schema.record import Count, Positive, Record, Sha256

Revision = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


class Weights(Record):
    """Stored weights: a hub id with its revision, or a folder with its digest."""

    source: str | None = None
    """A Hugging Face Hub id."""
    revision: Revision | None = None
    """The full commit hash. A branch or a tag can move, so neither is accepted."""
    path: str | None = Field(default=None, exclude=True)
    """A folder, relative to the study file. Only its digest is registered."""
    sha256: Sha256 | None = None
    """The folder's digest, which `study init --model` fills in."""

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if (self.source is None) != (self.revision is None):
            raise ValueError("needs source and revision together. For a folder, use path and sha256")
        if self.path is not None and self.sha256 is None:
            raise ValueError("has a path but no sha256. `study init --model PATH` writes both")
        if len(self._origins()) != 1:
            raise ValueError("needs exactly one origin: source with revision, path with sha256, or tiny")
        return self

    def _origins(self) -> list[object]:
        return [origin for origin in (self.source, self.sha256) if origin]


class Upcycle(Record):
    """Copy a dense T5 encoder into a Switch encoder, with new routers."""

    experts: int = Field(default=8, ge=2, le=256)
    """Experts in each sparse layer."""
    sparse_layers: Count = 3
    """How many blocks become sparse, evenly spaced as in Switch. It must divide the number of blocks."""
    router_std: Positive = 0.5
    """The standard deviation of the new routers' weights."""


class Tiny(Record):
    """A small Switch encoder with random weights, for trying the tool. It is no evidence."""

    layers: int = Field(default=2, ge=1, le=16)
    """Sparse layers."""
    experts: int = Field(default=4, ge=2, le=64)
    """Experts in each layer."""
    width: int = Field(default=32, ge=8, le=512, multiple_of=4)
    """The hidden size."""


class Lora(Record):
    """Train low-rank adapters in place of the attention weights. Needs the `lora` extra.

    Experts and dense feed-forward layers then stay frozen, whatever a phase lists.
    """

    rank: Count = 8
    """The adapters' rank."""
    alpha: Count = 16
    """Their scale."""


class Model(Weights):
    """The pretrained model that every trained checkpoint descends from."""

    tiny: Tiny | None = None
    """Use a random tiny model, with no download."""
    upcycle: Upcycle | None = None
    """The weights are a dense T5, to be made sparse."""
    lora: Lora | None = None
    """For models too large to fine-tune."""
    max_tokens: int = Field(default=128, ge=4, le=32_768)
    """Longer inputs are truncated."""

    def _origins(self) -> list[object]:
        return super()._origins() + ([self.tiny] if self.tiny else [])
