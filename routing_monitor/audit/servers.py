"""The routing in one response of vLLM or SGLang. Text and token ids are never looked at."""

import base64
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from routing_monitor.base.arrays import Array, parse_array


class ResponseError(Exception):
    """A response cannot be used. The message completes "The response ...", and quotes nothing of it."""


class Routing(NamedTuple):
    name: Any
    prompt_tokens: int
    choices: list[Array]
    """`[tokens, layers, k]` for each choice: the prompt's rows, then the output's."""


def read_response(response: dict[str, Any], layers: int | None, top_k: int | None) -> Routing:
    """The format is told by where the routing is. Only SGLang's needs `layers` and `top_k`."""
    try:
        choices = response.get("choices") or []
        if response.get("prompt_routed_experts") is not None:
            return _vllm_split(response, choices)
        if choices and choices[0].get("routed_experts") is not None:
            return _vllm(response, choices)
        for holder in _sglang_holders(response, choices):
            if holder and holder.get("routed_experts") is not None:
                return _sglang(response, holder["routed_experts"], layers, top_k)
    except (AttributeError, KeyError, TypeError, ValueError, IndexError):
        raise ResponseError(
            "has routing that is cut short, or in neither vLLM's format nor SGLang's"
        ) from None
    raise ResponseError(
        "has no routed_experts. Start the server with --enable-return-routed-experts, do not stream, "
        "and for SGLang send return_routed_experts"
    )


def _tokens(usage: Any) -> tuple[int, int]:
    counts = [usage.get(name) if usage else None for name in ("prompt_tokens", "completion_tokens")]
    # A log that has been through a data frame has 12.0 for 12.
    prompt, output = (int(n) if isinstance(n, float) and n.is_integer() else n for n in counts)
    if type(prompt) is not int or type(output) is not int or prompt < 1 or output < 0:
        raise ResponseError("needs whole numbers in prompt_tokens and completion_tokens, to find the prompt")
    return prompt, output


def _vllm(response: dict[str, Any], choices: list[Any]) -> Routing:
    arrays = [parse_array(base64.b64decode(choice["routed_experts"], validate=True)) for choice in choices]
    prompt, output = _tokens(response.get("usage"))
    # Each choice repeats the prompt, and its last token was never fed to the model.
    rows, most = sum(map(len, arrays)), len(arrays) * prompt + output
    if not most - len(arrays) <= rows <= most or min(map(len, arrays)) < prompt:
        raise ResponseError(
            f"has {rows} rows of routing where its token counts call for {most - len(arrays)}. "
            "Send one prompt in each request, and do not set routed_experts_prompt_start"
        )
    return Routing(response.get("id"), prompt, arrays)


def _vllm_split(response: dict[str, Any], choices: list[Any]) -> Routing:
    """Version 0.21 gave nested lists, with the prompt's rows apart."""
    prompt = response["prompt_routed_experts"]
    if response.get("usage") and _tokens(response["usage"])[0] != len(prompt):
        raise ResponseError(
            "has routing for only a part of its prompt tokens. Send one prompt in each request"
        )
    arrays = [np.array(prompt + (choice.get("routed_experts") or [])) for choice in choices or [{}]]
    return Routing(response.get("id"), len(prompt), arrays)


def _sglang_holders(response: dict[str, Any], choices: list[Any]) -> Iterator[Any]:
    for parent in (response, *choices[:1]):
        yield from map(parent.get, ("meta_info", "sglext", "sgl_ext"))


def _sglang(response: dict[str, Any], encoded: str, layers: int | None, top_k: int | None) -> Routing:
    about = response.get("meta_info") or response
    flat = np.frombuffer(base64.b64decode(encoded, validate=True), "<i4")
    prompt, output = _tokens(about.get("usage", about))
    rows = prompt + max(output - 1, 0)
    if len(response.get("choices") or []) > 1:
        raise ResponseError("has several choices, and SGLang gives the routing of only one. Send n = 1")
    if layers is None or top_k is None:
        raise ResponseError(
            "is SGLang's, whose routing has no shape. Give --layers and --top-k: the model's "
            "num_hidden_layers and num_experts_per_tok"
        )
    if len(flat) != rows * layers * top_k:
        raise ResponseError(
            f"has {len(flat)} expert ids, but {rows} tokens x {layers} layers x top-{top_k} make "
            f"{rows * layers * top_k}. Check --top-k, and that --layers counts the dense layers too"
        )
    return Routing(about.get("id"), prompt, [flat.reshape(rows, layers, top_k)])
