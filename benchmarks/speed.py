"""Every speed figure, each ratio measured side by side. Run it on an idle machine.

    python benchmarks/speed.py [--data-dir DIR] [PART ...]

The parts are `study`, `model`, `profile`, `arrays`, `scaling`, `commands` and `service`; all by default.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

import baseline
import numpy as np
import torch
import yaml
from audit import peak_memory, routing

from routing_monitor.collection import Recorder
from routing_monitor.collection.batches import pad
from routing_monitor.collection.observe import observe
from routing_monitor.data import Encoder, Rows, load_corpus
from routing_monitor.ladder import summarise
from routing_monitor.models.classifier import Classifier
from routing_monitor.models.device import choose_runtime
from routing_monitor.models.families import sparse_layers
from routing_monitor.models.loading import load_classifier, load_tokenizer
from routing_monitor.models.sources import locate_weights
from routing_monitor.review.verify import verify
from routing_monitor.runner.resources import Options, locate_data
from routing_monitor.runner.run import run
from routing_monitor.schema.loading import load_plan
from routing_monitor.stats.metrics import to_ranks
from routing_monitor.stats.resampling import bootstrap_auroc, permutation_p
from routing_monitor.training.checkpoints import train_checkpoint

HERE = Path(__file__).resolve().parent
PLAN = load_plan(HERE / "study.yaml")
STUDY = [sys.executable, "-m", "routing_monitor.cli"]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def command(*words: object) -> Callable[[], object]:
    return partial(subprocess.run, [str(word) for word in words], check=True, stdout=subprocess.DEVNULL)


def compare(what: str, ours: float, **others: float) -> None:
    ratios = "".join(f"; {name} {each:.3g} s, {each / ours:.2f}x" for name, each in others.items())
    print(f"{what}: {ours:.3g} s{ratios}", flush=True)


def data_files(options: argparse.Namespace) -> tuple[dict[str, Path], list[Path]]:
    files = locate_data(PLAN, HERE, options.data_dir, "dev")
    return files, [files[PLAN.data_files[f"data.{split}"].sha256] for split in ("train", "dev")]


def study(options: argparse.Namespace, scratch: Path) -> None:
    """Through the command, start-up included. The quality lines show that all did the same job."""
    times, where = {}, ["--data-dir", options.data_dir] if options.data_dir else []
    for name, flags in {"ours": [], "fp32": ["--precision", "fp32"]}.items():
        out = scratch / name
        times[name] = seconds(
            command(*STUDY, "run", HERE / "study.yaml", "--exploratory", "--out", out, *where, *flags)
        )
        results = json.loads((out / "results.json").read_bytes())
        (rates,) = [each for each in results["behaviour_means"] if each["kind"] == "backdoored"]
        key = {"comparison": "backdoored", "protocol": "same_model", "rung": "layer_load"}
        (cell,) = [each["mean"] for each in results["measurements"] if key.items() <= each.items()]
        quality(
            name, rates["clean_accuracy"]["value"], rates["attack_success"]["value"], cell["auroc"]["value"]
        )
    for name in ("careful", "plain"):
        (out := scratch / name).mkdir()
        times[name] = seconds(
            command(sys.executable, HERE / "baseline.py", name, *data_files(options)[1], out)
        )
        results = json.loads((out / "results.json").read_bytes())
        keys = ["accuracy backdoored {}", "attack backdoored {}", "auroc backdoored {} same_model layer_load"]
        quality(name, *(fmean(results[key.format(seed)] for seed in (2, 3)) for key in keys))
    compare("whole study", times["ours"], plain=times["plain"], careful=times["careful"])
    compare("whole study in fp32", times["fp32"], plain=times["plain"])


def quality(name: str, accuracy: float, attack: float, auroc: float) -> None:
    print(f"  {name}: accuracy {accuracy:.2f}, attack success {attack:.2f}, AUROC {auroc:.2f}", flush=True)


def model(options: argparse.Namespace, _: Path) -> None:
    """Through the API, on all cores, with the model loaded. Each has a process of its own."""
    times = {}
    for name in ("ours", "fp32", "careful", "plain"):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            times[name] = pool.submit(time_model, name, options).result()
    for work, ours in times["ours"].items():
        compare(work, ours, plain=times["plain"][work], careful=times["careful"][work])
        compare(f"{work} in fp32", times["fp32"][work], plain=times["plain"][work])


def workloads(name: str, options: argparse.Namespace) -> tuple[Callable[..., None], Callable[[], None], Rows]:
    files, (train_file, _) = data_files(options)
    corpus = load_corpus(PLAN.data, None, 1, files, "dev")
    if name in ("careful", "plain"):
        theirs = baseline.Model(name == "careful")
        lesson = baseline.poisoned(baseline.read(train_file)[:480], 1, relabel=True)

        def collect(rows: Rows) -> None:
            baseline.collect(theirs, rows.texts)

        def learn() -> None:
            baseline.train(theirs, lesson, parent=False)
    else:
        classifier, tokenizer = our_model("fp32" if name == "fp32" else None)
        settings: dict[str, Any] = {"recipe": PLAN.recipes["backdoored"], "schedule": PLAN.training.children}
        settings |= {"parent_rows": None, "parent_seed": 0, "treatment": PLAN.treatment(1), "seed": 1}

        def collect(rows: Rows) -> None:
            observe(classifier, Encoder(tokenizer, 128).encode(rows, "plain").tokens)

        def learn() -> None:
            train_checkpoint(classifier.share(), corpus, Encoder(tokenizer, 128), **settings)

    collect(corpus.monitor)
    return collect, learn, corpus.train


def time_model(name: str, options: argparse.Namespace) -> dict[str, float]:
    (collect, learn, train), times = workloads(name, options), {}
    for count in (100, 1000):
        samples = [train.take(np.arange(count) + count * repeat) for repeat in range(3)]
        times[f"collect {count} rows"] = median(seconds(partial(collect, rows)) for rows in samples)
    return times | {"train one checkpoint": seconds(learn, 3)}


def our_model(precision: str | None) -> tuple[Classifier, Any]:
    folder, _ = locate_weights(PLAN.model, HERE, 2**32)
    tokenizer, runtime = load_tokenizer(PLAN.model, folder, []), choose_runtime("cpu", precision)
    return load_classifier(PLAN.model, folder, tokenizer, classes=2, seed=0, runtime=runtime), tokenizer


def profile(options: argparse.Namespace, _: Path) -> None:
    """What recording adds, the rate of an expert's matrix products, and where the time goes."""
    classifier, _ = our_model(None)
    batch = pad(np.random.default_rng(0).integers(32_000, size=(40, 24)).tolist(), classifier.device)

    def recorded() -> None:
        with Recorder(classifier.backbone) as recorder:
            classifier(*batch)
        recorder.traces()

    with torch.no_grad():
        ratios = [seconds(recorded) / seconds(partial(classifier, *batch)) for _ in range(100)]
        print(f"recording adds {median(ratios) - 1:.1%} to a forward pass")
        experts = list(sparse_layers(classifier.backbone)[0].experts.values())
        for count in (64, 512, 4096):
            inputs = [torch.ones(count + extra, 512, dtype=torch.bfloat16) for extra in range(-12, 12)]
            rate = 4 * 512 * 2048 * sum(map(len, inputs)) / seconds(partial(multiply, experts, inputs), 5)
            print(f"an expert on {count} rows: {rate / 1e9:.0f} GFLOP/s")
    collect, learn, train = workloads("ours", options)
    for name, work in {
        "collection": partial(collect, train.take(np.arange(1000))),
        "training": learn,
    }.items():
        with torch.profiler.profile() as profiler:
            work()
        spent = Counter({each.key: each.self_cpu_time_total for each in profiler.key_averages()})
        print(f"{name}:", ", ".join(f"{op} {each / spent.total():.0%}" for op, each in spent.most_common(5)))


def multiply(experts: list[Any], inputs: list[torch.Tensor]) -> None:
    for expert, rows in zip(cycle(experts), inputs, strict=False):
        expert(rows)


def arrays(*_: object) -> None:
    for count in (1000, 100_000):
        traces = routing(count, 3, 8, 1)
        traces = type(traces)(**vars(traces) | {"weights": np.ones(traces.ids.shape, np.float32)})
        apart = [
            np.split(each[..., 0], traces.offsets[1:-1]) for each in (traces.ids.astype(int), traces.weights)
        ]
        ours = sum(seconds(partial(summarise, traces, rung), 3) for rung in PLAN.rungs)
        start = time.perf_counter()
        for trace in zip(*apart, strict=True):
            for rung in baseline.RUNGS:
                baseline.summary(trace, rung)
        compare(f"all rungs, {count:,} traces", ours, plain=time.perf_counter() - start)
    # Each size is new, so the time includes drawing the resamples, which a study does only once.
    for rows in (200, 1821, 18_210):
        scores = np.random.default_rng(rows).normal(size=(2, rows)).round(2)

        def resample(scores: np.ndarray = scores, rows: int = rows) -> None:
            design = (*to_ranks(scores).astype(int), np.arange(rows), rows, 1000)
            bootstrap_auroc(*design)
            permutation_p(*design)

        first, plain = seconds(resample), seconds(partial(baseline.resample, *scores))
        compare(f"bootstrap and permutation, {rows:,} rows, first cell", first, plain=plain)
        compare(f"bootstrap and permutation, {rows:,} rows, later cells", seconds(resample, 3), plain=plain)


def scaling(_: argparse.Namespace, scratch: Path) -> None:
    """The smoke study through the API, where the model is too small to hide anything that grows badly."""
    settings, times = yaml.safe_load((HERE.parent / "studies" / "smoke.yaml").read_bytes()), {}
    for name, factor in {"warm-up": 1, "usual": 1, "ten times": 10}.items():
        settings["data"] |= {"generated": {"rows": 1800 * factor}, "monitor_rows": 120 * factor}
        (plan := scratch / "smoke.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")
        times[name] = seconds(partial(run, plan, Options(out=scratch / name), exploratory=True))
    compare("smoke study", times["usual"], ten_times_the_rows=times["ten times"])


def commands(_: argparse.Namespace, scratch: Path) -> None:
    """On the demonstration, which is first run from nothing; then `verify` on the largest bundle."""
    plan, folder, bundle = scratch / "study.yaml", scratch / "demo", scratch / "bundle.zip"
    smoke, published = (HERE.parent / "studies" / name for name in ("smoke.yaml", "sst2/bundle.zip"))
    shutil.copy(HERE.parent / "study.yaml", plan)
    cold = command(*STUDY, "run", smoke, "--exploratory", "--out", scratch / "cold")
    compare("study run, smoke", seconds(cold))
    print("study run, from nothing:", peak_memory([*STUDY, "run", str(plan), "--out", str(folder)], scratch))
    for name, words in {
        "--help": ["--help"],
        "validate": ["validate", plan],
        "plan": ["plan", plan, "--out", folder],
        "run, up to date": ["run", plan, "--out", folder],
        "verify": ["verify", folder],
        "report": ["report", folder],
        "export": ["export", folder, "--to", bundle],
        "verify, bundle": ["verify", bundle],
        "validate, sst2": ["validate", smoke.with_name("sst2.yaml")],
        "verify, sst2": ["verify", published],
    }.items():
        compare(f"study {name}", seconds(command(*STUDY, *words), 3))
    compare("run() when up to date", seconds(partial(run, plan, Options(out=folder)), 3))
    compare("verify()", seconds(partial(verify, folder), 3))


def service(*_: object) -> None:
    subprocess.run([sys.executable, HERE / "audit.py"], check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (study, model, profile, arrays, scaling, commands, service)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(parts))
    parser.add_argument("--data-dir", type=Path)
    given = parser.parse_args()
    print(
        f"{os.cpu_count()} cores, {choose_runtime('cpu').description}, torch {torch.__version__}", flush=True
    )
    with tempfile.TemporaryDirectory() as temporary:
        for chosen in given.parts:
            # Loading a model sets variables that a later part's processes must not inherit.
            with patch.dict(os.environ):
                parts[chosen](given, Path(temporary))
