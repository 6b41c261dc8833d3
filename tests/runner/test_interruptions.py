"""However a run is cut short, resuming it gives what an unbroken run gives."""

import errno
import json
import multiprocessing
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from world import SMOKE, World, run_until_killed

from routing_monitor.review.verify import verify

OUTPUTS = ("evidence/**/*", "traces/**/*", "checkpoints/*", "detectors/*", "results.json")


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return World.declare(tmp_path, SMOKE.read_text(encoding="utf-8"))


def attempts(world):
    return json.loads((world.folder / "manifest.json").read_bytes())["predicate"]["attempts"]


def assert_resumes(world, smoke, **options):
    world.run(**options)
    assert world.contents(*OUTPUTS) == smoke.contents(*OUTPUTS)
    assert verify(world.folder, plan=world.plan).passed
    assert not list(world.folder.rglob("*.partial"))


def test_a_run_killed_at_twenty_random_points(fresh, smoke):
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    if sys.platform != "win32":
        context.set_forkserver_preload(
            [
                "routing_monitor.runner.stages.model",
                "transformers.models.switch_transformers.modeling_switch_transformers",
                "sklearn.linear_model",
            ]
        )
    points = random.Random(0)
    for moves in [0, 3, *(points.randrange(8, 48) for _ in range(18))]:
        process = context.Process(target=run_until_killed, args=(fresh.plan, fresh.folder, moves))
        process.start()
        process.join()
        assert process.exitcode == 9
    assert_resumes(fresh, smoke)
    assert [attempt["status"] for attempt in attempts(fresh)] == ["interrupted"] * 19 + ["finished"]
    assert attempts(fresh)[-1]["stages"] < 25


def test_a_full_disk(fresh, smoke, study, monkeypatch):
    write, room = Path.write_bytes, [600_000]

    def write_until_full(path, content):
        write(path, bytes(content)[: max(room[0], 0)])
        room[0] -= len(content)
        if room[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        code, output = study("run")
    assert (code, "The disk is full" in output) == (3, True)
    assert_resumes(fresh, smoke)
    assert [attempt["status"] == "finished" for attempt in attempts(fresh)] == [False, True]


def start(*flags):
    command = [sys.executable, "-u", "-m", "routing_monitor.cli", "run", *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_ctrl_c_then_a_kill_with_two_workers(fresh, smoke):
    with start("--jobs", "2") as process:
        next(line for line in process.stdout if "train.benign" in line)
        process.send_signal(signal.SIGINT)
        output = process.stdout.read()
    assert (process.returncode, "Interrupted" in output, "Traceback" in output) == (3, True, False)
    with start("--jobs", "2") as process:
        next(line for line in process.stdout if "collect." in line)
        workers = psutil.Process(process.pid).children()
        process.kill()
        # The pipe closes only when every worker has gone too.
        process.stdout.read()
    assert len(workers) >= 2
    assert_resumes(fresh, smoke)


def test_a_dask_worker_killed_in_the_middle_of_a_stage(fresh, smoke):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, ThreadPoolExecutor(1) as thread:
        running = thread.submit(fresh.run, scheduler=cluster.scheduler_address)
        while not list(fresh.folder.glob(".study/scratch/*/train.untouched.shared")) and not running.done():
            time.sleep(0.01)
        (busy,) = [each.address for each in cluster.scheduler.workers.values() if each.processing]
        (nanny,) = [each for each in cluster.workers.values() if each.worker_address == busy]
        psutil.Process(nanny.pid).kill()
        running.result()
    assert_resumes(fresh, smoke)
    assert [attempt["status"] for attempt in attempts(fresh)] == ["finished"]
