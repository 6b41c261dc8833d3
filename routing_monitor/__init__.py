"""Pre-registered, verifiable studies of what Mixture-of-Experts routing reveals about backdoors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from routing_monitor.base.errors import StudyError as StudyError
    from routing_monitor.provenance.registration import amend as amend
    from routing_monitor.provenance.registration import register as register
    from routing_monitor.review.export import export as export
    from routing_monitor.review.verify import verify as verify
    from routing_monitor.runner.preview import preview as preview
    from routing_monitor.runner.replicate import replicate as replicate
    from routing_monitor.runner.resources import Options as Options
    from routing_monitor.runner.run import report as report
    from routing_monitor.runner.run import run as run
    from routing_monitor.runner.scaffold import init as init
    from routing_monitor.schema.loading import load_plan as load_plan

__version__ = "0.1.0"

# Imported on first use, so that a service that needs only the ladder loads only NumPy.
_PUBLIC = {
    "StudyError": "base.errors",
    "amend": "provenance.registration",
    "register": "provenance.registration",
    "export": "review.export",
    "verify": "review.verify",
    "preview": "runner.preview",
    "replicate": "runner.replicate",
    "Options": "runner.resources",
    "report": "runner.run",
    "run": "runner.run",
    "init": "runner.scaffold",
    "load_plan": "schema.loading",
}
__all__ = list(_PUBLIC)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _PUBLIC:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
