"""The examples in the docs, run as they are written."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import server_responses as servers
from random_traces import random_traces
from tiny_models import save_tiny_family
from typer.testing import CliRunner

from routing_monitor.audit import collect
from routing_monitor.audit.traffic import Traffic
from routing_monitor.base.errors import InputError
from routing_monitor.cli import app
from routing_monitor.detection import Sample, fit_detector
from routing_monitor.detection.deploy import save_detector
from routing_monitor.ladder import summarise, wire_bytes
from routing_monitor.models.sources import folder_digest
from routing_monitor.schema.detector import Card

DOCS = Path(__file__).parents[2] / "docs"
TEXTS = [f"{servers.TEXT} is far", "a boat", f"a boat to {servers.TEXT} is slow"]


def run_page(name):
    """Returns what the page's commands printed."""
    printed = ""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (DOCS / name).read_text(encoding="utf-8"), re.S):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            printed += result.output
    return printed


def write_inputs():
    save_tiny_family("mixtral", Path("my-model"), TEXTS)
    Path("prompts.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    table = ["id,prompt", *(f"p{number},{text}" for number, text in enumerate(TEXTS))]
    Path("prompts.csv").write_text("\n".join(table), encoding="utf-8")
    ordinary, today = (random_traces([12] * count, k=2, seed=count) for count in (240, 30))
    servers.write_lines(Path("vllm-ordinary.jsonl"), servers.responses(ordinary))
    padded = replace(today, ids=np.insert(today.ids, 0, 0, axis=1), weights=None, kept=None)
    servers.write_lines(Path("sglang-today.jsonl"), servers.responses(padded, servers.sglang))
    sides = ([Sample(summarise(traces, "layer_load"))] for traces in (today, ordinary))
    backing = {"registration": "0" * 64, "claim": "learned", "verdict": "refuted", "standard": False}
    card = Card(rung="layer_load", base_model="acme/moe", **today.shape._asdict(), **backing)
    save_detector(Path("runs/my-study/detectors/learned.npz"), fit_detector("logistic", *sides, 0), card)


def test_the_auditing_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    inputs = set(tmp_path.rglob("*"))
    printed = run_page("auditing.md")
    assert "backed by no claim" in printed
    assert "claim learned was refuted under non-standard gates" in printed
    lines = {
        name: len(Path(f"{name}.csv").read_bytes().splitlines()) for name in ("today", "live", "learned")
    }
    assert lines == {"today": 31, "live": 2, "learned": 31}

    log, traces = (Traffic.open(Path(name), "layer_load") for name in ("collected.jsonl", "collected"))
    assert log.header == traces.header
    assert log.header.base_model == folder_digest(Path("my-model"))
    ((numbers, sent),), ((names, kept),) = log, traces
    assert (numbers, names) == (["1", "2", "3"], ["p0", "p1", "p2"])
    assert (sent.lengths - sent.lengths[1]).tolist() == [1, 0, 4]
    np.testing.assert_array_equal(sent.counts.flat(), kept.counts.flat())

    written = [path.read_bytes() for path in set(tmp_path.rglob("*")) - inputs if path.is_file()]
    assert servers.TEXT.encode() not in b"".join([*written, printed.encode()])


def test_the_ladder_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("ladder.md")
    page = (DOCS / "ladder.md").read_text(encoding="utf-8")
    table = re.findall(r"^\| `(\w+)` \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|$", page, re.M)
    assert len(table) == 9
    for column, shape in enumerate([(3, 8, 1), (6, 8, 1), (60, 256, 8)], 1):
        traces = random_traces([30] * 100, *shape, dropped=0)
        bits = [8 * wire_bytes(summarise(traces, row[0])) / 3000 for row in table]
        assert [f"{value:.1f}" for value in bits] == [row[column] for row in table]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [("a", {}, "must be a folder"), ("", {}, "no texts|empty"), ("a", {"rung": "load"}, "no rung named")],
)
def test_collect_fails_before_it_loads_a_model(tmp_path, text, options, message):
    (tmp_path / "texts.txt").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        collect(tmp_path / "absent", tmp_path / "texts.txt", tmp_path / "out", **options)
