"""The auditor's tools: summaries from a model or a server, a detector from ordinary traffic, and scores."""

from routing_monitor.audit.collecting import collect
from routing_monitor.audit.fitting import fit
from routing_monitor.audit.importing import import_responses
from routing_monitor.audit.scoring import score

__all__ = ["collect", "fit", "import_responses", "score"]
