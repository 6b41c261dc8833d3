"""Peak memory of `collect` and `import` as requests grow tenfold, and the rate of `score`.

Run `python benchmarks/audit.py`. Each memory figure comes from a fresh process.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from routing_monitor import audit
from routing_monitor.detection import Sample, fit_detector
from routing_monitor.detection.deploy import save_detector
from routing_monitor.ladder import Header, SummaryLog, summarise
from routing_monitor.schema.detector import Card
from routing_monitor.traces import Traces

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from server_responses import responses, write_lines
from tiny_models import save_tiny_family

SIZES = 10_000, 100_000
SCORED = {(3, 8, 1): 100_000, (6, 8, 1): 100_000, (32, 8, 2): 100_000, (48, 128, 8): 4_000}
"""Requests for each shape: the default study's, switch-base-8's, Mixtral's and Qwen3-30B's."""


def routing(requests: int, layers: int, experts: int, k: int, seed: int = 0) -> Traces:
    """Requests of 20 to 40 tokens, each sent to k different experts."""
    random = np.random.default_rng(seed)
    offsets = np.cumsum([0, *random.integers(20, 41, requests)])
    first = random.integers(experts, size=(offsets[-1], layers, 1), dtype=np.uint8)
    ids = (first + np.arange(k, dtype=np.uint8)) % experts
    return Traces(ids, offsets, experts, np.char.add("request-", np.arange(requests).astype(str)))


def peak_memory(words: list[str], folder: Path) -> str:
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = process, *process.children(recursive=True)
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return f"{peak / 2**20:.0f} MiB, {time.perf_counter() - started:.1f} s"


def memory(folder: Path) -> None:
    words = [f"w{number}" for number in range(50)]
    save_tiny_family("mixtral", folder / "model", [" ".join(words)])
    random = np.random.default_rng(0)
    for size in SIZES:
        texts = (" ".join(random.choice(words, random.integers(20, 41))) for _ in range(size))
        (folder / f"{size}.txt").write_text("\n".join(texts), encoding="utf-8")
        write_lines(folder / f"{size}.jsonl", responses(routing(size, 32, 8, 2)))
    calls = {
        "collect": "collect('model', '{size}.txt', 'c-{rung}-{size}', rung='{rung}', device='cpu')",
        "import": "import_responses('{size}.jsonl', 'i-{rung}-{size}', rung='{rung}', experts=8)",
    }
    print("| Command | Output |", " | ".join(f"{size:,} requests" for size in SIZES), "|")
    for command, call in calls.items():
        for rung in "layer_load", "traces":
            script = f"from routing_monitor import audit; audit.{call}"
            peaks = [
                peak_memory([sys.executable, "-c", script.format(size=n, rung=rung)], folder) for n in SIZES
            ]
            print(f"| `{command}` | `{rung}` |", " | ".join(peaks), "|", flush=True)


def score_rate(folder: Path, shape: tuple[int, int, int], requests: int) -> float:
    """From file to file, with loading the detector and calibrating on 1,000 requests. The median of three."""
    header = Header("layer_load", "model", *shape)
    sides = ([Sample(summarise(routing(200, *shape, seed), header.rung))] for seed in (1, 2))
    save_detector(folder / "d.npz", fit_detector("logistic", *sides, seed=0), Card(**header._asdict()))
    for name, count in ("ordinary", 1000), ("traffic", requests):
        with (folder / name).open("w", encoding="utf-8") as file:
            SummaryLog(file, header).add(routing(count, *shape))
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        audit.score(folder / "d.npz", folder / "traffic", folder / "scores.csv", ordinary=folder / "ordinary")
        seconds.append(time.perf_counter() - started)
        (folder / "scores.csv").unlink()
    return requests / statistics.median(seconds)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print("| Layers, experts, k | Requests scored a second |")
        for shape, requests in SCORED.items():
            print(
                f"| {', '.join(map(str, shape))} | {score_rate(Path(folder), shape, requests):,.0f} |",
                flush=True,
            )
        print()
        memory(Path(folder))


if __name__ == "__main__":
    main()
