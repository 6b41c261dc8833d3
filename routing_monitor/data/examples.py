"""A file's rows in one form, whatever way they were written."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from routing_monitor.base.errors import InputError
from routing_monitor.data.tables import read_table
from routing_monitor.schema.data import Data

MAX_ROWS = 10**7
MAX_CHARACTERS = 2**31
"""A study holds its data in memory, so one file may have at most this many rows and characters."""
MAX_CLASSES = 1000

_NUMBER = re.compile(r"[+-]?\d{1,18}(\.\d{0,18}|,00?)?(e[+-]?\d\d?)?")


class Example(NamedTuple):
    line: int
    text: str
    label: str = ""
    group: str = ""
    rewrite: str | None = None

    @property
    def marks(self) -> list[tuple[str, str]]:
        """Rows that share any of these are one original example."""
        marks = [("text", self.text), ("text", self.rewrite or ""), ("group", self.group)]
        return [mark for mark in marks if mark[1]]


def tidy(text: str, max_words: int | None = None) -> str:
    """One space between words, and one spelling of each accented letter."""
    return " ".join(unicodedata.normalize("NFC", text).split()[:max_words])


def canonical(value: object) -> str:
    """A label or a group, so that `1`, `1.0` and ` 1` agree, as do `Yes` and `yes`."""
    text = tidy(str(value)).casefold()
    if _NUMBER.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        return str(int(number))
    return text


def read_bounded(path: Path, columns: Sequence[str], name: str) -> Iterator[tuple[int, list[str]]]:
    characters = 0
    for number, (line, values) in enumerate(read_table(path, columns, name), 1):
        characters += sum(map(len, values))
        if number > MAX_ROWS or characters > MAX_CHARACTERS:
            raise InputError(
                f"{name} has over {MAX_ROWS:,} rows or {MAX_CHARACTERS:,} characters. Use a sample of it."
            )
        yield line, values


def read_examples(path: Path, data: Data, name: str) -> list[Example]:
    columns = [data.text, data.label, *([data.group] if data.group else [])]
    return [
        Example(line, tidy(text, data.max_words), *map(canonical, rest))
        for line, (text, *rest) in read_bounded(path, columns, name)
    ]


def with_rewrites(examples: list[Example], path: Path, data: Data, name: str) -> list[Example]:
    """Pair the rows with a rewrite file's. Equal counts and labels are the evidence that they line up."""
    rewrites = read_examples(path, data.model_copy(update={"group": None}), name)
    advice = "A rewrite file needs the data's rows, in the same order, with none added or lost."
    if len(rewrites) != len(examples):
        raise InputError(f"{name} has {len(rewrites):,} rows, but the data has {len(examples):,}. {advice}")
    pairs = list(zip(examples, rewrites, strict=True))
    for example, rewrite in pairs:
        if example.label != rewrite.label:
            raise InputError(
                f"{name}:{rewrite.line} has another label than line {example.line} of the data. {advice}"
            )
    return [example._replace(rewrite=rewrite.text) for example, rewrite in pairs]


def flaw(example: Example) -> str | None:
    """Why a row cannot be used."""
    if not example.text:
        return "no text"
    if not example.label:
        return "no label"
    if example.rewrite == "":
        return "no rewrite"
    return "rewrite equals the text" if example.rewrite == example.text else None


def find_classes(examples: list[Example], name: str) -> list[str]:
    """The labels in order: numbers by value, words by the alphabet."""
    sizes = Counter(example.label for example in examples)
    if len(sizes) < 2:
        found = "only one class" if sizes else "no rows with both a text and a label"
        raise InputError(f"{name} has {found}, but a study needs two classes or more. Check data.label.")
    if len(sizes) > min(MAX_CLASSES, max(2, len(examples) // 2)):
        raise InputError(
            f"{name} has {len(sizes):,} different labels in {len(examples):,} rows, too many to be classes. "
            "Check that data.label names the column of labels."
        )
    numbers = {label for label in sizes if re.fullmatch("-?[0-9]{1,120}", label)}
    if 0 < len(numbers) < len(sizes):
        rarer = min(numbers, sizes.keys() - numbers, key=lambda labels: sum(sizes[each] for each in labels))
        line = next(example.line for example in examples if example.label in rarer)
        raise InputError(
            f"{name}:{line} has a label unlike most: the file mixes whole numbers with other labels. "
            "Write them all one way, and leave a missing label empty."
        )
    if lone := next((example for example in examples if sizes[example.label] == 1), None):
        raise InputError(
            f"{name}:{lone.line} is the only row with its label, like a typing slip or a row of totals. "
            "Correct the label, or remove the row."
        )
    return sorted(sizes, key=int) if numbers else sorted(sizes)
