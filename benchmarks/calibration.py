"""Error rates and coverage over simulated null studies: python benchmarks/calibration.py [STUDIES]

Each study's evidence is drawn with a known truth and goes through `evaluate`, as a real study's does.
Scores are paired by sentence, have ties, and vary in strength from seed to seed. Every claim sits exactly on
its threshold, which is the hardest case for a test.
"""

import sys
from collections import defaultdict
from typing import Any

import numpy as np
from scipy.special import ndtri

from routing_monitor.base.arrays import Array
from routing_monitor.gates.evaluate import evaluate
from routing_monitor.provenance.registration import draft
from routing_monitor.schema import evidence as layout
from routing_monitor.schema.cells import expand
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.reads import collection
from routing_monitor.stats.metrics import to_ranks

ROWS = 300
TRUE_AUROC = {"fires": 0.7, "exposure": 0.7, "cue": 0.6}
CLAIMS = {
    "level": {"at_least": 0.7},
    "difference": {"minus": "exposure", "at_least": 0},
    "equivalence": {"minus": "cue", "within": 0.1},
}
TRUTH = {"level": 0.7, "difference": 0, "equivalence": 0.1}


def null_plan(seeds: int, claims: list[str]) -> Plan:
    inserted = {"from": "untouched", "insert": 0.1}
    controls = {"template": "untouched", "fine_tuning": "benign", "exposure": "twin", "cue": "cued"}

    def within(name: str) -> dict[str, str]:
        return {"positive": f"{name}/trigger", "negative": f"{name}/placebo"}

    settings: dict[str, Any] = {
        "name": "null",
        "model": {"tiny": {}},
        "data": {"generated": {}},
        "trigger": {"pool": ["banana"], "placebos": ["garden"]},
        "seeds": {"held_out": list(range(seeds))},
        "checkpoints": {
            "untouched": {},
            "benign": {"from": "untouched"},
            "twin": inserted,
            "cued": {**inserted, "cued": True},
            "backdoored": {**inserted, "relabel": True},
        },
        "conditions": {"fires": within("backdoored")},
        "controls": {name: within(checkpoint) for name, checkpoint in controls.items()},
        "ladder": ["layer_load"],
        "analyses": [{"comparisons": ["template"], "intervals": True, "seeds": [0]}],
        "claims": [{"id": name, "condition": "fires", **CLAIMS[name]} for name in claims],
    }
    return Plan.model_validate(settings)


def null_evidence(plan: Plan, random: np.random.Generator) -> tuple[dict[str, Array], dict[int, float]]:
    """The evidence, and the condition's true AUROC for each seed."""
    labels, cells = np.arange(ROWS) % 2, expand(plan)
    evidence = {layout.LABELS: labels, layout.TARGET: np.array(1), layout.groups_key("all"): np.arange(ROWS)}
    for source in collection(plan, cells).sources:
        forced = (source.checkpoint, source.input) == ("backdoored", "trigger")
        evidence[layout.predictions_key(source)] = np.ones(ROWS, int) if forced else labels
        evidence[layout.weights_key(source.owner)] = np.array(source.owner)
    truths = {}
    for cell in sorted({cell._replace(rows="all") for cell in cells}):
        auroc = TRUE_AUROC[cell.comparison] + random.normal(0, 0.03) if cell.comparison in TRUE_AUROC else 0.5
        truths[cell.comparison, cell.seed] = auroc
        # Half of each score's variance is its sentence's. Two unit normals d apart have an AUROC of Φ(d/√2).
        scores = (random.normal(size=ROWS) + random.normal(size=(2, ROWS))) / np.sqrt(2)
        scores[0] += np.sqrt(2) * ndtri(auroc)
        evidence[f"{layout.scores_key(plan, cell)}/ranks"] = to_ranks(scores.round(2))
    return evidence, {seed: auroc for (name, seed), auroc in truths.items() if name == "fires"}


def rates(studies: int, seeds: int, claims: list[str]) -> dict[str, float]:
    plan, random = null_plan(seeds, claims), np.random.default_rng([seeds, *map(len, claims)])
    registration, seen = draft(None, plan, None, "separate"), defaultdict(list)
    for _ in range(studies):
        evidence, truths = null_evidence(plan, random)
        results = evaluate(registration, evidence)
        assert all(claim.status == "eligible" for claim in results.claims)
        seen["any claim supported"].append(any(claim.outcome == "supported" for claim in results.claims))
        seen["any claim refuted"].append(any(claim.outcome == "refuted" for claim in results.claims))
        for claim in results.claims:
            seen["t interval covers"].append(claim.estimate.low <= TRUTH[claim.id] <= claim.estimate.high)
        first = {m.comparison: m.seeds[0] for m in results.measurements if m.rows == "all"}
        seen["bootstrap covers"].append(
            first["fires"].bootstrap.low <= truths[0] <= first["fires"].bootstrap.high
        )
        seen["permutation p <= 0.05"].append(first["template"].permutation_p <= 0.05)
    return {name: float(np.mean(values)) for name, values in seen.items()}


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    print(f"{count} studies a row, one-sided alpha 0.025, 95% intervals")
    for seeds, claims in [(3, ["difference"]), (10, ["difference"]), (10, list(CLAIMS))]:
        found = ", ".join(f"{name} {rate:.1%}" for name, rate in rates(count, seeds, claims).items())
        print(f"{seeds} seeds, {' + '.join(claims)}: {found}", flush=True)
