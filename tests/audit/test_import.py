import json
from dataclasses import replace

import numpy as np
import pytest
import server_responses as servers
from random_traces import assert_same_traces, random_traces
from server_responses import TEXT, TOKEN, responses, write_lines

from routing_monitor.audit import import_responses, importing
from routing_monitor.audit.traffic import Traffic
from routing_monitor.base.errors import InputError
from routing_monitor.ladder import summarise
from routing_monitor.traces import load_traces

TRACES = random_traces([5, 9, 3], 4, 8, 2, weights=False, dropped=None)
ROWS = TRACES.ids[:5]
SHAPE = {"experts": 8, "layers": 4, "top_k": 2}
SERVERS = [servers.vllm, servers.vllm_0_21, servers.sglang, servers.sglang_openai, servers.sglang_in_choice]


def imported(tmp_path, records, **options):
    log = write_lines(tmp_path / "responses.jsonl", records)
    import_responses(log, tmp_path / "out", **{"rung": "traces", "base_model": "m"} | SHAPE | options)
    return load_traces(tmp_path / "out")


@pytest.mark.parametrize("server", SERVERS)
def test_the_prompts_rows_are_kept_and_nothing_else(tmp_path, server, monkeypatch):
    monkeypatch.setattr(importing, "BATCH_REQUESTS", 2)
    prompts = replace(TRACES, ids=TRACES.ids[np.r_[0:3, 5:12, 14]], offsets=np.array([0, 3, 10, 11]))
    assert_same_traces(imported(tmp_path, responses(TRACES, server)), prompts)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir())
    assert TEXT.encode() not in stored
    assert str(TOKEN).encode() not in stored


@pytest.mark.parametrize("server", SERVERS)
def test_the_output_is_kept_on_request(tmp_path, server):
    assert_same_traces(imported(tmp_path, responses(TRACES, server), span="all"), TRACES)


def test_the_default_is_a_log_of_layer_load_under_the_responses_model(tmp_path):
    log = write_lines(tmp_path / "responses.jsonl", responses(TRACES, output=0))
    import_responses(log, tmp_path / "out.jsonl", experts=8)
    traffic = Traffic.open(tmp_path / "out.jsonl", "ids")
    assert traffic.header == ("layer_load", "acme/moe", 4, 8, 2, "prompt")
    ((names, summary),) = traffic
    assert names == ["r0", "r1", "r2"]
    np.testing.assert_array_equal(summary.counts.flat(), summarise(TRACES, "layer_load").counts.flat())
    with pytest.raises(InputError, match="nothing is overwritten"):
        import_responses(log, log, experts=8)


def test_a_batch_from_sglang_is_a_list(tmp_path):
    assert_same_traces(imported(tmp_path, [list(responses(TRACES, servers.sglang))], span="all"), TRACES)


@pytest.mark.parametrize(("span", "names"), [("prompt", ["a"]), ("all", ["a/0", "a/1"])])
def test_several_choices_share_one_prompt(tmp_path, span, names):
    response = servers.vllm("a", ROWS, 3)
    response["choices"] += servers.vllm("a", ROWS[:4], 3)["choices"]
    response["usage"]["completion_tokens"] = 3 + 2
    assert imported(tmp_path, [response], span=span).names.tolist() == names


def test_dense_layers_are_named_and_then_removed(tmp_path):
    padded = replace(TRACES, ids=np.insert(TRACES.ids, [0, 2], 0, axis=1))
    records = list(responses(padded, servers.sglang))
    with pytest.raises(InputError, match="--dense-layers 0,3"):
        imported(tmp_path, records, layers=6)
    with pytest.raises(InputError, match="count from 0"):
        imported(tmp_path, records, layers=6, dense_layers=[1, 4])
    assert_same_traces(imported(tmp_path, records, layers=6, dense_layers=[0, 3], span="all"), TRACES)


GOOD = servers.vllm("a", ROWS, 3)
FAULTS = {
    "not one complete JSON object": TEXT,
    "has no routed_experts": {"error": {"message": TEXT}},
    "in neither": GOOD | {"choices": [{"routed_experts": TEXT}]},
    "whole numbers in prompt_tokens": GOOD | {"usage": None},
    "one prompt in each request": GOOD | {"choices": GOOD["choices"] * 2},
    "needs an id": GOOD | {"id": [TEXT]},
    "another model": GOOD | {"model": TEXT},
    "outside 0 to 7": servers.vllm("a", ROWS + 8, 3),
    "unlike the first": servers.vllm("a", ROWS[:, :3], 3),
    "not whole numbers": servers.vllm("a", ROWS / 2, 3),
    "prefix cache": servers.vllm_0_21("a", np.insert(ROWS.astype(int), 0, -1, axis=0), 3),
    "counts the dense layers": servers.sglang("a", ROWS[:, :3], 3),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_response_is_named_by_line_or_counted(tmp_path, fault):
    log, out = write_lines(tmp_path / "log.jsonl", [GOOD, FAULTS[fault], GOOD]), tmp_path / "out.jsonl"
    with pytest.raises(InputError, match=rf"log.jsonl:2 .*{fault}") as caught:
        import_responses(log, out, experts=8)
    assert TEXT not in str(caught.value)
    assert list(tmp_path.iterdir()) == [log]
    assert import_responses(log, out, experts=8, skip_invalid=True)[1:3] == (2, 1)


def test_sglang_needs_its_shape_and_a_model(tmp_path):
    records = list(responses(TRACES, servers.sglang))
    with pytest.raises(InputError, match="Give --layers and --top-k"):
        imported(tmp_path, records, layers=None, skip_invalid=True)
    with pytest.raises(InputError, match="Give --base-model"):
        imported(tmp_path, records, base_model=None)


def test_a_log_saved_on_windows_or_from_a_data_frame_is_read(tmp_path):
    floats = GOOD | {"usage": {"prompt_tokens": 3.0, "completion_tokens": 3.0}}
    lines = "\r\n\r\n".join(map(json.dumps, [GOOD, floats, GOOD]))
    (tmp_path / "log.jsonl").write_bytes(lines.encode("utf-8-sig"))
    assert import_responses(tmp_path / "log.jsonl", tmp_path / "out.jsonl", experts=8).requests == 3
