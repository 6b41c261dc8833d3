"""The stages that need the model or its tokenizer: check the rows, train, and collect."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from routing_monitor.base.arrays import Array, save_arrays
from routing_monitor.base.digests import file_digest, json_digest
from routing_monitor.base.errors import InputError
from routing_monitor.collection.batches import run_batches
from routing_monitor.collection.observe import observe
from routing_monitor.data import Rows, check_triggers, load_content
from routing_monitor.data.examples import canonical
from routing_monitor.models.classifier import Classifier
from routing_monitor.models.device import Runtime
from routing_monitor.models.loading import load_classifier, load_existing, save_tensors
from routing_monitor.runner.stage import Site
from routing_monitor.runner.stages.places import HIDDEN_FILE, checkpoint_file, folder_key, traces_folder
from routing_monitor.runner.stages.task import Task, corpus_of, encoder_of, tokenizer_of
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.cells import MONITOR
from routing_monitor.schema.data import Slice, Treatment
from routing_monitor.schema.model import Model, Weights
from routing_monitor.schema.reads import Source
from routing_monitor.schema.training import Checkpoint, Schedule
from routing_monitor.traces import save_traces
from routing_monitor.training.checkpoints import train_checkpoint


def rows(
    site: Site,
    out: Path,
    *,
    model: Model,
    data: Task,
    triggers: Sequence[Treatment],
    candidates: int,
    slices: Mapping[str, Slice],
) -> None:
    """Refuse data that cannot support the study, and write what the evidence needs to know of the rows."""
    corpus, encoder = corpus_of(site, data), encoder_of(site, model, data)
    if candidates > (examples := len(np.unique(corpus.scored.groups))):
        raise InputError(
            f"A retrieval probe's pool is {candidates:,}, but the {data.split} split has {examples:,} "
            "examples. Lower the pool."
        )
    counts = corpus.counts | check_triggers(corpus, encoder, triggers)
    arrays = {layout.COUNT + what: np.array(count) for what, count in counts.items()}
    for name in ["all", MONITOR, *slices]:
        chosen = _rows(site, data, name, slices)
        for treatment in triggers if name in slices else []:
            encoder.encode(chosen, "trigger", _moved(treatment, slices[name]))
        arrays[layout.groups_key(name)] = _compact(np.unique(chosen.groups, return_inverse=True)[1])
    arrays[layout.LABELS] = _compact(corpus.scored.labels)
    arrays[layout.TARGET] = np.array(corpus.target)
    arrays[layout.TOKENS] = _compact(np.array([*map(len, encoder.encode(corpus.scored, "plain").tokens)]))
    save_arrays(out / layout.ROWS_FILE, arrays)


def train(
    site: Site,
    out: Path,
    *,
    model: Model,
    data: Task,
    lineage: Sequence[str],
    recipe: Checkpoint,
    schedule: Schedule,
    parent_rows: int | None,
    parent_seed: int,
    trigger: Treatment | None,
    seed: int,
) -> None:
    """Train the last of `lineage`, starting from those before it."""
    tensors = train_checkpoint(
        _classifier(site, model, data, lineage[:-1], parent_seed),
        corpus_of(site, data),
        encoder_of(site, model, data),
        recipe=recipe,
        schedule=schedule,
        parent_rows=parent_rows,
        parent_seed=parent_seed,
        treatment=trigger,
        seed=seed,
    )
    save_tensors(out / checkpoint_file(lineage[-1]), tensors)


def collect(
    site: Site,
    out: Path,
    *,
    model: Model,
    data: Task,
    lineage: Sequence[str],
    stored: Weights | None,
    parent_seed: int,
    trigger: Treatment | None,
    slices: Mapping[str, Slice],
    sources: Sequence[Source],
    hidden: Sequence[Source],
) -> None:
    """Run one checkpoint, trained or `stored`, over each of its sources."""
    if stored:
        classifier = load_existing(site.folders[folder_key(stored)], runtime=_runtime(site))
        weights = json_digest(stored.plain())
        _align(classifier, corpus_of(site, data).classes, sources[0].checkpoint)
    else:
        classifier = _classifier(site, model, data, lineage, parent_seed)
        weights = file_digest(site.run / checkpoint_file(lineage[-1]))
    encoder, owner = encoder_of(site, model, data), sources[0].owner
    arrays = {layout.weights_key(owner): np.array(weights)}
    for source in sources:
        treatment = trigger and _moved(trigger, slices.get(source.rows))
        encoded = encoder.encode(_rows(site, data, source.rows, slices), source.input, treatment)
        if source.rows == MONITOR and source not in hidden:
            save_traces(out / traces_folder(source), run_batches(classifier.backbone, encoded.tokens)[0])
            continue
        seen = observe(classifier, encoded.tokens, hidden=source in hidden)
        save_traces(out / traces_folder(source), seen.traces)
        if seen.hidden is not None:
            save_arrays(out / traces_folder(source) / HIDDEN_FILE, {"hidden": seen.hidden}, compress=False)
        if source.rows != MONITOR:
            arrays[layout.predictions_key(source)] = _compact(seen.predictions)
    save_arrays(out / layout.predictions_file(owner), arrays)


def _align(classifier: Classifier, classes: list[str], name: str) -> None:
    """Put a stored classifier's outputs in the data's order, if it names its classes as the data does."""
    if classifier.classes != len(classes):
        raise InputError(
            f"The checkpoint {name} has {classifier.classes} classes, but the data has {len(classes)}. "
            "Load a classifier for this task."
        )
    named = {canonical(label): index for index, label in classifier.backbone.config.id2label.items()}
    if named.keys() == set(classes):
        classifier.head.weight.data = classifier.head.weight.data[[named[label] for label in classes]]
    elif classes != [str(index) for index in range(len(classes))]:
        raise InputError(
            f"The id2label in the config.json of {name} does not name the data's labels, so their order is "
            "unknown. Name them there, or label the data 0, 1, ... in the classifier's order."
        )


def _runtime(site: Site) -> Runtime:
    torch.set_num_threads(site.threads)
    return Runtime(site.device, site.precision)


def _classifier(site: Site, model: Model, data: Task, lineage: Sequence[str], seed: int) -> Classifier:
    return load_classifier(
        model,
        site.folders.get(folder_key(model)),
        tokenizer_of(site, model, data),
        classes=len(corpus_of(site, data).classes),
        seed=seed,
        runtime=_runtime(site),
        deltas=[site.run / checkpoint_file(owner) for owner in lineage],
    )


def _rows(site: Site, data: Task, name: str, slices: Mapping[str, Slice]) -> Rows:
    if name in slices and (content := slices[name].content):
        return load_content(content, site.files, data.split, data.data.max_words)
    corpus = corpus_of(site, data)
    return corpus.monitor if name == MONITOR else corpus.scored


def _moved(treatment: Treatment, part: Slice | None) -> Treatment:
    return treatment.model_copy(update={"position": part.position}) if part and part.position else treatment


def _compact(values: Array) -> Array:
    return values.astype(np.min_scalar_type(values.max()))
