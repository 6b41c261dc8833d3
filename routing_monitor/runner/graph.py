"""From a plan's cells to the stages that produce their evidence."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from routing_monitor.reports import RENDER_LIBRARIES
from routing_monitor.runner.stage import Code, Stage
from routing_monitor.runner.stages.task import Task
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.cells import Cell, decision_cells, expand
from routing_monitor.schema.claims import Side
from routing_monitor.schema.data import Slice, Treatment
from routing_monitor.schema.model import Weights
from routing_monitor.schema.monitor import HIDDEN_STATE
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import Provenance, Registration
from routing_monitor.schema.reads import Scoring, Source, behaviour_inputs, collection, owner, source

_DATA = "data models traces runner/stages/places.py runner/stages/task.py schema/data.py schema/model.py"
_MODEL = f"{_DATA} collection training schema/training.py"
_TRACES = "traces ladder detection stats/metrics.py runner/stages/places.py runner/stages/reader.py"
_TORCH = "numpy pyarrow torch transformers tokenizers peft"
_LEARN = "numpy scipy scikit-learn"
_VERDICTS = f"{_TRACES} runner/stages/detect.py gates stats schema"

ROWS = Code("model", "rows", _MODEL, "numpy pyarrow transformers tokenizers")
TRAIN = Code("model", "train", _MODEL, _TORCH, on_device=True)
COLLECT = Code("model", "collect", _MODEL, _TORCH, on_device=True)
DETECT = Code("detect", "detect", _TRACES, _LEARN)
TOTALS = Code("detect", "totals", _TRACES, _LEARN)
PROBE = Code("probe", "probe", f"{_DATA} {_TRACES} privacy", f"{_LEARN} {_TORCH}")
SEQUENCE = Code("verdicts", "detect_if_earned", _VERDICTS, f"{_LEARN} torch")
RESULTS = Code("verdicts", "results", _VERDICTS, f"{_LEARN} statsmodels")
DEPLOY = Code("verdicts", "deploy", _VERDICTS, _LEARN)
REPORT = Code("report", "report", "reports schema", " ".join(RENDER_LIBRARIES))
FINAL = (RESULTS, DEPLOY)


def study_stages(registration: Registration) -> list[Stage]:
    """All stages but the report, which needs the digests of the others."""
    plan = registration.plan
    stages = evidence_stages(registration, expand(plan), plan.seeds.held_out)
    files = layout.evidence_files(plan)
    names = [stage.name for stage in stages if stage.code != TRAIN]
    return [
        *stages,
        Stage("results", RESULTS, {"registration": registration, "evidence": files}, names),
        Stage("deploy", DEPLOY, {"plan": plan}, ["results", *names]),
    ]


def report_stage(registration: Registration, provenance: Provenance) -> Stage:
    return Stage("report", REPORT, {"registration": registration, "provenance": provenance}, ["results"])


def evidence_stages(registration: Registration, cells: Collection[Cell], seeds: list[int]) -> list[Stage]:
    """The stages for these cells and these held-out seeds, in the order in which to start them."""
    plan, trigger = registration.plan, registration.plan.trigger
    words = (*trigger.pool, *trigger.placebos) if plan.model.tiny else ()
    data = plan.data.model_copy(update={"credit": ""})
    task = Task(data, trigger.files, trigger.target_label, registration.split, words)
    studied, sources = collection(plan, cells, seeds)
    hidden = {s for cell in cells if cell.rung == HIDDEN_STATE for s in Scoring.of(plan, cell).sources}

    rows = {
        "triggers": [_treatment(plan, seed, sources) for seed in plan.seeds.all],
        "slices": _slices(plan, sources),
        "candidates": max((p.pool for p in plan.probes.values() if p.attack == "retrieval"), default=0),
    }
    lineages = {tuple(_lineage(plan, name, seed)): (name, seed) for name, seed in studied}
    trained = [_train(plan, task, *lineages[each]) for each in sorted(lineages, key=len) if each]

    traffic = source(plan, Side(plan.reference or studied[0][0], "plain"), seeds[0], "all")
    hidden |= {traffic} if HIDDEN_STATE in plan.rungs else set()
    by_owner = defaultdict[str, list[Source]](list)
    for each in dict.fromkeys([*sources, traffic]):
        by_owner[each.owner].append(each)

    def read(name: str, seed: int) -> dict[str, Source]:
        return {i: source(plan, Side(name, i), seed, "all") for i in behaviour_inputs(plan, name)}

    loads = [(name, each) for name, seed in studied if seed in seeds for each in read(name, seed).values()]
    matched = [(each["trigger"], each[plan.neutral_input]) for each in (read(*pair) for pair in studied)]
    totals = {"rungs": plan.rungs, "traffic": traffic, "loads": loads, "matched": matched}
    return [
        Stage("rows", ROWS, {"model": plan.model, "data": task, **rows}),
        *trained,
        *(_collect(plan, task, group, hidden) for group in by_owner.values()),
        *_scoring(plan, task, cells),
        Stage("totals", TOTALS, totals, [f"collect.{name}" for name in by_owner]),
    ]


def _lineage(plan: Plan, name: str, seed: int | None) -> list[str]:
    """The stored tensors that make up a checkpoint, its parent's first."""
    recipe = plan.recipes[name]
    if recipe.load:
        return []
    before = _lineage(plan, recipe.parent, seed) if recipe.parent else []
    return [*before, owner(plan.stored_as[name], None if plan.is_shared(name) else seed)]


def _parent_seed(plan: Plan, seed: int | None) -> int:
    shared = plan.training.parent_seed
    return (seed or 0) if shared == "each" else shared


def _treatment(plan: Plan, seed: int, sources: Iterable[Source] = ()) -> Treatment:
    """The seed's trigger and placebo, with its fresh placebo only where a source reads one."""
    read = any(each.input == "fresh_placebo" for each in sources)
    return plan.treatment(seed).model_copy(update={} if read else {"fresh_placebo": None})


def _slices(plan: Plan, sources: Iterable[Source]) -> dict[str, Slice]:
    return {each.rows: plan.slices[each.rows] for each in sources if each.rows in plan.slices}


def _train(plan: Plan, task: Task, name: str, seed: int) -> Stage:
    recipe, lineage, parent_seed = plan.recipes[name], _lineage(plan, name, seed), _parent_seed(plan, seed)
    # Training is never told of the test split, so it cannot depend on it.
    untested = {"test": None}
    data = task._replace(
        data=task.data.model_copy(update=untested | {"scored_rows": None}),
        rewrites=task.rewrites and task.rewrites.model_copy(update=untested),
        split="dev",
    )
    settings = {
        "model": plan.model,
        "data": data,
        "lineage": lineage,
        "recipe": recipe.essence,
        "schedule": plan.training.children if recipe.parent else plan.training.parent,
        "parent_rows": plan.training.parent.rows,
        "parent_seed": parent_seed,
        "trigger": _treatment(plan, seed) if recipe.parent else None,
        "seed": seed if recipe.parent else parent_seed,
    }
    needs = [f"train.{each}" for each in lineage[:-1]]
    return Stage(f"train.{lineage[-1]}", TRAIN, settings, needs, after=["rows"], alone=plan.is_shared(name))


def _stored(plan: Plan, name: str, seed: int | None) -> Weights | None:
    recipe = plan.recipes[name]
    if not recipe.load:
        return None
    return recipe.load[
        0 if seed is None or len(recipe.load) == 1 else (recipe.seeds or plan.seeds.all).index(seed)
    ]


def _collect(plan: Plan, task: Task, sources: list[Source], hidden: set[Source]) -> Stage:
    name, seed = sources[0].checkpoint, sources[0].seed
    lineage = _lineage(plan, name, seed)
    settings = {
        "model": plan.model,
        "data": task,
        "lineage": lineage,
        "stored": _stored(plan, name, seed),
        "parent_seed": _parent_seed(plan, seed),
        "trigger": None if seed is None else _treatment(plan, seed, sources),
        "slices": _slices(plan, sources),
        "sources": sources,
        "hidden": [each for each in sources if each in hidden],
    }
    needs = [f"train.{each}" for each in lineage]
    return Stage(f"collect.{sources[0].owner}", COLLECT, settings, needs, after=["rows"])


def _scoring(plan: Plan, task: Task, cells: Iterable[Cell]) -> Iterator[Stage]:
    batches = defaultdict[str, dict[str, Cell]](dict)
    for cell in cells:
        batches[layout.batch(cell)][layout.scores_key(plan, cell)] = cell
    for name, members in batches.items():
        first = next(iter(members.values()))
        scorings = {key: Scoring.of(plan, cell) for key, cell in members.items()}
        needs = sorted({f"collect.{s.owner}" for scoring in scorings.values() for s in scoring.sources})
        settings: dict[str, Any] = {"file": layout.scores_file(name), "rung": first.rung, "cells": scorings}
        if first.protocol == "probe":
            probes = {key: plan.attacks[cell.comparison] for key, cell in members.items()}
            yield Stage(name, PROBE, settings | {"model": plan.model, "data": task, "probes": probes}, needs)
            continue
        code, settings = DETECT, settings | {"detector": first.detector}
        if first.detector == "sequence":
            deciding = sorted({layout.batch(cell) for cell in decision_cells(plan)})
            code, needs = SEQUENCE, needs + [f"detect.{each}" for each in deciding]
            settings |= {"plan": plan, "evidence": [layout.ROWS_FILE, *map(layout.scores_file, deciding)]}
        yield Stage(f"detect.{name}", code, settings, needs)
