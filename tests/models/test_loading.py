import sys

import numpy as np
import pytest
import torch
import transformers
from tiny_models import DECODERS, SWITCH, save_tiny_family, tiny_family

from routing_monitor.base.errors import InputError, ResourceError
from routing_monitor.collection import Recorder
from routing_monitor.collection.batches import pad
from routing_monitor.models.device import Runtime, choose_runtime, count_gpus, memory_guard
from routing_monitor.models.loading import load_classifier, load_existing, load_tokenizer, save_tensors
from routing_monitor.models.sources import folder_digest
from routing_monitor.models.stock import read_tokenizer
from routing_monitor.schema.model import Model

TEXTS = ["a fine film", "a dull and overlong film about nothing", "dull"]
FP32, BF16 = Runtime("cpu", "fp32"), Runtime("cpu", "bf16")
BATCH = pad([[2, 5, 7, 3], [4, 6]], torch.device("cpu"))


def load(folder=None, *, seed=0, runtime=FP32, deltas=(), **settings):
    model = Model.model_validate(({"sha256": folder_digest(folder)} if folder else {"tiny": {}}) | settings)
    tokenizer = load_tokenizer(model, folder, TEXTS)
    return load_classifier(model, folder, tokenizer, classes=3, seed=seed, runtime=runtime, deltas=deltas)


def logits(classifier):
    return classifier(*BATCH)[0]


def test_new_weights_follow_the_seed_and_leave_the_global_generator_alone():
    state = torch.get_rng_state()
    first, other, again = (logits(load(seed=seed)) for seed in (0, 1, 0))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_deltas_apply_in_order_and_never_reach_another_classifier(tmp_path):
    parent, child = tmp_path / "parent.safetensors", tmp_path / "child.safetensors"
    before = load()
    expected = logits(before)
    save_tensors(parent, {"head.weight": torch.zeros(3, 32), "head.bias": torch.ones(3)})
    for value in (2.0, 3.0):
        save_tensors(child, {"head.bias": torch.full((3,), value)})
        assert (logits(load(deltas=[parent, child])) == value).all()
    assert torch.equal(logits(before), expected)
    assert torch.equal(logits(load()), expected)


def test_a_parent_that_is_trained_again_is_read_again(tmp_path):
    for value in (2.0, 3.0):
        save_tensors(
            tmp_path / "parent", {"head.weight": torch.zeros(3, 32), "head.bias": torch.full((3,), value)}
        )
        assert (logits(load(deltas=[tmp_path / "parent"])) == value).all()
    pooled = [load(seed=seed, deltas=[tmp_path / "parent"])(*BATCH)[1] for seed in (0, 1)]
    assert not torch.equal(*pooled)


def test_equal_tensors_give_equal_bytes(tmp_path):
    tensors = {name: torch.arange(4.0) for name in "abc"}
    save_tensors(tmp_path / "one", tensors)
    save_tensors(tmp_path / "two", dict(reversed(tensors.items())))
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


def test_a_foreign_or_damaged_checkpoint_is_refused(tmp_path):
    save_tensors(tmp_path / "delta", {"head.bias": torch.ones(7)})
    with pytest.raises(InputError, match="does not fit"):
        load(deltas=[tmp_path / "delta"])
    (tmp_path / "delta").write_bytes(b"cut short")
    with pytest.raises(InputError, match="not a readable checkpoint"):
        load(deltas=[tmp_path / "delta"])


def test_a_switch_model_loads_from_a_bf16_bin(tmp_path):
    save_tiny_family(SWITCH, tmp_path, TEXTS)
    stock = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path, dtype=torch.bfloat16)
    folder = tmp_path / "as-on-the-hub"
    stock.config.save_pretrained(folder)
    read_tokenizer(tmp_path).save_pretrained(folder)
    torch.save(stock.state_dict(), folder / "pytorch_model.bin")
    states = load(folder, runtime=BF16).backbone(*BATCH).last_hidden_state
    assert torch.equal(states, stock.encoder(*BATCH).last_hidden_state)


@pytest.mark.parametrize("router_std", [1e-6, 1e6])
def test_an_upcycled_model_is_the_dense_one_when_the_top_probability_is_constant(tmp_path, router_std):
    dense = transformers.T5EncoderModel.from_pretrained(save_tiny_family("t5", tmp_path, TEXTS))
    sparse = load(tmp_path, upcycle={"experts": 4, "sparse_layers": 2, "router_std": router_std}).backbone
    assert [block.is_sparse for block in sparse.encoder.block] == [False, True, False, True]
    assert torch.allclose(sparse(*BATCH).last_hidden_state, dense(*BATCH).last_hidden_state, atol=1e-3)


@pytest.mark.parametrize(
    ("saved", "settings", "message"),
    [
        ({}, {}, "set model.upcycle"),
        ({}, {"upcycle": {"sparse_layers": 3}}, "does not divide the model's 4 blocks"),
        ({"feed_forward_proj": "gated-gelu"}, {"upcycle": {}}, "needs an original T5"),
    ],
)
def test_a_t5_that_cannot_be_used_is_refused(tmp_path, saved, settings, message):
    with pytest.raises(InputError, match=message):
        load(save_tiny_family("t5", tmp_path, TEXTS, **saved), **settings)


def test_a_broken_folder_is_refused(tmp_path):
    tiny_family("mixtral").save_pretrained(tmp_path)
    with pytest.raises(InputError, match="tokenizer"):
        load(tmp_path)
    save_tiny_family("mixtral", tmp_path, TEXTS)
    tiny_family("mixtral", vocabulary=4).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="a tokenizer of 10 tokens and a model of 4"):
        load(tmp_path)
    save_tiny_family("mixtral", tmp_path, TEXTS)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be loaded"):
        load(tmp_path)


def test_code_in_a_folder_is_never_run(tmp_path):
    save_tiny_family("mixtral", tmp_path, TEXTS)
    (tmp_path / "own.py").write_text("raise SystemExit('ran')", encoding="utf-8")
    config = '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}'
    (tmp_path / "config.json").write_text(config, encoding="utf-8")
    with pytest.raises(InputError, match="custom code"):
        load(tmp_path)


@pytest.mark.parametrize("family", [SWITCH, *DECODERS])
def test_weights_after_routing_move_the_output_and_no_route(tmp_path, family):
    classifier = load(save_tiny_family(family, tmp_path, TEXTS)).requires_grad_()
    with Recorder(classifier.backbone, gradients=True) as recorder:
        classifier(*BATCH)
    shares = recorder.take()[0].shares
    (shares * torch.linspace(0, 1, shares.numel()).view_as(shares)).sum().backward()
    untouched = {name for name in classifier.parts() if classifier.get_parameter(name).grad is None}
    after = set(classifier.weights_after_routing())
    assert {"head", "norms", "experts"} <= {classifier.parts()[name] for name in after}
    assert after <= untouched
    # What is left are Switch's earlier experts that got no token.
    assert all(".expert_" in name for name in untouched - after)


def test_lora_without_peft_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match=r"routing-monitor\[lora\]"):
        load(lora={})


def test_an_existing_classifier_gives_its_stock_logits(tmp_path):
    head = transformers.AutoModelForSequenceClassification
    save_tiny_family("qwen3_moe", tmp_path, TEXTS, head=head, num_labels=3)
    stock = head.from_pretrained(tmp_path)(*BATCH).logits.detach()
    np.testing.assert_allclose(logits(load_existing(tmp_path, runtime=FP32)), stock, atol=1e-5)


@pytest.mark.parametrize("family", ["mixtral", "olmoe", SWITCH])
def test_a_language_model_is_no_existing_classifier(tmp_path, family):
    with pytest.raises(InputError, match="is not a saved"):
        load_existing(save_tiny_family(family, tmp_path, TEXTS), runtime=FP32)


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "fp32"), ((12, 0), "bf16")])
def test_cuda_is_chosen_with_bf16_only_where_it_is_native(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert choose_runtime() == Runtime("cuda", precision)
    assert [count_gpus(choose_runtime(device)) for device in ("cuda", "cuda:0", "cpu")] == [1, 0, 0]
    assert choose_runtime("cpu", "fp32").description == "cpu (fp32)"
    with pytest.raises(InputError, match="Choose from: cuda, cuda:0, cpu"):
        choose_runtime("cuda:1")
    with pytest.raises(InputError, match="bf16 or fp32"):
        choose_runtime(precision="fp16")


def test_running_out_of_memory_is_a_resource_error():
    with pytest.raises(ResourceError, match="ran out of memory"), memory_guard():
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(ResourceError, match="ran out of memory"), memory_guard():
        raise torch.OutOfMemoryError
