"""The supported Mixture-of-Experts families, and where each keeps its routers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from routing_monitor.base.errors import InputError

SWITCH = "switch_transformers"


def _softmax(logits: Tensor) -> Tensor:
    return logits.softmax(-1)


def _sigmoid(logits: Tensor) -> Tensor:
    return nn.functional.normalize(logits.sigmoid(), p=1, dim=-1)


@dataclass(frozen=True)
class Family:
    router: str
    """The router's attribute in a sparse layer, beside `experts`."""
    shares: Callable[[Tensor], Tensor] = _softmax
    """From a router's logits to a distribution over the experts."""


FAMILIES = {
    SWITCH: Family("router"),
    "mixtral": Family("gate"),
    "olmoe": Family("gate"),
    "qwen2_moe": Family("gate"),
    "qwen3_moe": Family("gate"),
    "granitemoe": Family("router"),
    "gpt_oss": Family("router"),
    "deepseek_v3": Family("gate", _sigmoid),
}


def family_of(config: Any) -> Family:
    if config.model_type not in FAMILIES:
        advice = " To make a dense T5 sparse, set model.upcycle." if config.model_type == "t5" else ""
        raise InputError(
            f"The model is of type {config.model_type}, which is dense or not supported. "
            f"Use one of: {', '.join(FAMILIES)}.{advice}"
        )
    return FAMILIES[config.model_type]


def routed_stack(model: Any) -> Any:
    """The stack of blocks that reads the prompt: Switch's encoder, or a decoder without its head."""
    return model.get_encoder() if model.config.model_type == SWITCH else model.get_decoder()


def sparse_layers(model: Any) -> list[Any]:
    """The stack's modules that hold a router and its experts, in the order that they run."""
    router = family_of(model.config).router
    layers = [m for m in routed_stack(model).modules() if hasattr(m, router) and hasattr(m, "experts")]
    if not layers:
        raise InputError(f"This {model.config.model_type} model has only dense layers, so it has no routing.")
    return layers


def routers(model: Any) -> list[Any]:
    return [getattr(layer, family_of(model.config).router) for layer in sparse_layers(model)]
