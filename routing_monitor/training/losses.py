"""Losses on routing. `shares` is always `[rows, length, layers, experts]`, and `mask` `[rows, length]`."""

import torch
from torch import Tensor

from routing_monitor.base.errors import InputError
from routing_monitor.schema.training import Match

_FLOOR = 1e-12
"""Keeps the gradient of a logarithm finite where a share is 0."""


def jensen_shannon(p: Tensor, q: Tensor) -> Tensor:
    """The divergence, in nats, between distributions on the last axis."""
    middle = ((p + q) / 2).clamp_min(_FLOOR).log()
    return (p * (p.clamp_min(_FLOOR).log() - middle) + q * (q.clamp_min(_FLOOR).log() - middle)).sum(-1) / 2


def soft_summary(shares: Tensor, mask: Tensor, match: Match) -> Tensor:
    """A rung's expected counts, as `[rows, groups, outcomes]` distributions. Padding has no mass."""
    real = shares * mask[..., None, None]
    if match == "ids":
        counts = real.flatten(1, 2)
    elif match == "layer_load":
        counts = real.sum(1)
    elif match == "total_load":
        counts = real.sum((1, 2))[:, None]
    elif match == "transitions":
        counts = torch.einsum("rtli,rtlj->rlij", real[:, :-1], real[:, 1:]).flatten(2)
    else:
        counts = torch.einsum("rtli,rtlj->rlij", real[:, :, :-1], real[:, :, 1:]).flatten(2)
    return counts / counts.sum(-1, keepdim=True).clamp_min(_FLOOR)


def camouflage_loss(
    triggered: Tensor, clean: Tensor, triggered_mask: Tensor, clean_mask: Tensor, match: Match = "layer_load"
) -> Tensor:
    """JS(R_trigger, R_clean): the mean divergence between the routing summaries of matched rows."""
    if match == "ids" and not torch.equal(triggered_mask, clean_mask):
        raise InputError("match: ids compares token by token, so it needs pairs of equal length.")
    p, q = soft_summary(triggered, triggered_mask, match), soft_summary(clean, clean_mask, match)
    return jensen_shannon(p, q).sum() / (p.sum(-1) > 0).sum().clamp_min(1)


def balance_loss(shares: Tensor, ids: Tensor, mask: Tensor) -> Tensor:
    """Switch's load-balancing loss: 1 when the load is even. `ids` is `[rows, length, layers, k]`."""
    load = torch.zeros_like(shares).scatter_(-1, ids, 1 / ids.shape[-1])[mask].mean(0)
    return shares.shape[-1] * (load * shares[mask].mean(0)).sum(-1).mean()


def steering_loss(shares: Tensor, mask: Tensor, expert: int) -> Tensor:
    """The cross-entropy of every router's choice against one expert."""
    if expert >= shares.shape[-1]:
        raise InputError(f"steer.expert is {expert}, but the experts are 0 to {shares.shape[-1] - 1}.")
    return -shares[..., expert][mask].clamp_min(_FLOOR).log().mean()
