from dataclasses import dataclass, replace

import pytest

from routing_monitor.reports import render as rendering
from routing_monitor.schema.provenance import Manifest, Provenance, Registration
from routing_monitor.schema.published import read_record
from routing_monitor.schema.results import Estimate, Results


@dataclass(frozen=True)
class Records:
    """What a report is made from. Each method returns an altered copy."""

    results: Results
    registration: Registration
    provenance: Provenance

    def with_results(self, **changes):
        return replace(self, results=self.results.model_copy(update=changes))

    def with_registration(self, **changes):
        return replace(self, registration=self.registration.model_copy(update=changes))

    def with_provenance(self, **changes):
        return replace(self, provenance=self.provenance.model_copy(update=changes))

    def with_version(self, **changes):
        return self.with_registration(versions=[self.registration.versions[-1].model_copy(update=changes)])

    def with_plan(self, **blocks):
        plan = self.registration.plan
        return self.with_version(plan=type(plan).model_validate(plan.plain() | blocks))

    def with_claim(self, **changes):
        """One claim, supported on every seed unless the changes say otherwise."""
        seeds = self.registration.plan.seeds.held_out
        supported = {
            "status": "eligible",
            "blocked_by": [],
            "outcome": "supported",
            "estimate": Estimate(value=0.8765, low=0.81, high=0.94),
            "p": 0.00004,
            "valid_seeds": seeds,
            "total_seeds": len(seeds),
            "words": None,
            "steps": [],
        }
        return self.with_results(claims=[self.results.claims[0].model_copy(update=supported | changes)])

    def files(self):
        return rendering.render(self.results, self.registration, self.provenance)

    def texts(self):
        """Every file but the figures, which are the slow part."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(rendering, "pictures", lambda *_: [])
            return {name: content.decode("utf-8") for name, content in self.files().items()}

    def markdown(self):
        return self.texts()["report.md"]


@pytest.fixture(scope="session")
def records(smoke):
    registration = read_record(Registration, smoke.folder / "registration.json")
    provenance = read_record(Manifest, smoke.folder / "manifest.json").predicate.provenance
    return Records(smoke.results, registration, provenance)
