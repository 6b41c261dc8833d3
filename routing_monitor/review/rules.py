"""The rules of verification. Each yields the faults that it finds, and none reads a file."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from routing_monitor.gates.evaluate import METHOD_VERSION, evaluate, is_due, sequence_decision
from routing_monitor.gates.scores import expected_arrays, groups_of
from routing_monitor.provenance.layout import PRIVATE_FOLDERS, REGISTRATION, REPORT_FOLDERS, RESULTS
from routing_monitor.provenance.manifest import checkpoint_digests, planned
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.cells import MONITOR, expand
from routing_monitor.schema.evidence import Evidence
from routing_monitor.schema.provenance import Manifest, Registration
from routing_monitor.schema.reads import collection, stored_slice
from routing_monitor.schema.results import Results

TOLERANCE = 1e-9
"""For floats. Counts and verdicts must match exactly."""

_OWN_FOLDERS = ("evidence/", *REPORT_FOLDERS, *PRIVATE_FOLDERS)
_NAMING_FIELDS = ("gate", "subject", "comparison", "checkpoint", "protocol", "rung", "detector", "seed")


def is_bundle(present: Collection[str]) -> bool:
    return not any(name.startswith(PRIVATE_FOLDERS) for name in present)


def files(listed: Mapping[str, str], found: Mapping[str, str]) -> Iterator[str]:
    """Every listed file is there, unchanged, and the run's own folders hold no other."""
    left_out = PRIVATE_FOLDERS if is_bundle(found) else ()
    for name, digest in listed.items():
        if name not in found and not name.startswith(left_out):
            yield f"{name} is missing"
        elif name in found and found[name] != digest:
            yield f"{name} has the digest {found[name][:16]}, but the manifest lists {digest[:16]}"
    for name in sorted(found.keys() - listed.keys()):
        if name.startswith(_OWN_FOLDERS):
            yield f"{name} was added: the manifest does not list it"


def manifest_agrees(manifest: Manifest, registration: Registration) -> Iterator[str]:
    """The manifest describes this registration, and lists the files that it calls for."""
    provenance, listed = manifest.predicate.provenance, manifest.files
    expected = planned(registration) | {"checkpoints": checkpoint_digests(listed)}
    for field, value in expected.items():
        yield from differences(value, getattr(provenance, field), f"the manifest's {field}", "its source")
    needed = {REGISTRATION, RESULTS, "report.html", "report.md", *layout.evidence_files(registration.plan)}
    yield from (f"{name} is missing from the manifest" for name in sorted(needed - listed.keys()))
    for name in sorted(listed.keys() - needed):
        if name.startswith("evidence/"):
            yield f"{name} was added: the registered plan has no such evidence"
    outputs = {
        name: digest for stage in manifest.predicate.stages.values() for name, digest in stage.outputs.items()
    }
    for name in sorted((listed.keys() | outputs.keys()) - {REGISTRATION}):
        if listed.get(name) != outputs.get(name):
            yield f"{name} is not the file that its stage wrote"


def cells_complete(registration: Registration, evidence: Evidence) -> Iterator[str]:
    """Every registered cell and prediction is there with all its rows, and no other is."""
    plan = registration.plan
    cells, decision = expand(plan), sequence_decision(plan, evidence)
    expected: dict[str, tuple[str, tuple[int, ...]]] = {}

    def rows(name: str) -> int:
        groups = groups_of(evidence, name)
        return -1 if groups is None else len(groups)

    # Cells that select among the same rows share arrays. The one that selects all of them names them.
    for cell in sorted(cells, key=lambda cell: cell.rows == "all"):
        if is_due(cell, decision):
            shapes = expected_arrays(plan, cell, rows(stored_slice(plan, cell.slice)))
            expected |= {key: (f"the cell {cell.label}", shape) for key, shape in shapes.items()}
    for source in collection(plan, cells).sources:
        if source.rows != MONITOR:
            expected[layout.predictions_key(source)] = (
                f"the predictions of {source.name}",
                (rows(source.rows),),
            )
    expected |= {key: (key, (rows("all"),)) for key in (layout.LABELS, layout.TOKENS)}
    for key, (what, shape) in expected.items():
        if key not in evidence:
            yield f"{what}: missing from the evidence"
        elif evidence[key].shape != shape:
            yield f"{what}: its rows have the shape {evidence[key].shape}, not {shape}"
    for key in sorted(evidence.keys() - expected.keys()):
        if not key.startswith(layout.OTHER_ARRAYS):
            yield f"{key}: in the evidence, but not in the registered plan"


def results_follow(registration: Registration, evidence: Evidence, stored: Results) -> Iterator[str]:
    """Every metric, gate and verdict is what the registration and the evidence give."""
    if stored.method_version != METHOD_VERSION:
        yield f"the results are of method {stored.method_version}, which needs a newer routing-monitor"
    else:
        yield from differences(
            evaluate(registration, evidence).plain(), stored.plain(), "results", "the evidence"
        )


def differences(expected: Any, found: Any, path: str, origin: str) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in {**expected, **found}:
            yield from differences(
                expected.get(key, "absent"), found.get(key, "absent"), f"{path}.{key}", origin
            )
    elif isinstance(expected, list) and isinstance(found, list):
        if len(expected) != len(found):
            lost = [_name(each) for each in expected + found if (each in expected) != (each in found)]
            some = "; ".join(lost[:3])
            yield f"{path} has {len(found)} entries, but {origin} gives {len(expected)} ({some})"
        else:
            for index, (one, other) in enumerate(zip(expected, found, strict=True)):
                name = _name(one) if isinstance(one, dict) else ""
                yield from differences(one, other, f"{path}[{name or index}]", origin)
    elif expected != found:
        floats = isinstance(expected, float) and isinstance(found, float)
        if not (floats and math.isclose(expected, found, rel_tol=0, abs_tol=TOLERANCE)):
            yield f"{path} is {str(found)[:200]}, but {origin} gives {str(expected)[:200]}"


def _name(entry: Any) -> str:
    if not isinstance(entry, dict):
        return str(entry)
    if "id" in entry:
        return entry["id"]
    return " ".join(str(entry[field]) for field in _NAMING_FIELDS if entry.get(field) is not None)


def report_follows(rendered: Mapping[str, bytes], stored: Mapping[str, bytes]) -> Iterator[str]:
    for name in sorted(rendered.keys() | stored.keys()):
        if name not in rendered or name not in stored:
            yield f"{name} is {'missing' if name in rendered else 'not part of the report'}"
        elif rendered[name] != stored[name]:
            lines = zip(rendered[name].split(b"\n"), stored[name].split(b"\n"), strict=False)
            line = next((number for number, (one, other) in enumerate(lines, 1) if one != other), "last")
            yield f"{name} does not follow from the results: see line {line}"
