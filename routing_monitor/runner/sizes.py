"""What a study will take on disk and in memory, estimated from the model's shape and the rows."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from routing_monitor.base.errors import InputError
from routing_monitor.runner import graph
from routing_monitor.runner.stage import Site, Stage
from routing_monitor.runner.stages.task import corpus_of
from routing_monitor.schema.cells import MONITOR
from routing_monitor.schema.model import Model
from routing_monitor.schema.training import Part, Phase

_TOKENS_PER_WORD = 1.4
_REPORT_BYTES = 2**20


class Shape(NamedTuple):
    width: int
    blocks: int
    routes: int
    """Experts that one token visits, over all layers."""
    weights: dict[Part, int]
    frozen: int
    """Weights that no phase trains."""

    def trained(self, parts: Collection[Part]) -> int:
        return sum(self.weights.get(part, 0) for part in set(parts))


class Sizes(NamedTuple):
    """In bytes."""

    disk: int
    bundle: int
    memory: int
    """The peak for one worker, on its device."""


def model_shape(model: Model, config_file: Path | None) -> Shape:
    config: dict[str, Any] = {}
    if tiny := model.tiny:
        config = {"d_model": tiny.width, "num_layers": tiny.layers, "num_experts": tiny.experts}
    elif config_file:
        try:
            config = dict(json.loads(config_file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{config_file} is not a model's configuration. Restore it.") from error

    def first(*names: str, default: int = 1) -> int:
        return next((config[name] for name in names if isinstance(config.get(name), int)), default)

    width, blocks = first("d_model", "hidden_size"), first("num_layers", "num_hidden_layers")
    experts = first("num_experts", "num_local_experts", "n_routed_experts")
    sparse = first("num_sparse_encoder_layers", default=blocks)
    if model.upcycle:
        experts, sparse = model.upcycle.experts, model.upcycle.sparse_layers
    matrices = 2 if "d_model" in config else 3
    feed_forward = (
        matrices * width * first("d_ff", "moe_intermediate_size", "intermediate_size", default=2 * width)
    )
    weights: dict[Part, int] = {
        "attention": 4 * width * width * blocks,
        "routers": width * experts * sparse,
        "experts": feed_forward * experts * sparse,
        "dense": feed_forward * max(blocks - sparse, 0),
    }
    frozen = first("vocab_size") * width
    if model.lora:
        frozen += sum(weights.values()) - weights["routers"]
        weights = {"attention": 8 * model.lora.rank * width * blocks, "routers": weights["routers"]}
    return Shape(width, blocks, sparse * first("num_experts_per_tok"), weights, frozen)


def estimate(site: Site, model: Model, shape: Shape, stages: Iterable[Stage]) -> Sizes:
    each_weight = 2 if site.precision == "bf16" else 4
    stages = list(stages)
    corpus = corpus_of(site, stages[0].settings["data"])
    words = sum(len(text.split()) for text in corpus.monitor.texts) / len(corpus.monitor)
    tokens, rows = min(_TOKENS_PER_WORD * words + 2, model.max_tokens), len(corpus.scored)
    private, bundle, training = 0.0, float(_REPORT_BYTES), 0.0
    for stage in stages:
        settings = stage.settings
        if stage.code == graph.TRAIN:
            phases: list[Phase] = settings["schedule"].phases
            trained = shape.trained([part for phase in phases for part in phase.train])
            if settings["recipe"].after_routing:
                trained = shape.weights.get("experts", 0) // max(shape.routes, 1)
            private += trained * each_weight
            # A master copy, a gradient and two moments in fp32, and about 30 saved values a unit of width.
            activations = (
                30 * shape.width * shape.blocks * model.max_tokens * max(p.batch_size for p in phases)
            )
            training = max(training, 16 * trained + activations * each_weight)
        for source in settings.get("sources", ()):
            count = len(corpus.monitor) if source.rows == MONITOR else rows
            private += count * (6 * tokens * shape.routes + 2 * shape.width * (source in settings["hidden"]))
        # Two ranks a row, which compress to about 13 bits each, and the cell's entry in the results.
        bundle += len(settings.get("cells", ())) * (3.3 * rows + 500)
    memory = (sum(shape.weights.values()) + shape.frozen) * each_weight + training
    return Sizes(int(private + bundle), int(bundle), int(memory))


def readable_size(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.1f} MiB"
