"""The discrete Laplace mechanism: integer noise on every count, the zeros included."""

import hashlib
import secrets

import numpy as np

from routing_monitor.base.arrays import Array
from routing_monitor.base.errors import InputError
from routing_monitor.base.random import generator
from routing_monitor.ladder.counts import Counts
from routing_monitor.traces.runs import batches

MAX_NOISY_WIDTH = 1 << 16
"""Noise fills every cell, so a wider table is no longer a summary."""
_LIMIT = 2**29


def check_width(rung: str, width: int) -> None:
    if width > MAX_NOISY_WIDTH:
        raise InputError(
            f"{rung} would put noise in {width:,} cells for each request, and the limit is "
            f"{MAX_NOISY_WIDTH:,}. Put the noise on layer_load or on a sketch."
        )


def add_noise(counts: Counts, scale: float, seed: int | None) -> Counts:
    """Add z with probability proportional to exp(-|z| / scale), where scale is sensitivity / epsilon."""
    draw = secrets.token_bytes
    if seed is not None:
        # Without the counts in the key, two sides of a comparison would share their noise row by row.
        content = hashlib.sha256(np.concatenate([counts.cells, counts.values]).astype("<i4").tobytes())
        draw = generator("noise", seed, scale, content.hexdigest()).bytes  # type: ignore[assignment]
    parts = []
    for part in map(counts.take, batches(counts.sizes)):
        flat = part.flat()
        up, down = _geometric(draw(16 * len(flat)), scale).reshape(2, -1)
        parts.append(Counts.from_flat(part.sizes, np.clip(flat + (up - down), -_LIMIT, _LIMIT)))
    return Counts.join(parts)


def _geometric(random: bytes, scale: float) -> Array:
    uniform = ((np.frombuffer(random, "<u8") >> 11) + 1) / 2**53
    return np.floor(-np.log(uniform) * scale)
