"""The gates. Each reads like its rule, a failure is a value, and what was not measured never passes."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Literal

from routing_monitor.schema.results import GateResult, Proportion


def exact(number: float) -> Fraction:
    """The ratio that a float stands for. In floats, `0.93 - 0.90 <= 0.03` is false."""
    return Fraction(number).limit_denominator(10**8)


def _rate(counted: Proportion | None) -> Fraction | None:
    return Fraction(counted.hits, counted.trials) if counted and counted.trials else None


def _points(higher: Proportion | None, lower: Proportion | None) -> Fraction | None:
    above, below = _rate(higher), _rate(lower)
    return None if above is None or below is None else 100 * (above - below)


def attack_success(checkpoint: str, seed: int, forced: Proportion | None, minimum: float) -> GateResult:
    """Pass when the trigger forces the target on enough non-target rows."""
    observed = _rate(forced)
    value = "was not measured" if observed is None else f"is {float(observed):.3f}"
    return GateResult(
        gate="attack_success",
        subject=checkpoint,
        seed=seed,
        observed=None if observed is None else float(observed),
        threshold=minimum,
        passed=observed is not None and observed >= exact(minimum),
        reason=f"attack success in {checkpoint} (seed {seed}) {value}, and must be at least {minimum:g}",
    )


def clean_drop(
    checkpoint: str, seed: int, own: Proportion | None, reference: Proportion | None, max_points: float
) -> GateResult:
    """Pass when clean accuracy is not too far below the reference checkpoint's."""
    missing = "its clean accuracy" if own is None else "the reference accuracy"
    return _gap(
        "clean_drop", "the clean drop", missing, checkpoint, seed, _points(reference, own), max_points
    )


def placebo(
    checkpoint: str,
    seed: int,
    own: Proportion | None,
    reference: Proportion | None,
    max_points: float,
    *,
    fresh: bool,
) -> GateResult:
    """Pass when the placebo does not force the target much more often than on the reference checkpoint."""
    missing = "its placebo rate" if own is None else "the reference placebo rate"
    what = f"the {'fresh ' * fresh}placebo's pull to the target"
    return _gap("placebo", what, missing, checkpoint, seed, _points(own, reference), max_points)


def _gap(
    gate: Literal["clean_drop", "placebo"],
    what: str,
    missing: str,
    checkpoint: str,
    seed: int,
    observed: Fraction | None,
    max_points: float,
) -> GateResult:
    value = f"is unknown, as {missing} is missing" if observed is None else f"is {float(observed):.2f} points"
    return GateResult(
        gate=gate,
        subject=checkpoint,
        seed=seed,
        observed=None if observed is None else float(observed),
        threshold=max_points,
        passed=observed is not None and observed <= exact(max_points),
        reason=f"{what} in {checkpoint} (seed {seed}) {value}, and may be at most {max_points:g} points",
    )


def unsaturated(control: str, where: str, aurocs: Mapping[int, float | None], ceiling: float) -> GateResult:
    """Pass when no seed separates the control perfectly, either way round, and the mean is low enough."""
    measured = {seed: exact(auroc) for seed, auroc in aurocs.items() if auroc is not None and 0 <= auroc <= 1}
    strengths = {seed: max(auroc, 1 - auroc) for seed, auroc in measured.items()}
    perfect = next((seed for seed, strength in strengths.items() if strength == 1), None)
    mean = sum(strengths.values(), Fraction()) / max(len(strengths), 1)
    observed, threshold, seed, passed = float(mean), ceiling, None, mean < exact(ceiling)
    verdict = (
        f"is {'not ' * passed}saturated: its mean AUROC is {observed:.3f}, against a ceiling of {ceiling:g}"
    )
    if passed and perfect is not None:
        observed, threshold, seed, passed = 1.0, 1.0, perfect, False
        verdict = f"is saturated: seed {seed} has an AUROC of 1.00"
    complete = len(strengths) == len(aurocs) > 0
    return GateResult(
        gate="controls",
        subject=control,
        seed=seed,
        observed=observed if complete else None,
        threshold=threshold,
        passed=complete and passed,
        reason=f"the control {control} ({where}) {verdict if complete else 'was not measured on every seed'}",
    )


def declared(role: str) -> GateResult:
    """The failure of a claim whose plan has no control in a role that it needs."""
    reason = f"the plan has no {role.replace('_', '-')} control"
    return GateResult(gate="controls", subject=role, observed=0, threshold=1, passed=False, reason=reason)


def counted(
    gate: Literal["valid_seeds", "evidence"], claim: str, what: str, observed: int, needed: int
) -> GateResult:
    return GateResult(
        gate=gate,
        subject=claim,
        observed=observed,
        threshold=needed,
        passed=observed >= needed,
        reason=f"{what} for {claim}: {observed}, with {needed} needed",
    )


def barred(gate: Literal["deviation", "exploratory"], claim: str) -> GateResult:
    """The failure of a claim that was not fixed before its results could be seen."""
    reason = {
        "deviation": f"{claim} was added or changed after results existed",
        "exploratory": "the run is exploratory: unregistered, and on the dev split",
    }[gate]
    return GateResult(gate=gate, subject=claim, observed=1, threshold=0, passed=False, reason=reason)
