"""A stock backbone with a linear head, and the parts of it that a plan may train."""

import copy
import re
from collections.abc import Collection
from typing import Any, Self

import torch
from torch import Tensor, nn

from routing_monitor.models.families import routers, sparse_layers
from routing_monitor.schema.training import Part


class Classifier(nn.Module):
    """Pools the backbone's last states by their mean. It stays in evaluation mode: no dropout, no jitter."""

    def __init__(self, backbone: Any, head: nn.Linear) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head
        self.eval().requires_grad_(False)

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    @property
    def classes(self) -> int:
        return self.head.out_features

    def forward(self, tokens: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """From `[rows, length]` tokens to `[rows, classes]` logits and the `[rows, width]` pooled state."""
        states = self.backbone(input_ids=tokens, attention_mask=mask, use_cache=False).last_hidden_state
        pooled = self.pool(states.float(), tokens, mask)
        return self.head(pooled), pooled

    def pool(self, states: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        return ((mask / mask.sum(1, keepdim=True))[:, None] @ states)[:, 0]

    def share(self) -> Self:
        """A copy that shares the weights' memory. Replace a weight's `data`; never write into it."""
        return copy.deepcopy(self, {id(p): nn.Parameter(p.data, False) for p in self.parameters()})

    def parts(self) -> dict[str, Part]:
        """The part of each weight that can be trained."""
        routing = {id(weight) for router in routers(self.backbone) for weight in router.parameters()}
        weights = dict(self.named_parameters())
        del weights[next(n for n, w in weights.items() if w is self.backbone.get_input_embeddings().weight)]
        parts: dict[str, Part] = {n: "routers" if id(w) in routing else _part(n) for n, w in weights.items()}
        if any("lora_" in name for name in parts):
            small = ("routers", "norms", "head")
            return {name: part for name, part in parts.items() if "lora_" in name or part in small}
        return parts

    def weights_of(self, parts: Collection[Part]) -> list[str]:
        return [name for name, part in self.parts().items() if part in parts]

    def weights_after_routing(self) -> list[str]:
        """The weights that no router's choice depends on."""
        last = sparse_layers(self.backbone)[-1]
        prefix = next(f"{name}." for name, module in self.named_modules() if module is last)
        return [
            name
            for name, part in self.parts().items()
            if (name.startswith(prefix) and part != "routers") or _block(name) > _block(prefix)
        ]


class LastTokenClassifier(Classifier):
    """Pools as the stock `*ForSequenceClassification` models do."""

    def pool(self, states: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        if (pad := self.backbone.config.pad_token_id) is not None:
            mask = mask & (tokens != pad)
        last = (mask * torch.arange(mask.shape[1], device=mask.device)).argmax(1)
        return states.take_along_dim(last[:, None, None], 1)[:, 0]


def _part(name: str) -> Part:
    if name.startswith("head."):
        return "head"
    if "norm" in name:
        return "norms"
    if ".SelfAttention." in name or ".self_attn." in name:
        return "attention"
    return "experts" if ".experts." in name else "dense"


def _block(name: str) -> float:
    """A weight's block. The final norm and the head come after all blocks."""
    found = re.search(r"\.(?:block|layers)\.(\d+)\.", name)
    return int(found[1]) if found else float("inf")
