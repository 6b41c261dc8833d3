"""Frozen bf16 weights, kept in the layout that the CPU multiplies by.

A stock linear layer rearranges its weight for every product, and an expert has too few rows to repay that.
The two operators are those that `torch.compile` emits, which itself would need a C++ compiler.
"""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

_USUAL_ROWS = 256
_layouts: WeakKeyDictionary[torch.UntypedStorage, dict[object, Tensor]] = WeakKeyDictionary()
"""By the weight's memory, so that checkpoints that share a weight share its layouts."""


def is_supported() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def pack_frozen_weights(model: nn.Module) -> None:
    """For a model that stays on the CPU, and whose frozen weights are replaced but never written into."""
    if not is_supported():
        return
    for module in model.modules():
        if type(module) is nn.Linear and module.bias is None and module.weight.dtype == torch.bfloat16:
            module.__class__ = _Linear
        elif isinstance(module, nn.ReLU):
            module.inplace = True


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) if self.weight.requires_grad else _Product.apply(input, self.weight)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor) -> Tensor:
        ctx.weight = weight
        # The product may be a view, which autograd would not let the activation write into.
        return _multiply(rows, weight).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _multiply(gradient, ctx.weight.T), None


def _multiply(rows: Tensor, weight: Tensor) -> Tensor:
    layouts, view = _layouts.setdefault(weight.untyped_storage(), {}), (weight.data_ptr(), weight.stride())
    if view not in layouts:
        layouts[view] = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, layouts[view], None, "none", [], "")
    return product
