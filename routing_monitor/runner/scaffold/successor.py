"""A study's successor: the same file, edited in place so that its comments stay."""

import re
from collections.abc import Iterator
from itertools import accumulate, count
from pathlib import Path

from routing_monitor.provenance.ledger import read_ledgers
from routing_monitor.provenance.registration import stored_registration
from routing_monitor.runner.scaffold.writing import SCHEMA_LINE, relative, scalar
from routing_monitor.schema.document import Item, Place, read_document
from routing_monitor.schema.loading import load_plan

_LINE = re.compile("[^\n\x85\u2028\u2029]*.?", re.DOTALL)


def succeed(predecessor: Path, directory: Path) -> tuple[str, str]:
    """The successor's name, and the text of its file in `directory`."""
    plan, (root, _) = load_plan(predecessor), read_document(predecessor)
    folders = (predecessor.parent, directory)
    earlier = [plan, *(entry.plan for folder in folders for entry in read_ledgers(folder))]
    taken = {each.name for each in earlier} | {path.stem for f in folders for path in f.glob("*.yaml")}
    stem, number = re.findall(r"(.*?)(?:-([0-9]{1,3}))?$", plan.name)[0]
    name = next(name for n in count(int(number or 1) + 1) if (name := f"{stem[:43]}-{n}") not in taken)

    # Counting upwards also avoids the seeds of ancestors whose ledgers lie in other folders.
    used = {seed for each in earlier for seed in each.seeds.all}
    unused = (n % 2**32 for n in count(max(used) + 1) if n % 2**32 not in used)
    fresh = dict(zip(plan.seeds.all, unused, strict=False))
    changes: list[tuple[Item, object]] = [(root.value["name"], name)]
    changes += [(seed, fresh[seed.value]) for seed in _seeds(root)]
    for path in _paths(root):
        if not (old := Path(path.text.replace("\\", "/"))).is_absolute():
            changes.append((path, relative(predecessor.parent / old, directory)))

    registration = stored_registration(predecessor)
    record = f"{plan.name}, registration {registration.digest}" if registration else plan.name
    if "predecessor" in root.value:
        changes.append((root.value["predecessor"], record))
    text = predecessor.read_text(encoding="utf-8-sig")
    text = _edit(text, changes, root, "" if "predecessor" in root.value else f"predecessor: {scalar(record)}")
    return name, f"{SCHEMA_LINE}\n" + re.sub(r"(?m)^# *yaml-language-server:.*\n", "", text)


def _edit(text: str, changes: list[tuple[Item, object]], root: Item, new_entry: str) -> str:
    starts = [0, *accumulate(map(len, _LINE.findall(text)))]

    def index(place: Place) -> int:
        return starts[place.line - 1] + place.column - 1

    # Aliases of one value share its place, so it is changed once.
    edits = {}
    for item, value in changes:
        start, stop = index(item.place), index(item.end)
        anchor, space = re.findall(r"(?s)\A(&\S+\s+)?.*?(\s*)\Z", text[start:stop])[0]
        edits[start, stop] = f"{' ' * (start == stop)}{anchor}{scalar(value)}{space}"
    if new_entry:
        place = root.value["model"].key_place
        # Above the comment that belongs to the model block, if the file is in block style.
        before = re.sub(r"(?:^ *(?:#.*)?\n)* *\Z", "", text[: index(place)], count=1, flags=re.MULTILINE)
        if text[index(root.place)] == "{":
            edits[index(place), index(place)] = f"{new_entry}, "
        else:
            edits[len(before), len(before)] = f"{' ' * (place.column - 1)}{new_entry}\n"
    for (start, stop), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[stop:]
    return text


def _children(item: Item | None) -> list[Item]:
    value = item.value if item else None
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _seeds(root: Item) -> Iterator[Item]:
    for seeds in _children(root.child("seeds")):
        yield from _children(seeds)
    for block in ("checkpoints", "probes", "analyses"):
        for entry in _children(root.child(block)):
            yield from _children(entry.child("seeds"))


def _paths(item: Item) -> Iterator[Item]:
    if (path := item.child("path")) and path.text and path.value is not None:
        yield path
    for child in _children(item):
        yield from _paths(child)
