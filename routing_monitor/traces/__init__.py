"""The trace type and its files. Needs only NumPy."""

from routing_monitor.traces.traces import Traces

__all__ = ["Traces"]
