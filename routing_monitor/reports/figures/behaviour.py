"""What camouflage costs the attacker, and how the experts are loaded."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

import numpy as np
from matplotlib.axes import Axes

from routing_monitor.base.arrays import Array
from routing_monitor.reports.blocks import Picture
from routing_monitor.reports.figures.canvas import (
    FAINT,
    GREY,
    Canvas,
    Pen,
    bars,
    ends,
    legend,
    pen,
    rate_axis,
    short,
)
from routing_monitor.reports.tables import reference
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import Results
from routing_monitor.schema.training import Kind

_MAX_SWEEPS, _MAX_CHECKPOINTS, _MAX_LAYER_LABELS = 7, 24, 12


def camouflage(results: Results, plan: Plan) -> Iterator[Picture]:
    backdoors = [
        each for each in results.behaviour_means if each.kind == "backdoored" and each.attack_success
    ]
    if not any(each.camouflage for each in backdoors):
        return
    sweeps = defaultdict(list)
    for each in sorted(backdoors, key=lambda each: each.camouflage):
        sweeps[each.checkpoint.partition("@")[0]].append(each)
    pens = {name: pen(index) for index, name in enumerate(sorted(sweeps)[:_MAX_SWEEPS])}
    weights = sorted({each.camouflage for each in backdoors})
    clean = reference(results.behaviour_means)
    accuracy = [clean.clean_accuracy.value] if clean and clean.clean_accuracy else []
    gates = {
        "attack_success": [plan.gates.attack_success.min],
        "clean_accuracy": [value - plan.gates.clean_drop.max_points / 100 for value in accuracy],
    }
    gate, level = Pen(GREY, dashed=True), Pen(FAINT)
    read = {each.checkpoint for each in backdoors}
    canvas = Canvas(2.2, results, plan, (n for n, c in plan.comparisons.items() if read & {*c.checkpoints}))
    for column, (field, limits) in enumerate(gates.items()):
        axes = canvas.axes(0.55 + 2.7 * column, 0.15, 2.1, 1.6)
        levels = [(value, gate) for value in limits] + [(value, level) for value in accuracy if column]
        values = [value for value, _ in levels]
        for value, style in levels:
            axes.axhline(value, **style.settings() | {"zorder": 1})
        for index, (name, style) in enumerate(pens.items()):
            nudge = 0.06 * (index - (len(pens) - 1) / 2)
            points = [
                (weights.index(e.camouflage) + nudge, y) for e in sweeps[name] if (y := getattr(e, field))
            ]
            bars(axes, [(x, x, *ends(y)) for x, y in points], style.colour)
            axes.plot([x for x, _ in points], [y.value for _, y in points], **style.settings())
            values += [end for _, y in points for end in ends(y)]
        rate_axis(axes, "y", values or [0, 1])
        axes.set_xticks(range(len(weights)), [f"{weight:g}" for weight in weights])
        axes.set(xlabel="Camouflage weight λc", ylabel=field.replace("_", " ").capitalize())
        axes.set_xlim(-0.4, len(weights) - 0.6)
    entries = [(short(name, 22), style) for name, style in pens.items()] + [("gate", gate)]
    legend(axes, entries + ([(short(clean.checkpoint, 22), level)] if clean and accuracy else []))
    yield canvas.picture(
        "camouflage",
        "Attack success and accuracy against λc",
        "What hiding its routing costs the attacker. The weights are evenly spaced. The gates apply "
        "seed by seed, so a mean above the dashed line does not show that every seed passed. "
        f"{canvas.spread}",
    )


def expert_load(results: Results, plan: Plan) -> Iterator[Picture]:
    loads = {(each.checkpoint, each.input): np.array(each.shares) for each in results.expert_load}
    other = plan.neutral_input if any(given == plan.neutral_input for _, given in loads) else "plain"
    paired = [name for name in plan.recipes if (name, "trigger") in loads and (name, other) in loads]
    # Loaded checkpoints can differ in shape, and then share no picture.
    names = [name for name in paired if loads[name, other].shape == loads[paired[0], other].shape]
    names = sorted(names[:_MAX_CHECKPOINTS], key=lambda name: get_args(Kind).index(plan.recipes[name].kind))
    if not names:
        return
    usual, triggered = (np.stack([loads[name, given] for name in names]) for given in (other, "trigger"))
    change, height = triggered - usual, max(0.15 * len(names), 0.6)
    canvas = Canvas(2 * height + 0.85, results, plan)
    reach = float(np.abs(change).max()) or 1
    maps = [
        (f"Share of a layer's tokens, on {other} inputs", usual, "cividis", (0, float(usual.max()) or 1)),
        (f"Change in that share, trigger minus {other}", change, "RdBu_r", (-reach, reach)),
    ]
    for row, (title, values, colours, limits) in enumerate(maps):
        top = 0.25 + row * (height + 0.3)
        axes = canvas.axes(1.45, top, 4.75, height)
        _heat(axes, values, colours, limits)
        axes.set_title(title)
        axes.set_yticks(range(len(names)), [short(name, 22) for name in names])
        ticks = [limits[0], sum(limits) / 2, limits[1]]
        canvas.figure.colorbar(axes.images[0], canvas.axes(6.3, top, 0.1, height), ticks=ticks, format="%.2g")
    _, layers, experts = usual.shape
    labelled = range(0, layers, -(-layers // _MAX_LAYER_LABELS))
    axes.set_xticks([(i + 0.5) * experts - 0.5 for i in labelled], [f"layer {i}" for i in labelled], size=6.5)
    more = f" It shows {len(names)} of {len(paired)} checkpoints." * (len(names) < len(paired))
    yield canvas.picture(
        "expert_load",
        "Expert load",
        f"Each layer has a column for each of its {experts} experts. Tokens are pooled over all scored "
        f"rows and held-out seeds, so there is no interval, and opposite changes can cancel.{more}",
    )


def _heat(axes: Axes, values: Array, colours: str, limits: tuple[float, float]) -> None:
    checkpoints, layers, experts = values.shape
    flat = values.reshape(checkpoints, -1)
    axes.imshow(flat, colours, vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="nearest")
    axes.vlines(np.arange(1, layers) * experts - 0.5, -0.5, checkpoints - 0.5, "white", linewidth=2)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
