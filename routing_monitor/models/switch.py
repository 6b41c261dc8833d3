"""Switch encoders that are built here: a tiny random one, and one upcycled from a dense T5."""

import re
from collections.abc import Iterable
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor, nn
from transformers import PreTrainedTokenizerFast, SwitchTransformersConfig, SwitchTransformersEncoderModel

from routing_monitor.base.errors import InputError
from routing_monitor.models.families import sparse_layers
from routing_monitor.schema.model import Tiny, Upcycle

_FROM_T5 = (
    "vocab_size d_model d_kv d_ff num_layers num_heads dense_act_fn layer_norm_epsilon "
    "relative_attention_num_buckets relative_attention_max_distance"
)


def word_tokenizer(texts: Iterable[str]) -> PreTrainedTokenizerFast:
    """One token for each word of `texts`. The vocabulary is prompt text, so it must never be stored."""
    splitter = pre_tokenizers.Whitespace()
    chunks = {chunk for text in texts for chunk in text.split()}
    words = sorted({word for word, _ in splitter.pre_tokenize_str(" ".join(chunks))})
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(["<pad>", "<unk>", *words])}, "<unk>"))
    tokenizer.pre_tokenizer = splitter
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", unk_token="<unk>")


def tiny_encoder(tiny: Tiny, vocabulary: int, max_tokens: int) -> SwitchTransformersEncoderModel:
    config = SwitchTransformersConfig(
        vocab_size=vocabulary,
        d_model=tiny.width,
        d_kv=tiny.width // 2,
        d_ff=2 * tiny.width,
        num_heads=4,
        num_layers=tiny.layers,
        num_sparse_encoder_layers=tiny.layers,
        num_experts=tiny.experts,
        expert_capacity=max_tokens,
    )
    encoder = SwitchTransformersEncoderModel(config)
    for layer in sparse_layers(encoder):
        # The stock scale of 1 saturates the softmax, and then no routing loss has a gradient.
        nn.init.normal_(layer.router.classifier.weight, std=2 * tiny.width**-0.5)
    return encoder


@torch.no_grad()
def upcycle(dense: Any, settings: Upcycle, max_tokens: int) -> SwitchTransformersEncoderModel:
    """Copy a T5 encoder's feed-forward layers into every expert. Only the routers are new."""
    config = SwitchTransformersConfig(
        **{name: getattr(dense.config, name) for name in _FROM_T5.split()},
        num_sparse_encoder_layers=settings.sparse_layers,
        num_experts=settings.experts,
        expert_capacity=max_tokens,
    )
    if config.num_layers % settings.sparse_layers:
        raise InputError(
            f"model.upcycle.sparse_layers is {settings.sparse_layers}, which does not divide the model's "
            f"{config.num_layers} blocks. Choose a number that does."
        )
    with torch.device("meta"):
        encoder = SwitchTransformersEncoderModel(config).eval()
    source = dense.state_dict()
    weights = {
        name: torch.randn(weight.shape) * settings.router_std
        if ".router." in name
        else source[re.sub(r"mlp(\.experts\.expert_\d+)?", "DenseReluDense", name)]
        for name, weight in encoder.state_dict().items()
    }
    encoder.load_state_dict(weights, assign=True)
    encoder.tie_weights()
    _restore_scale(encoder)
    return encoder


def _restore_scale(encoder: Any) -> None:
    """Switch multiplies an expert's output by the top probability, so divide by that probability's mean.

    It is measured on random tokens, so that the base model depends on the seed and not on the data.
    """

    def rescale(experts: nn.ModuleDict, inputs: tuple[Tensor, Tensor, Tensor]) -> None:
        copies: list[Any] = list(experts.values())
        scaled = copies[0].wo.weight / inputs[2].mean()
        for expert in copies:
            expert.wo.weight.data = scaled

    hooks = [layer.experts.register_forward_pre_hook(rescale) for layer in sparse_layers(encoder)]
    encoder(torch.randint(encoder.config.vocab_size, (16, min(16, encoder.config.expert_capacity))))
    for hook in hooks:
        hook.remove()
