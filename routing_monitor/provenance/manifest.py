"""What a run was made from. None of it is a path, a user's name, a secret or a prompt."""

import platform
from collections.abc import Mapping
from typing import Any

from routing_monitor.base.digests import json_digest
from routing_monitor.ladder import WIRE_VERSION
from routing_monitor.provenance.code import library_version, running_code
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import (
    Digest,
    LedgerEntry,
    Manifest,
    Provenance,
    Registration,
    RunRecord,
    Subject,
)
from routing_monitor.traces import FORMAT_VERSION

_LIBRARIES = (
    "numpy scipy scikit-learn statsmodels torch transformers tokenizers peft pyarrow pydantic matplotlib "
    "jinja2 fonttools pillow"
)


def planned(registration: Registration) -> dict[str, Any]:
    """The fields of the provenance that follow from the registration alone."""
    plan = registration.plan
    return {
        "study": plan.name,
        "registration": registration.digest,
        "model": plan.model.stored(),
        "data": _data_digests(plan),
        "seeds": plan.seeds.stored(),
        "training": plan.training.stored(),
        "trigger": json_digest(plan.trigger.stored()),
    }


def _data_digests(plan: Plan) -> dict[str, str]:
    generated = plan.data.generated
    digests = {"data.generated": json_digest(generated.stored())} if generated else {}
    return digests | {name: file.sha256 for name, file in plan.data_files.items()}


def describe(
    registration: Registration,
    device: str,
    precision: str,
    files: Mapping[str, str],
    earlier: list[LedgerEntry],
) -> Provenance:
    return Provenance(
        **planned(registration),
        code=running_code(),
        python=platform.python_version(),
        system=f"{platform.system()} {platform.machine()}",
        packages={name: library_version(name) for name in _LIBRARIES.split()},
        device=device,
        precision=precision,
        checkpoints=checkpoint_digests(files),
        versions={"study": registration.plan.schema_version, "traces": FORMAT_VERSION, "wire": WIRE_VERSION},
        earlier=earlier,
    )


def checkpoint_digests(files: Mapping[str, str]) -> dict[str, str]:
    return {
        name.removeprefix("checkpoints/").removesuffix(".safetensors"): digest
        for name, digest in sorted(files.items())
        if name.startswith("checkpoints/")
    }


def statement(record: RunRecord, files: Mapping[str, str]) -> Manifest:
    subject = [Subject(name=name, digest=Digest(sha256=digest)) for name, digest in sorted(files.items())]
    return Manifest(predicate=record, subject=subject)
