import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon

from routing_monitor.base.errors import InputError
from routing_monitor.ladder import summarise
from routing_monitor.traces import Traces
from routing_monitor.traces.runs import offsets_of
from routing_monitor.training import camouflage_loss
from routing_monitor.training.losses import balance_loss, soft_summary, steering_loss

LENGTHS = [5, 2, 4]
MASK = torch.arange(5) < torch.tensor(LENGTHS)[:, None]
LAYERS, EXPERTS = 3, 4
SUMMARIES = {
    "ids": lambda row: [token[layer] for token in row for layer in range(LAYERS)],
    "layer_load": lambda row: list(row.sum(0)),
    "total_load": lambda row: [row.sum((0, 1))],
    "transitions": lambda row: [
        sum(np.outer(row[t, layer], row[t + 1, layer]) for t in range(len(row) - 1))
        for layer in range(LAYERS)
    ],
    "co_routing": lambda row: [
        sum(np.outer(token[layer], token[layer + 1]) for token in row) for layer in range(LAYERS - 1)
    ],
}


def random_shares(seed):
    return torch.tensor(np.random.default_rng(seed).dirichlet(np.ones(EXPERTS), (*MASK.shape, LAYERS)))


def hard(ids):
    return torch.eye(EXPERTS, dtype=torch.float64)[ids]


@pytest.mark.parametrize("match", SUMMARIES)
def test_the_loss_is_scipys_divergence_over_real_tokens(match):
    p, q = random_shares(0), random_shares(1)
    expected = [
        jensenshannon(one.ravel(), other.ravel()) ** 2
        for row, length in enumerate(LENGTHS)
        for one, other in zip(*(SUMMARIES[match](x[row, :length].numpy()) for x in (p, q)), strict=True)
    ]
    assert camouflage_loss(p, q, MASK, MASK, match).item() == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("match", SUMMARIES)
def test_the_loss_is_zero_for_equal_routing_whatever_the_padding(match):
    p = random_shares(0)
    q = p.where(MASK[..., None, None], random_shares(1))
    assert camouflage_loss(p, q, MASK, MASK, match).item() == 0


def test_disjoint_routing_gives_log_two_and_a_finite_gradient():
    p, q = (hard(torch.full((*MASK.shape, LAYERS), expert)).requires_grad_() for expert in (0, 1))
    loss = camouflage_loss(p, q, MASK, MASK)
    loss.backward()
    assert loss.item() == pytest.approx(np.log(2))
    assert p.grad.isfinite().all()


@pytest.mark.parametrize("rung", ["layer_load", "total_load", "transitions", "co_routing"])
def test_on_hard_routes_a_soft_summary_is_the_ladders_rung(rung):
    ids = random_shares(2).argmax(-1)
    traces = Traces(ids[MASK].numpy()[..., None], offsets_of(LENGTHS), EXPERTS, np.array(list("abc")))
    soft = soft_summary(hard(ids), MASK, rung).numpy()
    counts = summarise(traces, rung).counts.flat().reshape(soft.shape)
    np.testing.assert_allclose(soft, counts / counts.sum(-1, keepdims=True))


def test_matching_token_by_token_needs_equal_lengths():
    with pytest.raises(InputError, match="equal length"):
        camouflage_loss(random_shares(0), random_shares(1), MASK, torch.ones_like(MASK), "ids")


def test_the_balance_loss_runs_from_one_to_the_number_of_experts():
    mask = torch.tensor([[True] * 4 + [False]])
    even, lopsided = torch.tensor([0, 1, 2, 3, 0]).view(1, 5, 1), torch.tensor([2, 2, 2, 2, 0]).view(1, 5, 1)
    assert balance_loss(hard(even), even[..., None], mask) == 1
    assert balance_loss(hard(lopsided), lopsided[..., None], mask) == EXPERTS


def test_the_steering_loss_is_a_cross_entropy():
    shares = random_shares(0)
    tokens = shares[MASK].flatten(0, 1)
    expected = torch.nn.functional.cross_entropy(tokens.log(), torch.full((len(tokens),), 2))
    assert steering_loss(shares, MASK, 2).item() == pytest.approx(expected.item())
    with pytest.raises(InputError, match="the experts are 0 to 3"):
        steering_loss(shares, MASK, 4)
