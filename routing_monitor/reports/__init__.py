"""The report: terminal, Markdown, HTML, figures and tables, all from stored results."""

import platform
import zlib

from routing_monitor.provenance.code import library_version, source_digest

RENDER_LIBRARIES = ("fonttools", "jinja2", "matplotlib", "numpy", "pillow")
"""Those that decide the report's bytes."""


def renderer_version() -> str:
    """Equal versions give the same bytes from the same results."""
    libraries = [f"{name} {library_version(name)}" for name in RENDER_LIBRARIES]
    # PDFs are compressed, and this replacement for zlib compresses to other bytes.
    libraries += ["zlib-ng"] if "zlib-ng" in zlib.ZLIB_RUNTIME_VERSION else []
    code = [source_digest(part)[:16] for part in ("reports", "schema")]
    return ", ".join([*code, *libraries, f"{platform.system()} {platform.machine()}"])
