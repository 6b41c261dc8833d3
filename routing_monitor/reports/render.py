"""Every file of the report, from stored records alone. The same records give the same bytes."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from routing_monitor.reports import notices, tables, text
from routing_monitor.reports.blocks import MAX_PAGE_ROWS, Table, shown
from routing_monitor.reports.exports import as_csv, as_latex
from routing_monitor.reports.figures import pictures
from routing_monitor.reports.sections import sections
from routing_monitor.reports.verdicts import tally, verdicts
from routing_monitor.schema.provenance import Provenance, Registration
from routing_monitor.schema.results import Results


def render(results: Results, registration: Registration, provenance: Provenance) -> dict[str, bytes]:
    """Map each file's path in the run folder to its content."""
    plan = registration.plan
    drawn = pictures(results, plan)
    body = sections(results, registration, provenance, drawn)
    page = {
        "study": results.study,
        "question": plan.question,
        "warnings": notices.warnings(results, plan),
        "standing": notices.standing(results, registration, provenance),
        "tally": tally(results),
        "verdicts": verdicts(results, plan),
        "sections": body,
    }
    texts = {
        "report.html": _templates(html=True).get_template("report.html.jinja").render(page),
        "report.md": _templates(html=False).get_template("report.md.jinja").render(page),
    }
    on_page = [block for section in body for block in section.blocks if isinstance(block, Table)]
    texts |= {f"tables/{table.name}.csv": as_csv(table) for table in on_page + tables.in_full(results)}
    texts |= {f"tables/{table.name}.tex": as_latex(table, notices.flags(results, plan)) for table in on_page}
    files = {name: content.encode("utf-8") for name, content in texts.items()}
    for each in drawn:
        files |= {f"figures/{each.name}.svg": each.svg, f"figures/{each.name}.pdf": each.pdf}
    return files


def _templates(*, html: bool) -> Environment:
    """Every value that a template prints is escaped, with no way to forget it."""
    escape = text.printable if html else text.markdown
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=html,
        finalize=lambda value: escape(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["max_rows"] = MAX_PAGE_ROWS
    environment.filters |= {
        "shown": shown,
        "kind": lambda block: type(block).__name__,
        "base64": lambda content: b64encode(content).decode("ascii"),
    }
    return environment
