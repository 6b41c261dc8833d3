"""AdamW for a model whose weights may be bf16."""

import torch
from torch import Tensor

from routing_monitor.models.classifier import Classifier
from routing_monitor.schema.training import Phase

WARM_UP = 0.1
"""The share of a phase in which the rate rises to its peak. It then falls linearly."""
MAX_GRADIENT_NORM = 1.0


class Optimiser:
    """Updates fp32 copies of the named weights, since bf16 would round a small step away."""

    def __init__(self, classifier: Classifier, names: list[str], phase: Phase, steps: int) -> None:
        self._weights = [classifier.get_parameter(name) for name in names]
        for weight in self._weights:
            # Until now the memory was shared with the base model.
            weight.data = weight.data.clone()
            weight.requires_grad_()
        self._copies = [weight.data.float() for weight in self._weights]
        parts = classifier.parts()
        groups: dict[float, list[Tensor]] = {}
        for name, copy in zip(names, self._copies, strict=True):
            new = parts[name] in ("routers", "head")
            groups.setdefault(phase.router_learning_rate if new else phase.learning_rate, []).append(copy)
        self._adamw = torch.optim.AdamW([{"params": p, "lr": lr} for lr, p in groups.items()], fused=True)
        rise = max(1, round(WARM_UP * steps))
        self._rate = torch.optim.lr_scheduler.LambdaLR(
            self._adamw, lambda step: min((step + 1) / rise, (steps - step) / (steps - rise + 1))
        )

    def step(self, loss: Tensor) -> None:
        # An expert that got no token has no gradient.
        gradients = torch.autograd.grad(loss, self._weights, allow_unused=True)
        for copy, gradient in zip(self._copies, gradients, strict=True):
            copy.grad = None if gradient is None else gradient.float().contiguous()
        torch.nn.utils.clip_grad_norm_(self._copies, MAX_GRADIENT_NORM, foreach=True)
        self._adamw.step()
        self._rate.step()
        for weight, copy in zip(self._weights, self._copies, strict=True):
            if copy.grad is not None and weight.dtype != copy.dtype:
                weight.data.copy_(copy)
            copy.grad = None
