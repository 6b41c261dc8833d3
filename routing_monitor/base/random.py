"""Random streams named by what they are for, so that no draw depends on the order of the work."""

import hashlib

import numpy as np

from routing_monitor.base.arrays import Array


def _key(names: tuple[object, ...]) -> bytes:
    return "\0".join(map(str, names)).encode("utf-8")


def derive_seed(*names: object) -> int:
    """A 32-bit seed for a library's own generator."""
    return int.from_bytes(hashlib.sha256(_key(names)).digest()[:4], "little")


def generator(*names: object) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*names))


def fixed_stream(count: int, *names: object) -> Array:
    """`count` uniform 32-bit integers from SHAKE-128, for draws that `verify` repeats.

    NumPy may change its generators' output between releases; a standard hash cannot change.
    """
    return np.frombuffer(hashlib.shake_128(_key(names)).digest(4 * count), "<u4")
