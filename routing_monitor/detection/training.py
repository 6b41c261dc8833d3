"""The conditions that every detector is fitted under."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _pools(*loaded: bool) -> ThreadpoolController:
    """Finding the pools takes milliseconds, so it is done again only once a library has brought its own."""
    return ThreadpoolController()


@contextmanager
def budgeted() -> Iterator[None]:
    """Use one thread, so that a result cannot depend on the number of cores, and stop quietly on budget."""
    pools = _pools("scipy.linalg" in sys.modules, "torch" in sys.modules)
    with pools.limit(limits=1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*converge", module="sklearn")
        yield
