import numpy as np
import pytest
import torch
from tiny_models import DECODERS, SWITCH, tiny_family

from routing_monitor.base.errors import InputError
from routing_monitor.collection import Recorder
from routing_monitor.collection.batches import pad
from routing_monitor.models.families import routers, sparse_layers

ROWS = [np.random.default_rng(length).integers(2, 64, length).tolist() for length in (9, 3, 14, 6)]
CPU = torch.device("cpu")


def padded(rows, side="right"):
    if side == "right":
        return dict(zip(("input_ids", "attention_mask"), pad(rows, CPU), strict=True))
    return {name: tensor.flip(1) for name, tensor in padded([row[::-1] for row in rows]).items()}


def record(model, **inputs):
    with Recorder(model) as recorder, torch.no_grad():
        model(**inputs)
    return recorder.traces()


def switch_experts_that_ran(encoder, inputs):
    """`[rows, length, layers]`, or -1 for none: each expert's input is looked up among its layer's tokens."""
    ran = torch.full((*inputs["input_ids"].shape, 2), -1)
    states, hooks = {}, []
    for depth, layer in enumerate(sparse_layers(encoder)):
        hooks.append(layer.register_forward_pre_hook(lambda _, args: states.update(now=args[0])))
        for number, expert in enumerate(layer.experts.values()):

            def note(_, args, depth=depth, number=number):
                ran[..., depth][(states["now"][:, :, None] == args[0]).all(-1).any(-1)] = number

            hooks.append(expert.register_forward_pre_hook(note))
    encoder(**inputs)
    for hook in hooks:
        hook.remove()
    return ran


def decoder_experts_that_ran(model, row):
    """`[tokens, layers, experts]`: an expert ran if its weights get a gradient from the token's output."""
    outputs, layers = [], sparse_layers(model)
    hooks = [layer.experts.register_forward_hook(lambda _, __, out: outputs.append(out)) for layer in layers]
    model(torch.tensor([row]))
    for hook in hooks:
        hook.remove()

    def ran(output, layer):
        (gradient,) = torch.autograd.grad(output.sum(), layer.experts.down_proj, retain_graph=True)
        return gradient.flatten(1).any(1).tolist()

    pairs = list(zip(outputs, layers, strict=True))
    return np.array([[ran(output[token], layer) for output, layer in pairs] for token in range(len(row))])


def as_sets(traces):
    return np.eye(traces.experts, dtype=bool)[traces.ids].any(2)


@pytest.fixture(scope="module", params=DECODERS)
def decoder(request):
    model = tiny_family(request.param)
    if request.param == "deepseek_v3":
        for router in routers(model):
            router.e_score_correction_bias += torch.tensor([0.3, -0.3, 0.1, 0.0])
    return model


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_switch_records_the_experts_that_ran_and_the_tokens_that_were_dropped(dtype):
    encoder = tiny_family(SWITCH, expert_capacity=2).to(dtype).get_encoder()
    inputs = padded([np.random.default_rng(n).permutation(np.arange(2, 64))[:n].tolist() for n in (9, 3, 14)])
    ran = switch_experts_that_ran(encoder, inputs)[inputs["attention_mask"]].numpy()
    traces = record(encoder, **inputs)
    assert traces.lengths.tolist() == [9, 3, 14]
    assert 0 < traces.kept.mean() < 1
    assert np.array_equal(np.where(traces.kept, traces.ids.astype(int), -1)[..., 0], ran)


def test_a_dropped_token_keeps_the_expert_that_it_chose():
    full, roomy = (record(tiny_family(SWITCH, expert_capacity=c).encoder, **padded(ROWS)) for c in (1, 64))
    assert full.ids[:, 0][~full.kept[:, 0]].any()
    assert np.array_equal(full.ids[:, 0], roomy.ids[:, 0])


def test_switch_records_only_the_encoder_during_generation():
    model = tiny_family(SWITCH)
    with Recorder(model) as recorder:
        model.generate(**padded(ROWS), max_new_tokens=3)
    assert np.array_equal(recorder.traces().ids, record(model.encoder, **padded(ROWS)).ids)


@pytest.mark.parametrize("side", ["left", "right"])
def test_decoders_record_the_experts_that_ran(decoder, side):
    traces = record(decoder, **padded(ROWS, side))
    assert traces.lengths.tolist() == [len(row) for row in ROWS]
    assert traces.kept.all()
    assert np.array_equal(
        as_sets(traces), np.concatenate([decoder_experts_that_ran(decoder, r) for r in ROWS])
    )


def test_generation_joins_its_steps_to_the_prompt(decoder):
    prompts = [ROWS[1], ROWS[3]]
    with Recorder(decoder) as recorder:
        output = decoder.generate(**padded(prompts, "left"), max_new_tokens=4, do_sample=False)
    # The last token is sampled but never read.
    read = [prompt + new for prompt, new in zip(prompts, output[:, -4:-1].tolist(), strict=True)]
    expected = np.concatenate([decoder_experts_that_ran(decoder, row) for row in read])
    assert np.array_equal(as_sets(recorder.traces()), expected)


def test_a_finished_row_records_nothing_more():
    model, inputs = tiny_family("mixtral"), padded([ROWS[1], ROWS[3]], "left")
    model.generation_config.eos_token_id = model.generate(**inputs, max_new_tokens=2)[0, -1].item()
    with Recorder(model) as recorder:
        model.generate(**inputs, max_new_tokens=6)
    assert recorder.traces().lengths.tolist() == [3 + 1, 6 + 5]


def test_gradients_reach_every_router(decoder):
    with Recorder(decoder, gradients=True) as recorder:
        decoder(**padded(ROWS))
    (routing,) = recorder.take()
    assert torch.allclose(routing.shares.sum(-1), torch.tensor(1.0))
    gradients = torch.autograd.grad(routing.shares[..., 0].sum(), [r.weight for r in routers(decoder)])
    assert all(gradient.any() for gradient in gradients)


def test_gradient_checkpointing_records_each_token_once():
    model = tiny_family("mixtral").train()
    model.activation_checkpointing_enable()
    with Recorder(model) as recorder:
        model(**padded(ROWS), use_cache=False).logits.sum().backward()
    assert recorder.traces().lengths.tolist() == [len(row) for row in ROWS]


def test_the_hooks_end_with_the_block():
    model = tiny_family("mixtral")
    with Recorder(model) as recorder:
        pass
    model(**padded(ROWS))
    with pytest.raises(InputError, match="Nothing was recorded"):
        recorder.traces()


def test_a_dense_model_is_refused():
    with pytest.raises(InputError, match="llama, which is dense or not supported"):
        Recorder(tiny_family("llama"))
    with pytest.raises(InputError, match="only dense layers"):
        Recorder(tiny_family("qwen3_moe", mlp_only_layers=[0, 1]))


def test_a_hook_that_does_not_fire_is_an_error():
    model = tiny_family("gpt_oss")
    sparse_layers(model)[1].forward = lambda states: (states, None)
    with pytest.raises(InputError, match="Only 1 of the model's 2 sparse layers"):
        record(model, **padded(ROWS))
