"""One inserted word, which is a phrase of one word."""

from routing_monitor.data.triggers.phrase import check, encode

__all__ = ["check", "encode"]
