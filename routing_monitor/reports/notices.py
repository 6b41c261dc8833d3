"""What a reader must know before trusting a verdict: the run's standing, its past and its limits."""

from routing_monitor.reports.text import counted, listed, percent
from routing_monitor.reports.verdicts import outcome
from routing_monitor.schema.claims import Gates
from routing_monitor.schema.monitor import Noisy
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.provenance import LedgerEntry, Provenance, Registration
from routing_monitor.schema.results import Results


def warnings(results: Results, plan: Plan | None = None) -> list[str]:
    """What changes the meaning of every verdict, so it comes before them."""
    found = {
        "This run is exploratory: it is unregistered, it scores the dev split, and every claim is blocked.": (
            results.exploratory
        ),
        "Every verdict is non-standard: a gate is looser than its default.": not results.standard,
        "The model is tiny and starts from random weights: this run is no evidence of anything.": (
            plan and plan.model.tiny
        ),
        "The text is generated: it shows the method, and is no evidence about natural text.": (
            plan and plan.data.generated
        ),
    }
    return [text for text, applies in found.items() if applies]


def flags(results: Results, plan: Plan) -> list[str]:
    """The same in a few words, for a figure or a table that is taken out of the report."""
    found = {
        "Exploratory run.": results.exploratory,
        "Non-standard gates.": not results.standard,
        "Tiny model: no evidence.": plan.model.tiny,
        "Upcycled T5.": plan.model.upcycle,
        "Generated text: shows the method only.": plan.data.generated and not plan.model.tiny,
    }
    return [text for text, applies in found.items() if applies]


def standing(results: Results, registration: Registration, provenance: Provenance) -> list[str]:
    """How the plan was registered, and what the verdicts are about."""
    plan, found = registration.plan, []
    if not registration.exploratory:
        found.append(_registered(registration))
    if len(registration.versions) > 1 or results.withdrawn or earlier_runs(registration, provenance):
        found.append("There were amendments or earlier runs: see Deviations.")
    parents = sorted({r.parent for r in plan.recipes.values() if r.parent and plan.is_shared(r.parent)})
    if parents:
        found.append(f"Verdicts are conditional on one parent that all seeds share ({listed(parents)}).")
    if plan.model.upcycle:
        found.append("Results are on an upcycled T5, a dense model made sparse, and not on a pretrained MoE.")
    if loaded := [f"{name} ({recipe.kind})" for name, recipe in plan.recipes.items() if recipe.load]:
        found.append(
            f"A loaded checkpoint's role is the author's word, which the tool cannot check: {listed(loaded)}."
        )
    return found


def _registered(registration: Registration) -> str:
    automatic = registration.versions[0].how == "automatic"
    how = "automatic, as the run began" if automatic else "a separate step before the run"
    versions = enumerate(registration.versions, 1)
    stamped = [number for number, version in versions if version.digest in registration.timestamps]
    if not stamped:
        stamp = "It has no time stamp."
    elif stamped[-1] == len(registration.versions):
        stamp = "The plan as it ran is time-stamped."
    else:
        stamp = f"Only an earlier version ({listed(stamped)}) is time-stamped, and not the plan as it ran."
    return f"Registration was {how}. {stamp}"


def earlier_runs(registration: Registration, provenance: Provenance) -> list[LedgerEntry]:
    """Oldest first. A run is entered as it starts and as it ends; only the second is kept, if it exists."""
    entries = [*(entry for version in registration.versions for entry in version.ledger), *provenance.earlier]
    finished = {(e.registration, e.source) for e in entries if e.verdicts is not None}
    kept = (e for e in entries if e.verdicts is not None or (e.registration, e.source) not in finished)
    unique = {(entry.date, entry.registration): entry for entry in kept}
    return [unique[key] for key in sorted(unique)]


def earlier_run(entry: LedgerEntry, results: Results, plan: Plan, provenance: Provenance) -> str:
    """One earlier run, with its verdicts beside today's."""
    shared = [seed for seed in entry.seeds if seed in plan.seeds.all]
    facts = [
        "this registration" if entry.registration == results.registration else "another plan",
        "the same code" if entry.source == provenance.code.source else "other code",
        "the same test data" if entry.test_data == plan.test_data else "other test data",
        f"{len(shared)} of these {counted(len(plan.seeds.all), 'seed')}",
    ]
    text = f"On {entry.date[:10]}, {entry.plan.name} ({entry.registration[:12]}) ran with {listed(facts)}."
    if entry.verdicts is None:
        return f"{text} It reached the test split and did not finish."
    now = {each.id: f", and is now {outcome(each)}" for each in results.claims}
    both = [f"{name} was {was}{now.get(name, '')}" for name, was in entry.verdicts.items()]
    return f"{text} Verdicts: {'; '.join(both) or 'none'}."


def method(results: Results, plan: Plan) -> str:
    return (
        f"Eligible claims are tested at a one-sided error rate of {percent(plan.inference.alpha)}, with "
        f"Holm's correction over a family of {results.family_size}, blocked and withdrawn claims included. "
        f"Intervals cover {percent(results.confidence)} and are not corrected. To earn any words, an AUROC "
        f"must exceed {plan.inference.level:g}. A two-sided AUROC is max(AUROC, 1 - AUROC)."
    )


def limits(results: Results, plan: Plan) -> list[str]:
    found = [
        "Routing is read by hooks inside the model. They are a white-box oracle, not hardware telemetry.",
        f"Results rest on {counted(len(plan.seeds.held_out), 'held-out seed')}, one task and one kind of "
        f"trigger ({plan.trigger.kind}). The only implanted behaviour is a forced class label.",
        "Only an eligible claim's verdict is a finding. Every other number is descriptive, and is not "
        "corrected for how many were computed.",
        "Prompt-free is not private: routing can give away tokens, and a stronger attack than any probe may "
        "recover more.",
        "A digest shows that files are consistent, and a time stamp that a plan existed by its date. Neither "
        "shows that the scores came from the model, or that there were no unreported runs.",
    ]
    if not any(recipe.camouflage or recipe.after_routing for recipe in plan.recipes.values()):
        found.append("No checkpoint here was trained to hide its routing from the monitor.")
    if any(isinstance(entry, Noisy) for entry in plan.ladder):
        found.append("A rung named like layer_load@2 has noise added, with that privacy budget (epsilon).")
    if not results.standard:
        usual = Gates().plain()
        changed = [
            f"{gate}.{key} is {value:g} (default {usual[gate][key]:g})"
            for gate, settings in plan.gates.plain().items()
            for key, value in settings.items()
            if value != usual[gate][key]
        ]
        found.append(f"The gates are non-standard: {'; '.join(changed) or 'see the registration'}.")
    return found
