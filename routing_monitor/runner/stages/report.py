"""The stage that renders the report, from stored results only."""

from pathlib import Path

from routing_monitor.base.files import write_bytes
from routing_monitor.provenance.layout import RESULTS
from routing_monitor.reports.render import render
from routing_monitor.runner.stage import Site
from routing_monitor.schema.provenance import Provenance, Registration
from routing_monitor.schema.published import read_record
from routing_monitor.schema.results import Results


def report(site: Site, out: Path, *, registration: Registration, provenance: Provenance) -> None:
    for name, content in render(read_record(Results, site.run / RESULTS), registration, provenance).items():
        write_bytes(out / name, content)
