"""A YAML 1.2 file as a tree of values that know where they were written."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml
import yamlcore

from routing_monitor.base.errors import InputError

MAX_CHARACTERS = 2**20
MAX_DEPTH = 32
MAX_VALUES = 100_000
"""An alias counts as all that it stands for."""

_Loader = getattr(yamlcore, "CCoreLoader", yamlcore.CoreLoader)
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_SYNTAX_ADVICE = {
    "escape": "Write a Windows path with forward slashes, or in single quotes.",
    "hexdecimal": "Write a Windows path with forward slashes, or in single quotes.",
    "mapping values": "Check the indentation, and put quotes around a text that holds a colon.",
    "another document": "Keep one study in each file.",
    "alias": "Define its anchor first, or put quotes around a text that starts with *.",
}


class Place(NamedTuple):
    line: int
    column: int


class Fault(NamedTuple):
    place: Place
    message: str


@dataclass
class Item:
    value: Any
    """A scalar, a list of items, or a dict of them."""
    name: str
    """Its dotted path, as it was written."""
    place: Place
    end: Place
    key_place: Place
    text: str = ""
    """A scalar's own characters, before YAML read them as a number, a truth value or null."""

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def child(self, key: str | int) -> "Item | None":
        if isinstance(self.value, list):
            return self.value[key] if isinstance(key, int) and key < len(self.value) else None
        return self.value.get(key) if isinstance(self.value, dict) else None


def dotted(name: str, key: str | int) -> str:
    if isinstance(key, int):
        return f"{name}[{key}]"
    key = key if key.isprintable() and 0 < len(key) <= 64 else repr(key[:64])
    return f"{name}.{key}" if name else key


def report(path: Path, faults: Iterable[Fault]) -> InputError:
    lines = [f"{path}:{line}:{column}  {message}" for (line, column), message in sorted(set(faults))]
    return InputError("\n".join(lines))


def read_document(path: Path) -> tuple[Item, list[Fault]]:
    """The tree, and the faults that did not stop the reading."""
    text = _read(path)
    try:
        _check_limits(path, text)
        loader = _Loader(text)
        node = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        raise report(path, [_syntax_fault(error, text)]) from None
    except yaml.reader.ReaderError as error:
        place = _place_after(text.partition(chr(error.character))[0])
        raise report(path, [Fault(place, "This is a control character. Remove it.")]) from None
    if not isinstance(node, yaml.MappingNode):
        message = (
            "A study file holds keys such as name and seeds, but this has none. Run `study init` for one."
        )
        raise report(path, [Fault(Place(1, 1), message)])
    faults: list[Fault] = []
    return _build(loader, node, "", _place(node.start_mark), faults), faults


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}). Name a study file, or run `study init` to write one."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} has over {MAX_CHARACTERS:,} characters. Check that it is a study file.")
    return text


def _check_limits(path: Path, text: str) -> None:
    """Measure what aliases would expand to from the parser's events, before anything is built."""
    anchors: dict[str, tuple[int, int]] = {}
    # For each open collection: its anchor, the values before it, and the greatest depth inside it.
    stack: list[list[Any]] = [[None, 0, 0]]
    values = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append([event.anchor, values, len(stack)])
            values += 1
            if event.anchor:
                # An alias inside its own anchor has no end.
                anchors[event.anchor] = (MAX_VALUES, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, deepest = stack.pop()
            anchors[anchor] = (values - before, deepest - len(stack) + 1)
            stack[-1][2] = max(stack[-1][2], deepest)
        elif isinstance(event, yaml.AliasEvent):
            size, depth = anchors.get(event.anchor or "", (1, 0))
            values += size
            stack[-1][2] = max(stack[-1][2], len(stack) - 1 + depth)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        if values > MAX_VALUES or stack[-1][2] > MAX_DEPTH:
            message = (
                f"With its aliases expanded, the file has over {MAX_VALUES:,} values or over {MAX_DEPTH} "
                "levels of nesting. Simplify it."
            )
            raise report(path, [Fault(_place(event.start_mark), message)])


def _syntax_fault(error: yaml.MarkedYAMLError, text: str) -> Fault:
    place, problem = _place(error.problem_mark), error.problem or ""
    line = "".join(text.split("\n")[place.line - 1 : place.line])
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return Fault(Place(place.line, 1), "This line is indented with a tab. Use spaces.")
    if pasted := re.search(r"(?m)(^ *|:)\xa0", text):
        return Fault(_place_after(text[: pasted.end() - 1]), "This is a no-break space. Type a plain one.")
    usual = "Check the indentation, brackets and quotes"
    usual += f" from line {error.context_mark.line + 1}." if error.context_mark else "."
    advice = next((advice for sign, advice in _SYNTAX_ADVICE.items() if sign in problem), usual)
    return Fault(place, f"This is not valid YAML: {problem.removeprefix('but ')}. {advice}")


def _place(mark: Any) -> Place:
    return Place(mark.line + 1, mark.column + 1)


def _place_after(text: str) -> Place:
    return Place(text.count("\n") + 1, len(text) - text.rfind("\n"))


def _build(loader: Any, node: yaml.Node, name: str, key_place: Place, faults: list[Fault]) -> Item:
    item = Item({}, name, _place(node.start_mark), _place(node.end_mark), key_place)
    if node.tag not in _TAGS:
        faults.append(Fault(item.place, f"{name} has a YAML tag. Remove it, or put the text in quotes."))
    if isinstance(node, yaml.ScalarNode):
        item.value, item.text = _scalar(loader, node), node.value
    elif isinstance(node, yaml.SequenceNode):
        item.value = [
            _build(loader, entry, dotted(name, index), _place(entry.start_mark), faults)
            for index, entry in enumerate(node.value)
        ]
    else:
        for key, value in node.value:
            place = _place(key.start_mark)
            if not isinstance(key, yaml.ScalarNode):
                faults.append(Fault(place, "This key is a list or a mapping. Check the brackets."))
            elif key.value == "<<":
                faults.append(Fault(place, "YAML 1.2 does not merge with <<. Write the keys out."))
            elif first := item.value.get(key.value):
                message = f"{first.name} is given twice, first on line {first.key_place.line}. Keep one."
                faults.append(Fault(place, message))
            else:
                item.value[key.value] = _build(loader, value, dotted(name, key.value), place, faults)
    return item


def _scalar(loader: Any, node: yaml.ScalarNode) -> Any:
    try:
        value = loader.construct_object(node, deep=True)
    except (yaml.YAMLError, ValueError, LookupError):
        return node.value
    # Canonical JSON cannot hold such a number, and a digest may be all digits.
    return node.value if isinstance(value, int) and abs(value) >= 2**53 else value
