"""The first study file: the packaged template, fitted to a user's data and model."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml
import yamlcore

from routing_monitor.data import Encoder, check_triggers, load_corpus
from routing_monitor.runner.scaffold import task, weights, words
from routing_monitor.runner.scaffold.writing import scalar
from routing_monitor.schema.plan import Plan

PARENT_ROWS, CHILD_ROWS = 4000, 2400
"""The most rows to train on, so that a first run on a large file ends in minutes."""
TOKEN_LIMITS = (64, 128, 256)
TOKENS_PER_WORD = 1.6
"""An estimate for t5-small, whose tokenizer `init` does not download."""


def first_study(directory: Path, data: Path | None, model: Path | None) -> str:
    source = data or model
    if source is None:
        return _render({})
    usual = _plan({})
    name = re.sub(r"[^a-z0-9_]+", "-", source.resolve().stem.lower()).strip("_-")[:40]
    values: dict[str, Any] = {"name": name or "study"}
    if data:
        values["data"], values["target"] = task.declare(data, directory, usual.data.monitor_rows)
    tokenizer = None
    if model:
        values["model"], tokenizer = weights.declare(model, directory)

    plan = _plan(values)
    paths = {plan.data.file.sha256: data} if plan.data.file and data else {}
    dev, test = (load_corpus(plan.data, None, plan.trigger.target_label, paths, s) for s in ("dev", "test"))
    texts = dev.train.texts + dev.monitor.texts + dev.scored.texts + test.scored.texts
    if data:
        long = TOKENS_PER_WORD * np.percentile([text.count(" ") + 1 for text in texts], 95)
        values["max_tokens"] = next((limit for limit in TOKEN_LIMITS if limit >= long), TOKEN_LIMITS[-1])
        values["parent_rows"] = min(PARENT_ROWS, 2 * len(dev.train) // 3)
        values["children_rows"] = min(CHILD_ROWS, len(dev.train))
        # The cued checkpoint puts the trigger only in target rows, so there must be enough of them.
        usual_share = max(checkpoint.insert for checkpoint in usual.checkpoints.values())
        values["insert"] = min(usual_share, round(float(np.mean(dev.train.labels == dev.target)) / 2, 3))

    encoder = Encoder(tokenizer, _plan(values).model.max_tokens) if model else None
    pool = usual.trigger.pool
    chosen = words.choose(pool + usual.trigger.placebos, texts, encoder.tokeniser if encoder else None)
    for key, entries in (("pool", chosen[: len(pool)]), ("placebos", chosen[len(pool) :])):
        values[key] = ", ".join(map(scalar, entries))
    if encoder:
        plan = _plan(values)
        check_triggers(dev, encoder, [plan.treatment(seed) for seed in plan.seeds.all])
    return _render(values)


def _render(values: dict[str, Any]) -> str:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["scalar"] = scalar
    template = files(__package__).joinpath("study.yaml.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(values)


def _plan(values: dict[str, Any]) -> Plan:
    return Plan.model_validate(yaml.load(_render(values), yamlcore.CoreLoader))
