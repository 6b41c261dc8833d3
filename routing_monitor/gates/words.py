"""The strongest words that a result has earned. The tool chooses them, not the author."""

from collections.abc import Sequence
from itertools import takewhile

from routing_monitor.gates.estimates import Contrast, Measured
from routing_monitor.schema.cells import Scope
from routing_monitor.schema.results import Step, Words
from routing_monitor.schema.roles import Role

_STRONGER: list[tuple[Words, Role]] = [
    ("learned from the poisoning", "exposure"),
    ("specific to the backdoor", "cue"),
]


def steps(scope: Scope, measured: Measured, rung: str, seeds: Sequence[int], family: int) -> list[Step]:
    """Test the level, then the twin, then the cued checkpoint.

    Words need every step before them, so each step may use the claim's whole share of the error rate.
    """
    plan, subject = scope.plan, scope.subject
    alpha, condition = plan.inference.alpha, plan.comparisons[subject]

    def step(words: Words, against: str | None, contrast: Contrast | None, level: float) -> Step:
        mean = contrast.mean(measured, scope, seeds) if contrast else None
        passed = mean is not None and mean.p_above(level) * family <= alpha
        return Step(
            words=words,
            against=against,
            estimate=mean.estimate(alpha, -1 if against else 0) if mean else None,
            passed=passed,
        )

    own = Contrast({seed: [scope.cell(subject, rung, seed, "all")] for seed in seeds})
    first: Words = "separates the inputs" if condition.within else "separates the checkpoints"
    taken = [step(first, None, own, plan.inference.level)]
    for words, role in _STRONGER if scope.fires else []:
        rival, contrast = scope.rivals.get(role), None
        if rival:
            names = (subject, rival)
            cells = {s: [scope.cell(name, rung, s, "predicted_target") for name in names] for s in seeds}
            contrast = Contrast(cells, folded_rival=True)
        taken.append(step(words, rival, contrast, 0))
    return taken


def earned(taken: Sequence[Step]) -> Words | None:
    passed = list(takewhile(lambda step: step.passed, taken))
    return passed[-1].words if passed else None
