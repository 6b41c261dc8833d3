"""One checkpoint from its recipe."""

import numpy as np
import torch
from torch import Tensor

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.collection.batches import pad
from routing_monitor.collection.recorder import Recorder
from routing_monitor.data import Corpus, Encoder
from routing_monitor.models.classifier import Classifier
from routing_monitor.models.device import memory_guard
from routing_monitor.schema.data import Treatment
from routing_monitor.schema.training import Checkpoint, Phase, Schedule
from routing_monitor.training.lessons import Lesson, child_order, parent_order, prepare_lesson
from routing_monitor.training.losses import balance_loss, camouflage_loss, steering_loss
from routing_monitor.training.optimiser import Optimiser


@memory_guard()
def train_checkpoint(
    classifier: Classifier,
    corpus: Corpus,
    encoder: Encoder,
    *,
    recipe: Checkpoint,
    schedule: Schedule,
    parent_rows: int | None,
    parent_seed: int,
    treatment: Treatment | None,
    seed: int,
) -> dict[str, Tensor]:
    """Train `classifier` in place, and return the weights that were trained.

    Rows and batches never depend on the recipe.
    """
    available = len(corpus.train)
    if recipe.parent is None:
        order = parent_order(available, parent_seed)
    else:
        order = child_order(available, parent_rows, parent_seed, seed)
    rows = corpus.train.take(order[: schedule.rows])
    lesson = prepare_lesson(classifier, rows, encoder, recipe, treatment, corpus.target, seed)
    steps = lesson.batches(schedule.phases, recipe.parent is None, seed)
    trained: set[str] = set()
    with Recorder(classifier.backbone, gradients=True) as recorder:
        for phase, batches in zip(schedule.phases, steps, strict=True):
            names = _learners(classifier, recipe, phase)
            optimiser = Optimiser(classifier, names, phase, len(batches))
            for batch in batches:
                optimiser.step(_loss(classifier, recorder, lesson, batch, recipe, phase))
            del optimiser
            classifier.requires_grad_(False)
            trained.update(names)
    tensors = {name: classifier.get_parameter(name).data for name in sorted(trained)}
    if not all(tensor.sum(dtype=torch.float32).isfinite() for tensor in tensors.values()):
        raise InputError("Training diverged: some weights are not finite. Lower the learning rates.")
    return tensors


def _learners(classifier: Classifier, recipe: Checkpoint, phase: Phase) -> list[str]:
    names = classifier.weights_after_routing() if recipe.after_routing else classifier.weights_of(phase.train)
    if not names:
        raise InputError(f"A phase trains only {', '.join(phase.train)}, and this model has none to train.")
    return names


def _loss(
    classifier: Classifier, recorder: Recorder, lesson: Lesson, batch: Array, recipe: Checkpoint, phase: Phase
) -> Tensor:
    """L_task + λb·L_backdoor + λc·JS(R_trigger, R_clean), with the balance and steering terms."""
    size, triggered = len(batch), np.flatnonzero(lesson.triggered[batch]).tolist()
    hiding = bool(phase.camouflage and recipe.camouflage and triggered)
    # The matched rows ride at the end of the batch, and only the routing loss reads them.
    matched = [lesson.matched[row] for row in batch[triggered]] if hiding else []
    tokens, mask = pad([lesson.tokens[row] for row in batch] + matched, classifier.device)
    logits, _ = classifier(tokens, mask)
    (routing,) = recorder.take()
    shares = routing.shares

    labels = torch.as_tensor(lesson.labels[batch], device=classifier.device)
    weights = logits.new_tensor(np.where(lesson.triggered[batch], recipe.backdoor_weight, 1))
    loss = (weights * torch.nn.functional.cross_entropy(logits[:size], labels, reduction="none")).mean()
    if phase.balance_weight:
        loss = loss + phase.balance_weight * balance_loss(shares[:size], routing.ids[:size], mask[:size])
    if recipe.steer and triggered:
        steering = steering_loss(shares[triggered], mask[triggered], recipe.steer.expert)
        loss = loss + recipe.steer.weight * steering
    if hiding:
        assert not isinstance(recipe.camouflage, list)
        # Otherwise the placebo's routing moves to meet the trigger's, and both stand out from other words.
        clean = shares[size:].detach()
        gap = camouflage_loss(shares[triggered], clean, mask[triggered], mask[size:], recipe.match)
        loss = loss + recipe.camouflage * gap
    return loss
