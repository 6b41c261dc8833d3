"""Intervals and tests for a mean, with the seed as the unit of replication."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from statsmodels.stats.proportion import proportion_confint

from routing_monitor.base.arrays import Array
from routing_monitor.schema.results import Estimate, Proportion


class Mean(NamedTuple):
    """An estimate with its standard error. With no degrees of freedom it shows nothing."""

    value: float
    error: float
    freedom: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Mean":
        count, mean = len(values), statistics.fmean(values)
        squares = math.fsum((value - mean) ** 2 for value in values)
        return cls(mean, math.sqrt(squares / (count - 1) / count) if count > 1 else 0, count - 1)

    @classmethod
    def resampled(cls, value: float, draws: Array, examples: int) -> "Mean":
        draws = draws[~np.isnan(draws)]
        return cls(value, float(draws.std(ddof=1)), examples - 1) if len(draws) > 1 else cls(value, 0, 0)

    def estimate(self, alpha: float, least: float = 0) -> Estimate:
        """The t interval that leaves `alpha` on each side, cut to the possible values: `least` to 1."""
        if not self.freedom:
            return Estimate(value=self.value)
        reach = float(special.stdtrit(self.freedom, 1 - alpha)) * self.error
        return Estimate(value=self.value, low=max(self.value - reach, least), high=min(self.value + reach, 1))

    def p_above(self, level: float) -> float:
        """The one-sided p-value for the mean being above the level."""
        gap = self.value - level
        if not self.freedom:
            return 1.0
        # Rounding alone must not decide between seeds that agree exactly and a level that they equal.
        return float(special.stdtr(self.freedom, -gap / max(self.error, 1e-12)))

    def p_below(self, level: float) -> float:
        return self._replace(value=-self.value).p_above(-level)


def holm(p_values: Sequence[float], family: int) -> list[float]:
    """Adjust for a family of that size. Its untested members count as p = 1."""
    # statsmodels collects garbage on every call, which takes longer than a whole study's verdicts.
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * (family - np.arange(len(order))))
    return np.minimum(adjusted, 1).tolist()


def proportion(hits: int, trials: int, alpha: float) -> Proportion | None:
    if not trials:
        return None
    low, high = proportion_confint(hits, trials, 2 * alpha, method="wilson")
    return Proportion(value=hits / trials, low=float(low), high=float(high), hits=hits, trials=trials)


def smallest_effect(seeds: int, alpha: float, power: float = 0.8) -> float:
    """The least true effect, in standard deviations between seeds, that a one-sided t test finds."""
    critical = special.stdtrit(seeds - 1, 1 - alpha)
    return float(special.nctdtrinc(seeds - 1, 1 - power, critical)) / math.sqrt(seeds)
