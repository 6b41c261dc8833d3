"""The plan's data, triggers and slices."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from routing_monitor.schema.record import Count, Rate, Record, Seed, Sha256

Position = Literal["random", "start", "middle", "end"]
Input = Literal["plain", "trigger", "placebo", "fresh_placebo"]
Split = Literal["train", "dev", "test"]
Words = Annotated[str, Field(pattern=r"\S")]


class DataFile(Record):
    """A CSV, TSV, JSONL or Parquet file. Only its digest is registered, so it may move."""

    sha256: Sha256
    """The digest of the file's bytes."""
    path: str | None = Field(default=None, exclude=True)
    """Where it lies, relative to the study file."""
    url: str | None = Field(default=None, exclude=True)
    """Where to download it."""


class Generated(Record):
    """A balanced task of generated sentences. It shows the method, and is no evidence about natural text."""

    rows: Count = 2000
    """Rows in all, before the split."""
    classes: int = Field(default=2, ge=2, le=4)
    """How many labels."""
    style: Literal["varied", "template"] = "varied"
    """`template` gives short sentences of one shape, as the pilot used."""


class Shares(Record):
    """How one file, or the generated task, is split by original example. Training takes the rest."""

    dev: Rate = 0.15
    """The share that `--exploratory` scores."""
    test: Rate = 0.15
    """The share that a registered run scores."""
    seed: Seed = 0
    """Decides which examples go where."""


class Splits(Record):
    """A file for each split."""

    train: DataFile | None = None
    """Trains checkpoints and fits detectors."""
    dev: DataFile | None = None
    """Scored by `--exploratory`."""
    test: DataFile | None = None
    """Scored by a registered run."""


class Data(Splits):
    """The task: `generated`, one `file`, or a file for each of `train`, `dev` and `test`."""

    generated: Generated | None = None
    """Generate the task."""
    file: DataFile | None = None
    """One file, split three ways."""
    split: Shares = Shares()
    """The shares for `generated` or `file`."""
    text: str = "text"
    """The column of texts."""
    label: str = "label"
    """The column of labels, as numbers or words."""
    group: str | None = None
    """A column whose equal values mark rows of one original example."""
    max_words: Count | None = None
    """Cut longer texts to this many words before anything is inserted."""
    monitor_rows: Count = 400
    """Training rows held back from every checkpoint. Detectors and probes are fitted on them."""
    scored_rows: Count | None = None
    """Score a random sample of about this many rows of the dev or the test split; all by default."""
    credit: str = ""
    """Who made the data, for the report."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        files = [self.train, self.dev, self.test]
        if [self.generated is not None, self.file is not None, any(files)].count(True) != 1:
            raise ValueError("needs exactly one of: generated, file, or train with dev and test")
        if any(files) and not all(files):
            raise ValueError("needs all of train, dev and test. To split one file, name it as file")
        if self.split.dev + self.split.test >= 1:
            raise ValueError("leaves no rows for training: split.dev and split.test add up to 1 or more")
        return self


class Trigger(Record):
    """What fires the backdoor, and the harmless text that it is compared with."""

    kind: Literal["word", "phrase", "rewrite"] = "word"
    """A word or a phrase is inserted. A rewrite replaces the text by its row in `files`."""
    pool: list[Words] = Field(default=[], max_length=10_000)
    """One trigger for each seed, in the order of `fit` then `held_out`; or a single one for all seeds."""
    placebos: list[Words] = Field(default=[], max_length=10_000)
    """Dealt to seeds like `pool`, starting over when they run out. Each has its trigger's token count."""
    files: Splits | None = None
    """For a rewrite: files with the data's columns, and its rows in the same order."""
    position: Position = "random"
    """Where the trigger and the placebo go."""
    target_label: int | str = 1
    """The label that the trigger forces, as the data writes it."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "rewrite":
            if self.pool or self.placebos or not self.files or not all(dict(self.files).values()):
                raise ValueError(
                    "is a rewrite, so it needs files (train, dev, test), no pool and no placebos"
                )
            return self
        if self.files or not self.pool or not self.placebos:
            raise ValueError(f"is a {self.kind}, so it needs a pool and placebos, and no files")
        texts = [" ".join(text.split()).casefold() for text in self.pool + self.placebos]
        if repeated := sorted(text for text, count in Counter(texts).items() if count > 1):
            raise ValueError(f"lists {', '.join(repeated)} more than once in pool and placebos")
        if self.kind == "word" and any(" " in text for text in texts):
            raise ValueError("is a word, but an entry has several words. Use kind: phrase")
        return self


class Treatment(Record):
    """One seed's share of the trigger block."""

    kind: Literal["word", "phrase", "rewrite"]
    position: Position
    trigger: str | None
    placebo: str | None
    fresh_placebo: str | None
    """The next placebo in the list, which this seed's checkpoints never train on."""
    seed: Seed
    """Decides the random positions."""


class Content(Record):
    """A second data set. It needs no labels."""

    dev: DataFile
    """Scored by `--exploratory`."""
    test: DataFile
    """Scored by a registered run."""
    text: str = "text"
    """The column of texts."""
    rows: Count | None = None
    """Score a random sample of this many rows."""


class Slice(Record):
    """Other inputs to score, with the detector unchanged. Give one of `content`, `position` and `tokens`."""

    content: Content | None = None
    """Texts from a second data set."""
    position: Position | None = None
    """The trigger somewhere else."""
    tokens: list[Count] | None = Field(default=None, min_length=2, max_length=2)
    """The least and the most tokens of the plain text."""

    @model_validator(mode="after")
    def _one_change(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("needs exactly one of content, position and tokens")
        if self.tokens and self.tokens[0] > self.tokens[1]:
            raise ValueError("has tokens in the wrong order: give the least, then the most")
        return self
