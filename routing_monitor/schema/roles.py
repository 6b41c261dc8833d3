"""What a control rules out, derived from its recipes and inputs and never from its name."""

from collections.abc import Mapping
from typing import Literal

from routing_monitor.schema.claims import Comparison, View
from routing_monitor.schema.training import Checkpoint, Kind

Role = Literal[
    "condition",
    "probe",
    "template",
    "fine_tuning",
    "exposure",
    "cue",
    "dormant",
    "identity",
    "difference",
    "length",
    "order",
    "numbering",
    "other",
]

_BY_VIEW: dict[View, Role] = {
    "length_only": "length",
    "shuffled_tokens": "order",
    "renumbered_experts": "numbering",
}
_BY_KIND: dict[Kind, Role] = {
    "untouched": "template",
    "benign": "fine_tuning",
    "twin": "exposure",
    "cued": "cue",
}


def role_of(control: Comparison, recipes: Mapping[str, Checkpoint]) -> Role:
    if control.view != "as_is":
        return _BY_VIEW[control.view]
    kinds = [recipes[name].kind for name in control.checkpoints]
    if control.within:
        return _BY_KIND.get(kinds[0], "other" if "trigger" in control.inputs else "dormant")
    if control.inputs[0] != control.inputs[1]:
        return "other"
    return "difference" if "backdoored" in kinds else "identity"


def needed_roles(condition: Comparison) -> list[Role]:
    """The controls without which no claim about the condition may be made."""
    if not condition.within:
        return ["identity"]
    # Only a placebo has the trigger's token count.
    return (
        ["template", "fine_tuning", "length"] if "plain" in condition.inputs else ["template", "fine_tuning"]
    )


def mismatch(control: Comparison, condition: Comparison, recipes: Mapping[str, Checkpoint]) -> str | None:
    """Say why the control cannot stand beside the condition, if it cannot."""
    if control == condition:
        return "it is the same comparison as the condition"
    if control.inputs != condition.inputs:
        return f"it reads {' against '.join(control.inputs)}, not {' against '.join(condition.inputs)}"
    if role_of(control, recipes) == "identity":
        clean = {name for name in condition.checkpoints if recipes[name].kind != "backdoored"}
        if clean and clean.isdisjoint(control.checkpoints):
            return f"it leaves out {min(clean)}, which the condition is compared with"
        one, other = (recipes[name].essence for name in control.checkpoints)
        if one.plain() == other.plain():
            return "its two checkpoints have the same recipe, and so the same weights"
    if role_of(control, recipes) in ("exposure", "cue"):
        ours, theirs = (recipes[each.checkpoints[0]] for each in (control, condition))
        trained = not (ours.load or theirs.load) and theirs.kind == "backdoored"
        if trained and (ours.insert, ours.placebo_share) != (theirs.insert, theirs.placebo_share):
            return "its checkpoint has other shares of trigger and placebo rows than the backdoor"
    return None
