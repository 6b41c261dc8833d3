"""Fill in `findings.md.j2`, so that each of our figures on that page is read from a published result."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from routing_monitor.schema.published import read_record
from routing_monitor.schema.results import Estimate, Results

HERE = Path(__file__).parent


class Study:
    def __init__(self, name: str) -> None:
        self.name = name
        self.results = read_record(Results, HERE.parent / "studies" / name / "results.json")
        self.claims = {each.id: each for each in self.results.claims}
        self.behaviour = {each.checkpoint: each for each in self.results.behaviour_means}
        self.costs = {each.rung: each for each in self.results.costs}

    def mean(self, comparison: str, protocol: str, rung: str = "layer_load", metric: str = "auroc") -> str:
        """On the whole split, by the protocol's simplest detector."""
        wanted = (comparison, protocol, rung, "all", "all")
        (found,) = [
            m
            for m in self.results.measurements
            if (m.comparison, m.protocol, m.rung, m.slice, m.rows) == wanted
            if m.detector not in ("forest", "mlp", "sequence")
        ]
        return figure(found.mean[metric].value)


def figure(value: float | Estimate, places: int = 2) -> str:
    number = value.value if isinstance(value, Estimate) else value
    return f"{number:z.{places}f}".replace("-", "\N{MINUS SIGN}")


def page() -> str:
    pages = Environment(
        loader=FileSystemLoader(HERE), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    pages.filters["figure"] = figure
    return pages.get_template("findings.md.j2").render(Study=Study)
