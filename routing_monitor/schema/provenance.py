"""The stored records of provenance: the registration, the ledger and the manifest."""

from typing import Any, Literal

from pydantic import Field

from routing_monitor.base.digests import json_digest
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.record import Record, Sha256


class LedgerEntry(Record):
    """A run reached the test split or, with `verdicts`, finished."""

    date: str
    registration: Sha256
    test_data: Sha256
    """Identifies the rows that were scored."""
    seeds: list[int]
    source: Sha256
    """The digest of the code that ran."""
    plan: Plan
    verdicts: dict[str, str] | None = None
    """Each claim's outcome, or `blocked`."""

    def overlaps(self, plan: Plan) -> bool:
        """Whether this run has shown results that the plan would see again."""
        return self.test_data == plan.test_data and not set(self.seeds).isdisjoint(plan.seeds.all)


class Version(Record):
    """The plan as it was frozen, or as an amendment left it. Its digest is that of its RFC 8785 form."""

    plan: Plan
    how: Literal["automatic", "separate", "amendment", "exploratory"]
    """`automatic` means by `study run`. An exploratory plan is not registered at all."""
    parent: Sha256 | None = None
    """The digest of the version that it amends."""
    reason: str | None = None
    difference: list[str] = Field(default=[])
    """From the parent's plan, computed."""
    results_existed: bool = False
    """Whether the ledger held a run of an earlier version."""
    ledger: list[LedgerEntry] = Field(default=[])
    """Earlier runs on the same test data, or of an earlier version."""

    @property
    def digest(self) -> str:
        return json_digest(self.stored())


class Registration(Record):
    """A frozen plan and its amendments. Its digest is that of the last version."""

    schema_version: Literal[1] = 1
    versions: list[Version] = Field(min_length=1)
    timestamps: dict[Sha256, str] = Field(default={})
    """RFC 3161 responses in base64, by the digest of the version that each covers."""

    @property
    def plan(self) -> Plan:
        return self.versions[-1].plan

    @property
    def digest(self) -> str:
        return self.versions[-1].digest

    @property
    def digests(self) -> list[str]:
        """Of every version, oldest first."""
        return [version.digest for version in self.versions]

    @property
    def split(self) -> Literal["dev", "test"]:
        return "dev" if self.exploratory else "test"

    @property
    def exploratory(self) -> bool:
        return self.versions[-1].how == "exploratory"


class Code(Record):
    """The code that ran."""

    version: str
    source: Sha256
    """The digest of the package's files, whatever their line ends."""
    revision: str | None
    """The git commit, when the package runs from a checkout."""
    dirty: bool | None
    """Whether the package differed from that commit."""


class Provenance(Record):
    """What a run was made from."""

    study: str
    registration: Sha256
    code: Code
    python: str
    system: str
    packages: dict[str, str]
    device: str
    precision: str
    model: dict[str, Any]
    data: dict[str, Sha256]
    seeds: dict[str, list[int]]
    training: dict[str, Any]
    trigger: Sha256
    """The digest of the trigger's specification."""
    checkpoints: dict[str, Sha256]
    versions: dict[str, int]
    """Of the study file, the traces and the wire encoding."""
    earlier: list[LedgerEntry]
    """Finished runs of this study under other code or an earlier version of the plan."""


class StageRecord(Record):
    """A completed stage."""

    key: Sha256
    parts: dict[str, str]
    """The digests that make up the key, by name, so that a rerun can say what changed."""
    outputs: dict[str, Sha256]
    seconds: float


class Attempt(Record):
    """One `study run` that had work to do."""

    started: str
    status: Literal["finished", "failed", "interrupted"]
    stages: int
    """How many it completed."""
    error: str | None = None
    """The kind of error. Its message may hold a path, so it is not kept."""


class RunRecord(Record):
    """The manifest's predicate."""

    schema_version: Literal[1] = 1
    provenance: Provenance
    renderer: str
    """Identifies the code that wrote the report."""
    attempts: list[Attempt]
    stages: dict[str, StageRecord]


class Digest(Record):
    sha256: Sha256


class Subject(Record):
    """A file of the run."""

    name: str
    """Its path in the run folder, with forward slashes."""
    digest: Digest


class Manifest(Record):
    """`manifest.json`, an in-toto Statement v1."""

    type: Literal["https://in-toto.io/Statement/v1"] = Field(
        default="https://in-toto.io/Statement/v1", alias="_type"
    )
    predicate_type: Literal["urn:routing-monitor:run:v1"] = Field(
        default="urn:routing-monitor:run:v1", alias="predicateType"
    )
    predicate: RunRecord
    subject: list[Subject] = Field(min_length=1)

    @property
    def files(self) -> dict[str, str]:
        return {each.name: each.digest.sha256 for each in self.subject}
