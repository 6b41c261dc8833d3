"""The recorder: hooks that note which experts each token was sent to."""

import inspect
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from routing_monitor.base.errors import InputError
from routing_monitor.models.families import SWITCH, family_of, routed_stack, routers, sparse_layers
from routing_monitor.traces import Traces
from routing_monitor.traces.runs import offsets_of


@dataclass(frozen=True)
class Routing:
    """The routing of one batch, padding included."""

    mask: Tensor
    """`[rows, length]`: false at padding."""
    ids: Tensor
    """`[rows, length, layers, k]`: the experts that were dispatched to."""
    weights: Tensor
    """`[rows, length, layers, k]`: their mixing weights."""
    kept: Tensor
    """`[rows, length, layers, k]`: false where the expert was full."""
    shares: Tensor
    """`[rows, length, layers, experts]`: the routers' distributions. With no gradients, experts is 0."""


class Routed(Exception):
    """Ends a forward pass whose routing is complete."""


class Recorder:
    """Record a stock model's routing around forward passes or `generate`.

    Of a Switch model it records the encoder. With `gradients`, it also keeps the routers' differentiable
    distributions, for a loss. With `stop`, it raises `Routed` once the last router has chosen.
    """

    def __init__(self, model: Any, *, gradients: bool = False, stop: bool = False) -> None:
        self._model = model
        self._family = family_of(model.config)
        self._layers = sparse_layers(model)
        self._routers = routers(model)
        self._gradients, self._stop = gradients, stop
        self._hooks = ExitStack()
        self._batches: list[list[Routing]] = []
        self._fired: list[tuple[Tensor, Tensor, Tensor, Tensor]] = []
        self._running = False
        self.experts: int = self._routers[0].num_experts

    def __enter__(self) -> Self:
        stack, keep = routed_stack(self._model), self._hooks.enter_context
        self._arguments = list(inspect.signature(stack.forward).parameters)
        keep(stack.register_forward_pre_hook(self._start, with_kwargs=True))
        keep(stack.register_forward_hook(self._finish))
        for layer, router in zip(self._layers, self._routers, strict=True):
            if self._model.config.model_type == SWITCH:
                keep(router.register_forward_hook(self._on_switch_router))
            else:
                keep(router.register_forward_hook(self._on_router))
                keep(layer.experts.register_forward_pre_hook(self._on_experts))
        return self

    def __exit__(self, *_: object) -> None:
        self._hooks.close()

    def take(self) -> list[Routing]:
        """Hand over each batch since the last call, with a generation's steps joined to their prompts."""
        batches, self._batches = self._batches, []
        if not batches:
            raise InputError("Nothing was recorded. Run the model inside the recorder's `with` block.")
        return [steps[0] if len(steps) == 1 else _join(steps) for steps in batches]

    def traces(self) -> Traces:
        """Hand over the requests since the last call, without padding, named by their row numbers."""
        batches = self.take()
        lengths = torch.cat([batch.mask.sum(1) for batch in batches]).cpu().numpy()
        ids, weights, kept = (
            torch.cat([getattr(batch, field)[batch.mask] for batch in batches]).cpu().numpy()
            for field in ("ids", "weights", "kept")
        )
        return Traces(
            ids=ids.astype(np.min_scalar_type(self.experts - 1)),
            offsets=offsets_of(lengths),
            experts=self.experts,
            names=np.arange(len(lengths)).astype(str),
            weights=weights,
            kept=kept,
        )

    def _start(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = dict(zip(self._arguments, args, strict=False)) | kwargs
        tokens, mask = given.get("input_ids"), given.get("attention_mask")
        inputs = given["inputs_embeds"][..., 0] if tokens is None else tokens
        if mask is None:
            mask = torch.ones_like(inputs)
        if not isinstance(mask, Tensor) or mask.ndim != 2:
            raise InputError("The recorder needs a [rows, length] attention mask. Use a dynamic cache.")
        self._mask = mask[:, -inputs.shape[1] :].bool()
        caches = [value for value in given.values() if hasattr(value, "get_seq_length")]
        self._continues = bool(self._batches and caches and caches[0].get_seq_length())
        if self._continues and tokens is not None and tokens.shape[1] == 1:
            # `generate` goes on feeding a finished row, with its end token and then padding.
            ends = getattr(self._model, "generation_config", self._model.config).eos_token_id
            ended = torch.isin(tokens, tokens.new_tensor([] if ends is None else ends))
            steps = self._batches[-1]
            self._mask = self._mask & ~ended & (steps[-1].mask[:, -1:] | (len(steps) == 1))
        self._fired, self._running = [], True

    def _on_switch_router(self, _: nn.Module, __: object, output: tuple[Tensor, Tensor, Tensor]) -> None:
        dispatch, weights, logits = output
        kept, ids = dispatch.max(-1, keepdim=True)
        if not kept.all():
            # A dropped token has an all-zero row, which would read as expert 0. Repeat the router's choice.
            ids = ids.where(kept.bool(), logits.softmax(-1).to(weights.dtype).argmax(-1, keepdim=True))
        self._note(ids, weights, kept.bool(), logits)

    def _on_router(self, _: nn.Module, __: object, output: tuple[Tensor, ...]) -> None:
        self._logits = output[0]

    def _on_experts(self, _: nn.Module, args: tuple[Tensor, ...]) -> None:
        # The ids cannot be derived from the logits: some routers add a bias or choose among groups.
        self._note(args[1], args[2], torch.ones_like(args[1], dtype=torch.bool), self._logits)

    def _note(self, ids: Tensor, weights: Tensor, kept: Tensor, logits: Tensor) -> None:
        # Gradient checkpointing runs each layer again after the pass has finished.
        if self._running:
            shares = self._family.shares(logits.float()) if self._gradients else logits.new_empty(0)
            self._fired.append((ids, weights.detach().float(), kept, shares))
            if self._stop and len(self._fired) == len(self._layers):
                self._finish()
                raise Routed

    def _finish(self, *_: object) -> None:
        fired, self._fired, self._running = self._fired, [], False
        if len(fired) != len(self._layers):
            raise InputError(
                f"Only {len(fired)} of the model's {len(self._layers)} sparse layers reported their routing. "
                "Fused kernels, such as MXFP4's, bypass the hooks: load the model dequantised."
            )
        shape = self._mask.shape
        fields = [
            torch.stack([x.reshape(*shape, x.shape[-1]).to(self._mask.device) for x in layers], 2)
            for layers in zip(*fired, strict=True)
        ]
        if not self._continues:
            self._batches.append([])
        self._batches[-1].append(Routing(self._mask, *fields))


def _join(steps: list[Routing]) -> Routing:
    return Routing(**{name: torch.cat([vars(step)[name] for step in steps], 1) for name in vars(steps[0])})
