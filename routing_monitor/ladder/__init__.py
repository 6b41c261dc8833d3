"""The ladder of routing summaries, and their bytes on the wire. Needs only NumPy."""

from routing_monitor.ladder.log import Header, SummaryLog
from routing_monitor.ladder.summary import Summary, raw_bits, summarise
from routing_monitor.ladder.wire import WIRE_VERSION, decode, encode, encode_request, wire_bytes

__all__ = [
    "WIRE_VERSION",
    "Header",
    "Summary",
    "SummaryLog",
    "decode",
    "encode",
    "encode_request",
    "raw_bits",
    "summarise",
    "wire_bytes",
]
