"""The auditor's commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from routing_monitor.base.errors import InputError

if TYPE_CHECKING:
    from routing_monitor.audit.traffic import Written

Out = Annotated[Path, Option(help="A new file for the summaries, or a new folder for traces.")]
Rung = Annotated[str, Option(help="The rung to write, or `traces` for a folder of traces.")]
BaseModel = Annotated[
    str | None,
    Option(help="The model that this one descends from, as the detector names it. By default, itself."),
]


def collect(
    model: Annotated[str, Argument(help="A model folder, or a hub id with --revision.")],
    texts: Annotated[Path, Argument(help="A .txt file of one text a line, or CSV, TSV, JSONL or Parquet.")],
    out: Out,
    rung: Rung = "layer_load",
    revision: Annotated[str | None, Option(help="The full commit hash of a hub model.")] = None,
    base_model: BaseModel = None,
    text_column: Annotated[str, Option(help="The column that holds the texts.")] = "text",
    id_column: Annotated[str | None, Option(help="A column of opaque ids. By default, row numbers.")] = None,
    max_tokens: Annotated[int, Option(min=1, help="Longer texts are truncated.")] = 128,
    device: Annotated[
        str | None, Option(help="cpu, cuda or cuda:N. By default, CUDA if there is any.")
    ] = None,
) -> None:
    """Record a model's routing on a file of texts."""
    from routing_monitor import audit

    written = audit.collect(
        model,
        texts,
        out,
        rung=rung,
        revision=revision,
        base_model=base_model,
        text_column=text_column,
        id_column=id_column,
        max_tokens=max_tokens,
        device=device,
    )
    _report(written, out)


def import_(
    responses: Annotated[Path, Argument(help="JSONL, with a response of vLLM or SGLang on each line.")],
    out: Out,
    experts: Annotated[int, Option(help="Routed experts in each layer.")],
    rung: Rung = "layer_load",
    base_model: BaseModel = None,
    span: Annotated[str, Option(help="Keep the rows of the `prompt`, or `all` rows.")] = "prompt",
    layers: Annotated[int | None, Option(min=1, help="For SGLang: layers, dense ones included.")] = None,
    top_k: Annotated[int | None, Option(min=1, help="For SGLang: experts for each token.")] = None,
    dense_layers: Annotated[str, Option(help="Layers without experts, counted from 0, as in 0,1,2.")] = "",
    skip_invalid: Annotated[
        bool, Option("--skip-invalid", help="Count unusable responses, and go on.")
    ] = False,
) -> None:
    """Turn a server's responses into summaries, discarding all text and token ids."""
    from routing_monitor import audit

    try:
        dense = [int(layer) for layer in dense_layers.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--dense-layers is {dense_layers!r}, but must be numbers, as in 0,1,2.") from None
    written = audit.import_responses(
        responses,
        out,
        experts=experts,
        rung=rung,
        base_model=base_model,
        span=span,
        layers=layers,
        top_k=top_k,
        dense_layers=dense,
        skip_invalid=skip_invalid,
    )
    _report(written, out)


def fit(
    ordinary: Annotated[Path, Argument(help="Summaries or traces of ordinary traffic.")],
    out: Annotated[Path, Option(help="A new file for the detector, such as detector.npz.")],
    rung: Annotated[str | None, Option(help="The rung to reduce traces to. By default, layer_load.")] = None,
) -> None:
    """Fit a one-class detector on ordinary traffic alone."""
    from routing_monitor import audit

    card, fitted, held_out = audit.fit(ordinary, out, rung=rung)
    typer.echo(
        f"Wrote {out}: {card.rung}, fitted on {fitted:,} requests, with {held_out:,} held out for thresholds."
    )
    typer.echo(f"It is {card.backing}: an alert means unusual routing, and is no evidence of a backdoor.")


def score(
    detector: Annotated[Path, Argument(help="From `study fit`, or from a run's detectors folder.")],
    summaries: Annotated[Path, Argument(help="Summaries or traces of the requests to score.")],
    out: Annotated[Path, Option(help="A new CSV file for id, score and alert.")],
    ordinary: Annotated[
        Path | None, Option(help="The served model's ordinary traffic. A detector from `fit` has its own.")
    ] = None,
    false_positive_rate: Annotated[float, Option(help="The share of ordinary requests to alert on.")] = 0.01,
    insist: Annotated[
        bool, Option("--insist", help="Score despite a blocked claim, or another base model or span.")
    ] = False,
) -> None:
    """Score each request, and alert at a calibrated false-positive rate."""
    from routing_monitor import audit

    scored = audit.score(
        detector, summaries, out, ordinary=ordinary, false_positive_rate=false_positive_rate, insist=insist
    )
    for objection in scored.overridden:
        typer.echo(f"Overridden: {objection}", err=True)
    typer.echo(f"Wrote {out}: {scored.alerts:,} alerts in {scored.requests:,} requests.")
    typer.echo(
        f"Threshold: {scored.threshold:.6g}, for a false-positive rate of {false_positive_rate:g} on "
        f"{scored.calibrated_on:,} ordinary requests."
    )
    typer.echo(f"Detector: {scored.card.backing}.")


def _report(written: "Written", out: Path) -> None:
    header = written.header
    typer.echo(f"Wrote {out}: {written.requests:,} requests as {header.rung}, {header.shape}.")
    typer.echo(f"Base model: {header.base_model}. Token span: {header.span}.")
    if written.skipped:
        typer.echo(
            f"Left out {written.skipped:,} unusable responses. The first: {written.first_fault}", err=True
        )
