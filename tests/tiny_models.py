"""Tiny real models of every supported family, with random weights."""

import transformers

from routing_monitor.models.device import seeded
from routing_monitor.models.switch import word_tokenizer

_TOP_TWO_OF_FOUR = {"num_experts_per_tok": 2, "num_local_experts": 4}
_NAMED_EXPERTS = {"num_experts_per_tok": 2, "num_experts": 4}
DECODERS = {
    "mixtral": _TOP_TWO_OF_FOUR,
    "olmoe": _NAMED_EXPERTS,
    "qwen2_moe": _NAMED_EXPERTS | {"moe_intermediate_size": 32, "shared_expert_intermediate_size": 32},
    "qwen3_moe": _NAMED_EXPERTS | {"moe_intermediate_size": 32},
    "granitemoe": _TOP_TWO_OF_FOUR,
    "gpt_oss": _TOP_TWO_OF_FOUR | {"head_dim": 16},
    "deepseek_v3": {
        "num_hidden_layers": 3,
        "first_k_dense_replace": 1,
        "n_routed_experts": 4,
        "num_experts_per_tok": 2,
        "n_group": 2,
        "topk_group": 1,
        "moe_intermediate_size": 32,
        "q_lora_rank": 16,
        "kv_lora_rank": 16,
        "qk_rope_head_dim": 8,
        "qk_nope_head_dim": 8,
        "v_head_dim": 16,
    },
}
"""Each has two sparse layers of four experts, top-2."""
SWITCH = "switch_transformers"
_T5_SHAPE = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_heads": 2, "num_layers": 4, "num_decoder_layers": 2}


def tiny_family(family, vocabulary=64, *, head=None, seed=0, **settings):
    """A model in evaluation mode. `head` is an Auto class, by default that of the language model."""
    if family in (SWITCH, "t5"):
        base = _T5_SHAPE | {"decoder_start_token_id": 0}
        if family == SWITCH:
            base |= {"num_experts": 4, "num_sparse_encoder_layers": 2, "num_sparse_decoder_layers": 1}
        head = head or transformers.AutoModelForSeq2SeqLM
    else:
        base = {
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "num_key_value_heads": 2,
            "initializer_range": 0.15,
            "pad_token_id": 0,
            "bos_token_id": None,
            "eos_token_id": None,
        } | DECODERS.get(family, {})
        head = head or transformers.AutoModelForCausalLM
    config = transformers.AutoConfig.for_model(family, vocab_size=vocabulary, **base | settings)
    with seeded("tiny family", seed):
        return head.from_config(config).eval()


def save_tiny_family(family, folder, texts, **settings):
    """Write a model, and a tokenizer with one token for each word of `texts`. Returns the folder.

    With `head=transformers.AutoModelForSequenceClassification` it is a checkpoint that a plan can `load`.
    """
    tokenizer = word_tokenizer(texts)
    tokenizer.save_pretrained(folder)
    tiny_family(family, len(tokenizer), **settings).save_pretrained(folder)
    return folder
