"""Where stages run: in this process, in local processes, or on a dask cluster."""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple

from routing_monitor.base.errors import InputError, ResourceError


class Workers(NamedTuple):
    executor: Executor
    slots: int
    """How many stages to hand over at once."""


class _Here(Executor):
    """Runs each stage at once in this thread, where Ctrl-C reaches it."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **kwargs))
        return future


class _Local(ProcessPoolExecutor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        # A spawned worker would otherwise run the caller's script again, and with it the study.
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            return super().submit(function, *args, **kwargs)
        finally:
            sys.modules["__main__"] = script


def _start_worker(started: Any, gpus: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with started.get_lock():
        if gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpus[started.value % len(gpus)]
        started.value += 1
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _import(module: str) -> None:
    importlib.import_module(module)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def start_workers(jobs: int, gpus: list[str], scheduler: str | None, module: str) -> Iterator[Workers]:
    """Local workers take `gpus` in turn. While one runs the first stage, the rest import `module`."""
    if scheduler:
        with _cluster(scheduler) as executor:
            # The scheduler queues what its workers cannot start yet, and workers may join later.
            yield Workers(executor, sys.maxsize)
    elif jobs == 1:
        yield Workers(_Here(), 1)
    else:
        context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
        with _Local(jobs, context, _start_worker, (context.Value("i", 0), gpus)) as pool:
            try:
                for _ in range(jobs - 1):
                    pool.submit(_import, module)
                yield Workers(pool, jobs)
            finally:
                # After a failure or Ctrl-C, a stage in progress is not worth waiting for.
                for worker in set(multiprocessing.active_children()) - others:
                    worker.kill()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs the `cluster` extra. Run: pip install distributed") from error
    try:
        client = Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {address} is not an address such as tcp://host:8786.") from error
    except OSError as error:
        raise ResourceError(f"No dask scheduler answered at {address}. Check that it is running.") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except (KilledWorker, CancelledError) as error:
            raise ResourceError(
                "The cluster lost a stage. Check its workers' memory; the run will resume."
            ) from error
