"""The trace type and its files. Needs only NumPy."""

from routing_monitor.traces.files import FORMAT_VERSION, TraceWriter, iter_shards, load_traces, save_traces
from routing_monitor.traces.traces import Shape, Traces, concatenate

__all__ = [
    "FORMAT_VERSION",
    "Shape",
    "TraceWriter",
    "Traces",
    "concatenate",
    "iter_shards",
    "load_traces",
    "save_traces",
]
