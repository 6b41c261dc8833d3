"""Rungs by name, and what each lets through."""

import importlib
import math
import pkgutil
import re
from dataclasses import dataclass
from functools import cache

from routing_monitor.base.errors import InputError
from routing_monitor.ladder import counters
from routing_monitor.ladder.counter import Counter

_ARRAYS = {"full": ("ids", "weights", "kept"), "ids": ("ids", "kept"), "length": ()}


@dataclass(frozen=True)
class Rung:
    arrays: tuple[str, ...] = ()
    """The per-token arrays of the traces that are passed on."""
    counter: Counter | None = None
    epsilon: float | None = None

    @property
    def hides_length(self) -> bool:
        """Noise hides the length, unless the number of blocks would give it away regardless."""
        return self.epsilon is not None and self.counter is not None and self.counter.block is None


def _counters() -> dict[str, type[Counter]]:
    found = pkgutil.iter_modules(counters.__path__, f"{counters.__name__}.")
    return {
        member.pattern: member
        for module in found
        for member in vars(importlib.import_module(module.name)).values()
        if isinstance(member, type) and issubclass(member, Counter) and member is not Counter
    }


@cache
def parse_rung(name: str) -> Rung:
    if name in _ARRAYS:
        return Rung(_ARRAYS[name])
    plain, noisy, budget = name.partition("@")
    known = _counters()
    for pattern, counter in known.items():
        if match := re.fullmatch(re.sub("[A-Z]", "([1-9][0-9]{0,3})", pattern), plain):
            return Rung((), counter(*map(int, match.groups())), _epsilon(name, budget) if noisy else None)
    raise InputError(
        f"There is no rung named {name!r}. Choose {', '.join(_ARRAYS)} or a count rung: "
        f"{', '.join(sorted(known))}. Only a count rung takes noise, as in layer_load@2."
    )


def _epsilon(name: str, text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?(e[+-]?\d+)?", text) or not 0 < float(text) < math.inf:
        raise InputError(f"The rung {name!r} needs a privacy budget above 0 after the @, as in layer_load@2.")
    return float(text)
