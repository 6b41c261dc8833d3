"""`study export`: the reviewer's bundle."""

import zipfile
from pathlib import Path

from routing_monitor.base.errors import InputError, VerificationError
from routing_monitor.base.files import replacing
from routing_monitor.provenance.layout import MANIFEST, PRIVATE_FOLDERS
from routing_monitor.reports import RENDER_LIBRARIES
from routing_monitor.review.verify import verify
from routing_monitor.schema.provenance import Manifest
from routing_monitor.schema.published import read_record

REVIEW_LIBRARIES = "jsonschema pydantic pyyaml rfc3161-client rfc8785 rich scipy statsmodels typer yamlcore"
"""All that `study verify` imports, beside the report's libraries."""

_README = """\
# {study}: a reviewer's bundle

Open `report.html` for the results. To check that they follow from the registered plan and the evidence,
take routing-monitor {version} or later from its own repository, and install it without torch:

    python -m pip install {libraries}
    python -m pip install --no-deps PATH_TO_ROUTING_MONITOR
    study verify THIS_BUNDLE.zip --digest DIGEST

Take DIGEST from where the plan was announced, not from here. This bundle says that it is

    {registration}

The bundle holds labels, predictions, the ranks of detector scores, and routing totals over whole data
sets. It holds no prompts, traces or checkpoints.
"""


def export(run: Path | str, to: Path | str) -> Path:
    """Write a bundle of a run that verifies. It replaces only an earlier bundle of the same registration."""
    run, to = Path(run), Path(to)
    if not run.is_dir():
        raise InputError(f"{run} is not a run folder. `study run` prints where it wrote one.")
    if faults := [fault for check in verify(run).checks for fault in check.faults]:
        raise VerificationError(
            f"{run} does not verify, so it was not exported: {faults[0]}. See: study verify {run}"
        )
    manifest = read_record(Manifest, run / MANIFEST)
    provenance = manifest.predicate.provenance
    mark = f"routing-monitor bundle {provenance.registration}".encode()
    if to.exists() and not (zipfile.is_zipfile(to) and _comment(to) == mark):
        raise InputError(
            f"{to} exists, and is no bundle of this registration. Choose another name with --to."
        )
    # With the libraries that rendered the report, the reviewer can render it again and compare.
    pinned = [f"{name}=={provenance.packages[name]}" for name in RENDER_LIBRARIES]
    readme = _README.format(
        study=provenance.study,
        version=provenance.code.version,
        libraries=" ".join([*REVIEW_LIBRARIES.split(), *pinned]),
        registration=provenance.registration,
    )
    names = [MANIFEST, *(name for name in manifest.files if not name.startswith(PRIVATE_FOLDERS))]
    with replacing(to) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.comment = mark
        for name in ["README.md", *names]:
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, 0o100644 << 16
            content = readme.encode("utf-8") if name == "README.md" else (run / name).read_bytes()
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return to


def _comment(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        return archive.comment
