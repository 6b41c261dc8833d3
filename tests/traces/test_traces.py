import json
from dataclasses import replace

import numpy as np
import pytest
from random_traces import assert_same_traces, random_traces

from routing_monitor.base.errors import InputError
from routing_monitor.traces import TraceWriter, concatenate, files, iter_shards, load_traces, save_traces

TRACES = random_traces([3, 0, 5, 1, 4], k=2)


def test_take_keeps_each_requests_rows():
    chosen = TRACES.take([4, 1, 0, 4])
    assert chosen.names.tolist() == ["r4", "r1", "r0", "r4"]
    assert chosen.lengths.tolist() == [4, 0, 3, 4]
    np.testing.assert_array_equal(chosen.weights[4:7], TRACES.weights[:3])
    assert_same_traces(TRACES.take(TRACES.lengths > 3), TRACES.take([2, 4]))
    assert_same_traces(concatenate([TRACES.take(slice(2)), TRACES.take([]), TRACES.take([2, 3, 4])]), TRACES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"experts": 4}, "outside 0 to 3"),
        ({"ids": TRACES.ids.astype(int) - 1}, "outside 0 to 7"),
        ({"ids": TRACES.ids[..., 0]}, "shaped"),
        ({"offsets": np.array([0, 5, 3, 8, 9, 13])}, "must rise"),
        ({"names": TRACES.names[1:]}, "4 names"),
        ({"weights": TRACES.weights * np.nan}, "NaN"),
        ({"kept": TRACES.ids}, "booleans"),
    ],
)
def test_invalid_traces_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(TRACES, **change)


@pytest.mark.parametrize("traces", [TRACES, TRACES.take([]), replace(TRACES, weights=None, kept=None)])
def test_round_trip(tmp_path, traces):
    save_traces(tmp_path, traces)
    assert_same_traces(load_traces(tmp_path), traces)


def test_shards_and_their_index(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SHARD_REQUESTS", 2)
    with TraceWriter(tmp_path) as writer:
        writer.add(TRACES)
        writer.add(TRACES.take([0]))
        assert not (tmp_path / "index.jsonl").exists()
    assert [len(shard) for shard in iter_shards(tmp_path)] == [2, 2, 2]
    assert_same_traces(load_traces(tmp_path), TRACES.take([0, 1, 2, 3, 4, 0]))
    assert json.loads((tmp_path / "index.jsonl").read_bytes().splitlines()[0]) == {
        "file": "shard-00000.npz",
        "ids": ["r0", "r1"],
        "tokens": [3, 0],
        "raw_bytes": 3 * 3 * 2 * (1 + 4 + 1),
        "stored_bytes": (tmp_path / "shard-00000.npz").stat().st_size,
    }


def test_a_failure_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "SHARD_REQUESTS", 2)
    with pytest.raises(InputError, match="two kinds"), TraceWriter(tmp_path) as writer:  # noqa: PT012
        writer.add(TRACES)
        writer.add(random_traces([2], layers=4))
    assert not list(tmp_path.iterdir())


def test_only_a_killed_writers_files_are_replaced(tmp_path):
    (tmp_path / "shard-00007.npz").touch()
    save_traces(tmp_path, TRACES)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["index.jsonl", "shard-00000.npz"]
    for taken in (tmp_path, tmp_path / "index.jsonl"):
        with pytest.raises(InputError, match="nothing is overwritten"):
            save_traces(taken, TRACES.take([0]))
    assert_same_traces(load_traces(tmp_path), TRACES)


@pytest.mark.parametrize("name", ["index.jsonl", "shard-00000.npz"])
@pytest.mark.parametrize("content", [None, b"", b"[1]"])
def test_damage_is_reported(tmp_path, name, content):
    save_traces(tmp_path, TRACES)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError):
        load_traces(tmp_path)
