"""One message of bytes for each request. The two parties agree on the rung and the shape beforehand."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.ladder.bits import Reader, Writer
from routing_monitor.ladder.codes import read_counts, read_ids, write_counts, write_ids
from routing_monitor.ladder.counts import MAX_CELLS, Counts
from routing_monitor.ladder.rungs import parse_rung
from routing_monitor.ladder.summary import Summary, summarise
from routing_monitor.traces import Shape, Traces
from routing_monitor.traces.runs import batches, offsets_of, reduce_runs

WIRE_VERSION = 1
_VERSION_BITS = 4


def _write(summary: Summary) -> Writer:
    writer = Writer(len(summary))
    writer.fields(np.full(len(summary), WIRE_VERSION), _VERSION_BITS)
    if summary.lengths is not None:
        writer.number(summary.lengths.astype(np.int64))
    if summary.ids is not None:
        routes = np.diff(summary.offsets) * summary.shape.layers * summary.shape.k
        write_ids(writer, summary.ids, routes, summary.shape.experts)
        write_counts(
            writer, Counts.from_flat(routes, np.zeros(0) if summary.kept is None else ~summary.kept.ravel())
        )
        if summary.weights is not None:
            writer.fields(summary.weights.astype(np.float32).ravel().view(np.uint32), 32, routes)
    if summary.counts is not None:
        noisy = parse_rung(summary.rung).epsilon is not None
        write_counts(writer, summary.counts.unsigned() if noisy else summary.counts)
    return writer


def _read(reader: Reader, rung: str, shape: Shape) -> Summary:
    parsed, versions = parse_rung(rung), reader.fields(_VERSION_BITS)
    reader.require(versions == WIRE_VERSION, f"is not in version {WIRE_VERSION} of the wire format")
    lengths = reader.number(not parsed.hides_length)
    routes = lengths * shape.layers * shape.k
    reader.require(routes <= MAX_CELLS)
    if parsed.counter is not None:
        counts = read_counts(reader, parsed.counter.sizes(shape, lengths))
        counts = counts if parsed.epsilon is None else counts.signed()
        return Summary(rung, shape, None if parsed.hides_length else lengths, counts=counts)
    arrays: dict[str, Array] = {}
    if "ids" in parsed.arrays:
        arrays["ids"] = read_ids(reader, routes, shape.experts)
        arrays["kept"] = read_counts(reader, routes).flat() == 0
    if "weights" in parsed.arrays:
        arrays["weights"] = reader.fields(32, routes).astype(np.uint32).view(np.float32)
        reader.require(reduce_runs(np.add, ~np.isfinite(arrays["weights"]), offsets_of(routes)) == 0)
    arrays = {name: array.reshape(-1, shape.layers, shape.k) for name, array in arrays.items()}
    return Summary(rung, shape, lengths, counts=None, **arrays)


def encode(summary: Summary) -> list[bytes]:
    """A request's bytes depend on that request alone, and not on the arrays' types."""
    return [message for part in summary.batches() for message in _write(part).messages()]


def wire_bytes(summary: Summary) -> int:
    """The total size of the messages, without packing them."""
    return sum(int(_write(part).sizes().sum()) for part in summary.batches())


def decode(messages: Sequence[bytes], rung: str, shape: Shape | tuple[int, int, int]) -> Summary:
    """Read messages, which may be untrusted. Only the bytes that `encode` would write are accepted."""
    parts = []
    for part in batches(np.fromiter(map(len, messages), np.int64) * 4):
        reader = Reader(messages[part], part.start)
        parts.append(_read(reader, rung, Shape(*shape)))
        reader.require(np.fromiter(map(bytes.__eq__, _write(parts[-1]).messages(), messages[part]), bool))
    return Summary.join(parts)


def request_traces(routing: ArrayLike, experts: int, name: str = "") -> Traces:
    try:
        ids = np.asarray(routing)
    except ValueError:
        raise InputError("These are not valid traces: every token needs the same layers and k.") from None
    return Traces(ids, offsets_of(ids.shape[:1]), experts, np.array([name]))


def encode_request(routing: ArrayLike, experts: int, rung: str = "layer_load") -> bytes:
    """The service's one call: a request's `[tokens, layers, k]` expert ids in, its message out."""
    return _write(summarise(request_traces(routing, experts), rung)).messages()[0]
