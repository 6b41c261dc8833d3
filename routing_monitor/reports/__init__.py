"""The report: terminal, Markdown, HTML, figures and tables, all from stored results."""

import platform

from routing_monitor.provenance.code import library_version, source_digest


def renderer_version() -> str:
    """Equal versions give the same bytes from the same results."""
    libraries = ", ".join(f"{name} {library_version(name)}" for name in ("jinja2", "matplotlib", "numpy"))
    return f"{source_digest('reports')}, {libraries}, {platform.system()} {platform.machine()}"
