"""A folder of traces: shards of arrays, and an index whose presence says that the folder is complete."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from routing_monitor.base.arrays import load_arrays, save_arrays
from routing_monitor.base.errors import InputError
from routing_monitor.base.files import PARTIAL, replacing
from routing_monitor.traces.runs import offsets_of
from routing_monitor.traces.traces import Traces, check_alike, concatenate

FORMAT_VERSION = 1
INDEX = "index.jsonl"
SHARD_BYTES = 8 << 20
SHARD_REQUESTS = 4096

_UNFINISHED = re.compile(rf"shard-\d+\.npz|(shard-\d+\.npz|{re.escape(INDEX)})\.\d+{re.escape(PARTIAL)}")


def _shard_name(number: int) -> str:
    return f"shard-{number:05d}.npz"


class TraceWriter:
    """Write traces to a new folder as they come, holding one shard at a time. A failure leaves no files."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self._kind: Traces | None = None
        self._pending: list[Traces] = []
        self._requests = self._bytes = self._shards = 0

    def __enter__(self) -> Self:
        folder = self.folder
        if folder.is_file() or not all(_UNFINISHED.fullmatch(path.name) for path in folder.glob("*")):
            raise InputError(f"{folder} is in use, and nothing is overwritten. Name a new or empty folder.")
        self._clear()
        with ExitStack() as stack:
            stack.push(self._clear_on_failure)
            temporary = stack.enter_context(replacing(folder / INDEX))
            self._index = stack.enter_context(temporary.open("w", encoding="utf-8", newline="\n"))
            stack.push(self._finish)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.__exit__(*failure)  # type: ignore[arg-type]

    def add(self, traces: Traces) -> None:
        if self._kind is None:
            self._kind = traces.take(slice(0))
        check_alike(self._kind, traces)
        step = max(1, min(SHARD_REQUESTS, SHARD_BYTES * len(traces) // max(traces.nbytes, 1)))
        for start in range(0, len(traces), step):
            part = traces if step >= len(traces) else traces.take(slice(start, start + step))
            if self._requests + len(part) > SHARD_REQUESTS or self._bytes + part.nbytes > SHARD_BYTES:
                self._flush()
            self._pending.append(part)
            self._requests += len(part)
            self._bytes += part.nbytes

    def _flush(self) -> None:
        if not self._pending:
            return
        traces, path = concatenate(self._pending), self.folder / _shard_name(self._shards)
        scalars = {"version": np.array(FORMAT_VERSION, "<i8"), "experts": np.array(traces.experts, "<i8")}
        # Weights are most of the bytes and barely compress, so deflating would only cost time.
        save_arrays(path, traces.arrays | scalars, compress=False)
        entry = {
            "file": path.name,
            "ids": traces.names.astype(str).tolist(),
            "tokens": traces.lengths.tolist(),
            "raw_bytes": traces.nbytes,
            "stored_bytes": path.stat().st_size,
        }
        self._index.write(json.dumps(entry, separators=(",", ":")) + "\n")
        self._pending, self._requests, self._bytes = [], 0, 0
        self._shards += 1

    def _finish(self, failure: object, *_: object) -> None:
        if failure:
            return
        if self._kind is None:
            raise InputError(f"There are no traces to write to {self.folder}. Give at least one request.")
        self._pending = self._pending or [self._kind]
        self._flush()

    def _clear(self) -> None:
        for path in self.folder.glob("*"):
            if _UNFINISHED.fullmatch(path.name):
                path.unlink()

    def _clear_on_failure(self, failure: object, *_: object) -> None:
        if failure:
            self._clear()


def save_traces(folder: Path | str, traces: Traces) -> None:
    with TraceWriter(folder) as writer:
        writer.add(traces)


def iter_shards(folder: Path | str) -> Iterator[Traces]:
    """The folder's traces, one shard at a time, in the order written. Their arrays are read-only."""
    index = Path(folder) / INDEX
    if not index.is_file():
        raise InputError(f"{folder} has no {INDEX}: it is not a finished folder of traces. Collect it again.")
    with index.open("rb") as lines:
        for number, line in enumerate(lines):
            # The name is computed, not read, so that an index cannot point outside its folder.
            path = index.with_name(_shard_name(number))
            try:
                traces = _read_shard(path, line)
            except (ValueError, TypeError, KeyError, OverflowError, FileNotFoundError) as error:
                raise InputError(
                    f"{index}:{number + 1}  {path.name} or its entry is missing or damaged. Collect it again."
                ) from error
            yield traces


def _read_shard(path: Path, line: bytes) -> Traces:
    entry, arrays = json.loads(line), load_arrays(path)
    if (version := int(arrays.pop("version"))) != FORMAT_VERSION:
        raise InputError(f"{path} has trace format {version}, not {FORMAT_VERSION}. Upgrade routing-monitor.")
    experts = int(arrays.pop("experts"))
    return Traces(
        offsets=offsets_of(entry["tokens"]), experts=experts, names=np.array(entry["ids"], str), **arrays
    )


def load_traces(folder: Path | str) -> Traces:
    return concatenate(list(iter_shards(folder)))
