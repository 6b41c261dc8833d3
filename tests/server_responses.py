"""Responses built to the formats that vLLM and SGLang document. No live server is involved."""

import base64
import io
import json

import numpy as np

TEXT, TOKEN = "zanzibar", 987654


def _text(content):
    return base64.b64encode(content).decode("ascii")


def _usage(rows, prompt):
    return {"prompt_tokens": prompt, "completion_tokens": len(rows) - prompt + 1}


def _openai(name, usage, choice, **more):
    message = {"index": 0, "message": {"role": "assistant", "content": TEXT}, "token_ids": [TOKEN]}
    return {"id": name, "model": "acme/moe", "choices": [message | choice], "usage": usage, **more}


def vllm(name, rows, prompt):
    file = io.BytesIO()
    np.save(file, rows)
    choice = {"routed_experts": _text(file.getvalue())}
    return _openai(name, _usage(rows, prompt), choice, prompt_token_ids=[TOKEN] * prompt)


def vllm_0_21(name, rows, prompt):
    choice = {"routed_experts": rows[prompt:].tolist()}
    return _openai(name, _usage(rows, prompt), choice, prompt_routed_experts=rows[:prompt].tolist())


def _raw(rows):
    return {"routed_experts": _text(rows.astype("<i4").tobytes())}


def sglang(name, rows, prompt):
    return {
        "text": TEXT,
        "output_ids": [TOKEN],
        "meta_info": {"id": name, **_usage(rows, prompt), **_raw(rows)},
    }


def sglang_openai(name, rows, prompt):
    return _openai(name, _usage(rows, prompt), {}, sglext=_raw(rows))


def sglang_in_choice(name, rows, prompt):
    return _openai(name, _usage(rows, prompt), {"sgl_ext": _raw(rows)})


def responses(traces, server=vllm, output=2):
    """Each request's last `output` rows play the generated tokens."""
    for name, rows in zip(traces.names.tolist(), np.split(traces.ids, traces.offsets[1:-1]), strict=True):
        yield server(name, rows, len(rows) - output)


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path
