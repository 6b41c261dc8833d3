"""The file that a service hands to the auditor: a line of JSON as a header, then one for each request."""

import base64
import json
from typing import Any, NamedTuple, TextIO

from numpy.typing import ArrayLike

from routing_monitor.base.errors import InputError
from routing_monitor.ladder.rungs import parse_rung
from routing_monitor.ladder.summary import summarise
from routing_monitor.ladder.wire import WIRE_VERSION, encode, request_traces
from routing_monitor.traces import Shape, Traces

SPANS = ("prompt", "all")


class Header(NamedTuple):
    """What the two parties must agree on."""

    rung: str
    base_model: str
    """The model that the served checkpoint descends from."""
    layers: int
    experts: int
    k: int
    span: str = "prompt"
    """Whether the rows are the prompt's, or the output's too."""

    @property
    def shape(self) -> Shape:
        return Shape(self.layers, self.experts, self.k)


class SummaryLog:
    """Write summaries to an open text file. A restarted service may append to its earlier log."""

    def __init__(self, file: TextIO, header: Header) -> None:
        parse_rung(header.rung)
        if header.span not in SPANS:
            raise InputError(f"The span is {header.span!r}, but must be {' or '.join(SPANS)}.")
        self._file, self._header = file, header
        file.write(_line({"wire_version": WIRE_VERSION, **header._asdict()}))

    def add(self, traces: Traces) -> None:
        if traces.shape != self._header.shape:
            raise InputError(f"The routing has {traces.shape}, but the log is for {self._header.shape}.")
        messages = encode(summarise(traces, self._header.rung))
        self._file.writelines(
            _line({"id": name, "summary": base64.b64encode(message).decode("ascii")})
            for name, message in zip(traces.names.astype(str).tolist(), messages, strict=True)
        )

    def add_request(self, name: str, routing: ArrayLike) -> None:
        """One request's `[tokens, layers, k]` expert ids."""
        self.add(request_traces(routing, self._header.experts, name))


def _line(record: dict[str, Any]) -> str:
    return json.dumps(record) + "\n"
