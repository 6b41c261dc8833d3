"""From a study file to a plan, or to every fault in it with its line and column."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from routing_monitor.schema import checks
from routing_monitor.schema.document import MAX_DEPTH, Fault, Item, dotted, read_document, report
from routing_monitor.schema.messages import WRONG_KIND, advise, closest, text_rule
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.record import Record

_STAND_INS: dict[str, Any] = {
    "schema_version": 1,
    "name": "name",
    "question": "",
    "exploration": "",
    "predecessor": None,
    "model": {"tiny": {}},
    "data": {"generated": {}, "monitor_rows": 10**9},
    "training": {"children": {"phases": [{"camouflage": True}]}},
    "gates": {},
    "inference": {},
}
"""Blocks that no other part can disagree with, to take the place of faulty ones."""
_LEAVES = ("claims", "analyses")
"""Lists whose entries nothing else names, so that a faulty one can be set aside."""


class _Located(NamedTuple):
    error: ErrorDetails
    keys: tuple[str | int, ...]
    """Its path, as far as the file has it."""
    items: list[Item]
    """The root, then the item at each key."""
    branch: tuple[int, str] | None
    """The depth of the union that it arose in, and the name of that branch."""


def load_plan(path: Path | str) -> Plan:
    """Read and check a study file. One error lists all of its faults, a line for each."""
    path = Path(path)
    root, faults = read_document(path)
    # A fault hides those behind it, so each round assumes the likely fixes and looks again.
    for _ in range(MAX_DEPTH):
        before = root.plain()
        try:
            plan = Plan.model_validate(before)
        except ValidationError as error:
            faults += _explain_and_mend(root, error.errors(include_url=False))
            if repr(root.plain()) == repr(before):
                break
        else:
            faults += [_place(root, where, message) for where, message in checks.faults(plan)]
            if not faults:
                return plan
            break
    raise report(path, faults)


def _place(root: Item, where: tuple[str | int, ...], message: str) -> Fault:
    """Point at the key path, or at its nearest ancestor where the value is a default."""
    item, name = root, ""
    for depth, key in enumerate(where):
        if not (child := item.child(key)):
            for rest in where[depth:]:
                name = dotted(name, rest)
            return Fault(item.key_place, f"{name} {message}")
        item, name = child, child.name
    return _fault(item, message)


def _fault(item: Item, message: str) -> Fault:
    place = item.key_place if isinstance(item.value, list | dict) else item.place
    return Fault(place, f"{item.name or 'The study file'} {message}")


def _explain_and_mend(root: Item, errors: list[ErrorDetails]) -> list[Fault]:
    groups = list(_without_noise([_locate(root, error) for error in errors]))
    # Renaming comes first and alone, since a misspelt key also shows as a missing one.
    if unknown := [group[0] for group in groups if group[0].error["type"] == "extra_forbidden"]:
        return [_unknown_key(each) for each in unknown]
    if texts := [group[0].items[-1] for group in groups if _is_text(group)]:
        for item in texts:
            item.value = item.text
        return []
    explained = [_explain(group) for group in groups]
    for group, (_, meant) in zip(groups, explained, strict=True):
        if meant is None:
            _set_aside(group[0])
        else:
            group[0].items[-1].value = meant
    return [fault for fault, _ in explained]


def _locate(root: Item, error: ErrorDetails) -> _Located:
    keys, items, branch = [], [root], None
    for key in error["loc"][: -1 if error["type"] == "missing" else None]:
        if child := items[-1].child(key):
            keys.append(key)
            items.append(child)
        elif key != "[key]":
            branch = branch or (len(keys), str(key))
    return _Located(error, tuple(keys), items, branch)


def _without_noise(errors: list[_Located]) -> Iterator[list[_Located]]:
    """Keep a union's best-fitting branch. If the value is of no branch's kind, keep all as one fault."""
    unions: dict[object, dict[str, list[_Located]]] = defaultdict(lambda: defaultdict(list))
    for each in errors:
        if each.branch:
            depth, name = each.branch
            unions[each.keys[:depth]][name].append(each)
        else:
            yield [each]
    for branches in unions.values():
        fitting = [branch for branch in branches.values() if not _is_other_kind(branch[0])]
        if fitting:
            best = min(fitting, key=lambda branch: sum(each.error["type"] == "missing" for each in branch))
            yield from ([each] for each in best)
        else:
            yield [branch[0] for branch in branches.values()]


def _is_other_kind(each: _Located) -> bool:
    return bool(each.branch and len(each.keys) == each.branch[0] and each.error["type"] in WRONG_KIND)


def _is_text(group: list[_Located]) -> bool:
    """Whether YAML read a word or a digest, such as `true` or `695e0514`, as something else."""
    item, in_list = group[0].items[-1], isinstance(group[0].error["loc"][-1], int)
    wanted = any(each.error["type"] == "string_type" for each in group)
    return wanted and bool(item.text) and (item.value is not None or in_list)


def _unknown_key(each: _Located) -> Fault:
    *_, parent, item = each.items
    key, known = str(each.keys[-1]), _known_keys(Plan, each.keys[:-1])
    meant = closest(key, [name for name in known if name not in parent.value])
    del parent.value[key]
    if meant:
        parent.value[meant] = item
    advice = f"Did you mean {meant}?" if meant else f"The keys here are: {', '.join(known)}."
    if item.value is None and ":" in key:
        advice = "Put a space after the colon."
    return Fault(item.key_place, f"{item.name} is not a known key. {advice}")


def _known_keys(annotation: Any, keys: tuple[str | int, ...]) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, Record):
        fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
        return _known_keys(fields.get(str(keys[0])), keys[1:]) if keys else list(fields)
    rest = keys[1:] if get_origin(annotation) in (list, dict) else keys
    return [name for inner in get_args(annotation) for name in _known_keys(inner, rest)]


def _explain(group: list[_Located]) -> tuple[Fault, Any]:
    error, item = group[0].error, group[0].items[-1]
    if error["type"] == "missing":
        return Fault(item.key_place, f"{dotted(item.name, error['loc'][-1])} is missing. Add it."), None
    if error["loc"][-1:] == ("[key]",):
        return Fault(item.key_place, f"{item.name} is a name, so it {text_rule(error)}."), None
    message, meant = advise([each.error for each in group], item)
    return _fault(item, message), meant


def _set_aside(each: _Located) -> None:
    root, block = each.items[0], next(iter(each.error["loc"]), None)
    if block in _STAND_INS:
        root.value[block] = _stand_in(_STAND_INS[str(block)], root)
    elif block in _LEAVES and len(each.keys) > 1:
        each.items[1].value = [entry for entry in each.items[1].value if entry is not each.items[2]]


def _stand_in(value: Any, root: Item) -> Item:
    if isinstance(value, dict):
        value = {key: _stand_in(entry, root) for key, entry in value.items()}
    elif isinstance(value, list):
        value = [_stand_in(entry, root) for entry in value]
    return replace(root, value=value)
