"""Packed weights, against the stock layers."""

import copy
import gc

import pytest
import torch
from torch import nn

from routing_monitor.models import packed

pytestmark = pytest.mark.skipif(not packed.is_supported(), reason="needs oneDNN with bf16")


@pytest.fixture
def pair():
    torch.manual_seed(0)
    # A square weight has the shape of its transpose, so only the values tell their layouts apart.
    layers = [nn.Linear(24, 40, bias=False), nn.ReLU(), nn.Linear(40, 40, bias=False), nn.Linear(40, 3)]
    stock = nn.Sequential(*layers).bfloat16().requires_grad_(False)
    packed.pack_frozen_weights(ours := copy.deepcopy(stock))
    return stock, ours


def assert_same_outputs_and_gradients(stock, ours):
    rows = torch.randn(3, 7, 24).bfloat16().requires_grad_()
    found = []
    for model in (stock, ours):
        output, learning = model(rows), [weight for weight in model.parameters() if weight.requires_grad]
        found.append([output, *torch.autograd.grad(output.square().sum(), [rows, *learning])])
    torch.testing.assert_close(*found, atol=2e-3, rtol=2e-2)


def test_frozen_layers_are_packed_and_give_the_stock_results(pair):
    assert_same_outputs_and_gradients(*pair)
    assert len(packed._layouts[pair[1][2].weight.untyped_storage()]) == 2
    assert pair[0].state_dict().keys() == pair[1].state_dict().keys()


@pytest.mark.parametrize("learning", [False, True])
def test_a_weight_that_is_replaced_or_learns_is_never_read_from_an_old_layout(pair, learning):
    assert_same_outputs_and_gradients(*pair)
    for model in pair:
        model[2].weight.data = -model[2].weight.data
        model[2].requires_grad_(learning)
    assert_same_outputs_and_gradients(*pair)


def test_a_layout_is_freed_with_its_weight(pair):
    pair[1](torch.ones(1, 24).bfloat16())
    gc.collect()
    held = len(packed._layouts)
    pair[1][0].weight.data = pair[1][0].weight.data.clone()
    assert len(packed._layouts) == held - 1
