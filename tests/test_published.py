"""The published studies. Their bundles pin format version 1: every later release must verify them."""

import zipfile
from itertools import combinations

import pytest
from world import ROOT

from routing_monitor.provenance.layout import PRIVATE_FOLDERS
from routing_monitor.provenance.ledger import read_ledgers
from routing_monitor.review.verify import verify
from routing_monitor.schema.loading import load_plan
from routing_monitor.schema.published import read_record
from routing_monitor.schema.results import Results

STUDIES = ROOT / "studies"
DIGESTS = {
    "sst2": "cf3d1f7a2764cec6e696e31b2eb46148c4fc88111f4f76f39b86011d3a7e13b6",
    "ag-news": "173fee122e4283bd2a4e8bceecff77d8a27ffbf89632a513b45b9b428f152fdd",
    "sst2-late": "c9d1358450fd611bb5808d6b62d94c83bd4a8596e3f155d3040906013620955e",
    "pilot-t5-small": "b599fb72b0158244487e3f726b1febd06cdc8adfaef8b9533e2286a0674217c5",
}


def test_what_is_published_is_each_studys_first_run():
    assert {path.parent.name for path in STUDIES.glob("*/bundle.zip")} == DIGESTS.keys()
    for name, digest in DIGESTS.items():
        first = next(e for e in read_ledgers(STUDIES) if e.plan.name == name and e.verdicts is not None)
        claims = read_record(Results, STUDIES / name / "results.json").claims
        assert (first.registration, first.verdicts) == (
            digest,
            {c.id: c.outcome or "blocked" for c in claims},
        )


@pytest.mark.parametrize(("name", "digest"), DIGESTS.items(), ids=DIGESTS)
def test_a_bundle_verifies_against_its_plan_and_its_announced_digest(name, digest):
    found = verify(STUDIES / name / "bundle.zip", plan=STUDIES / f"{name}.yaml", digest=digest)
    assert [fault for check in found.checks for fault in check.faults] == []
    assert {"plan", "digest", "cells", "results"} <= {c.name for c in found.checks if c.status == "passed"}


@pytest.mark.parametrize("name", DIGESTS)
def test_the_files_beside_a_bundle_are_its_own_and_it_holds_nothing_private(name):
    folder, bundle = STUDIES / name, STUDIES / name / "bundle.zip"
    loose = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*") if path != bundle}
    assert {"report.html", "report.md", "results.json"} < loose
    assert bundle.stat().st_size < 20 * 10**6
    with zipfile.ZipFile(bundle) as archive:
        assert [each for each in loose if archive.read(each) != (folder / each).read_bytes()] == []
        assert [each for each in archive.namelist() if each.startswith(PRIVATE_FOLDERS)] == []


def test_running_one_shipped_study_does_not_make_another_a_deviation():
    for first, second in combinations(map(load_plan, STUDIES.glob("*.yaml")), 2):
        assert first.test_data != second.test_data or set(first.seeds.all).isdisjoint(second.seeds.all)


def test_the_switch_study_is_the_main_one_with_another_model_and_fresh_seeds():
    main, switch = (load_plan(STUDIES / f"{name}.yaml").plain() for name in ("sst2", "sst2-switch-base-8"))
    seeded = {"seeds", "training", "checkpoints", "probes"}
    assert {key for key in main if main[key] != switch[key]} == {"name", "exploration", "model", *seeded}
