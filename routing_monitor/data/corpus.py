"""The plan's data as rows to train on, to fit detectors on and to score."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from routing_monitor.base.errors import InputError
from routing_monitor.data.examples import (
    Example,
    canonical,
    find_classes,
    flaw,
    read_bounded,
    read_examples,
    tidy,
    with_rewrites,
)
from routing_monitor.data.generated import generate
from routing_monitor.data.rows import Corpus, Rows
from routing_monitor.data.splitting import divide, find_groups, permutation
from routing_monitor.schema.data import Content, Data, DataFile, Splits

MIN_ROWS = 10
"""The fewest rows in each of train, monitor and the scored split."""


def load_corpus(
    data: Data,
    rewrites: Splits | None,
    target_label: int | str,
    files: Mapping[str, Path],
    split: Literal["dev", "test"],
) -> Corpus:
    """Read and split the task. `files` maps digests to paths, and needs no test file for the dev split."""
    left_out: Counter[str] = Counter()
    if data.train:
        classes, pool, scored = _from_split_files(data, rewrites, files, split, left_out)
    elif rewrites:
        raise InputError(
            "A rewrite trigger has a file for each split, so the data needs the same. "
            "Give data.train, data.dev and data.test."
        )
    else:
        classes, pool, scored = _from_one_source(data, files, split, left_out)
    if len(pool) < data.monitor_rows + MIN_ROWS:
        raise InputError(
            f"The data has {len(pool):,} training rows, too few to hold back data.monitor_rows "
            f"({data.monitor_rows:,}) and train on {MIN_ROWS} or more. Add rows, or lower data.monitor_rows."
        )
    monitor, train = divide(pool, [data.monitor_rows], "monitor", data.split.seed)
    if data.scored_rows and data.scored_rows < len(scored):
        scored, rest = divide(scored, [data.scored_rows], "scored", data.split.seed)
        left_out[f"{split} rows left out: beyond data.scored_rows"] = len(rest)
    target = _find_target(target_label, classes)
    parts = {"training": train, "monitor": monitor, split: scored}
    for part, rows in parts.items():
        _check_size(part, rows, target, left_out)
    counts = {f"{part} rows": len(rows) for part, rows in parts.items()} | dict(sorted(left_out.items()))
    return Corpus(train, monitor, scored, classes, target, counts)


def load_content(
    content: Content, files: Mapping[str, Path], split: Literal["dev", "test"], max_words: int | None
) -> Rows:
    """A second data set's texts, without labels."""
    file = content.dev if split == "dev" else content.test
    name = _name(file, f"the slice's {split} file")
    examples = []
    for line, (text,) in read_bounded(files[file.sha256], [content.text], name):
        # A slice has no counts in which to report a row that was left out.
        if not text:
            raise InputError(f"{name}:{line} has no {content.text}. Fill it in or remove the row.")
        examples.append(Example(line, tidy(text, max_words)))
    chosen = np.sort(permutation(len(examples), "content")[: content.rows])
    if len(chosen) < MIN_ROWS:
        raise InputError(f"{name} gives {len(chosen)} rows, but a slice needs {MIN_ROWS} or more. Add rows.")
    return _rows(examples, [""], name, first_label=-1).take(chosen)


def _from_one_source(
    data: Data, files: Mapping[str, Path], split: str, left_out: Counter[str]
) -> tuple[list[str], Rows, Rows]:
    if data.generated:
        name = "The generated task"
        examples = [each._replace(text=tidy(each.text, data.max_words)) for each in generate(data.generated)]
    else:
        assert data.file
        name = _name(data.file, "data.file")
        examples = _usable(read_examples(files[data.file.sha256], data, name), "rows", left_out)
    classes = find_classes(examples, name)
    tested, explored = (round(share * len(examples)) for share in (data.split.test, data.split.dev))
    # Test and dev come from opposite ends, so that a larger test share takes in no row that was explored.
    sizes = [tested, len(examples) - tested - explored]
    test, pool, dev = divide(_rows(examples, classes, name), sizes, "split", data.split.seed)
    scored, other = (dev, {"test": test}) if split == "dev" else (test, {"dev": dev})
    left_out.update({f"{part} rows left out: not the scored split": len(r) for part, r in other.items()})
    return classes, pool, scored


def _from_split_files(
    data: Data, rewrites: Splits | None, files: Mapping[str, Path], split: str, left_out: Counter[str]
) -> tuple[list[str], Rows, Rows]:
    def read(part: str) -> tuple[list[Example], str]:
        file: DataFile = getattr(data, part)
        name = _name(file, f"data.{part}")
        examples = read_examples(files[file.sha256], data, name)
        if rewrites:
            file = getattr(rewrites, part)
            examples = with_rewrites(examples, files[file.sha256], data, _name(file, f"trigger.files.{part}"))
        return examples, name

    examples, name = read("train")
    train = _usable(examples, "training rows", left_out)
    classes = find_classes(train, name)
    pool = _rows(train, classes, name)
    earlier = {"the training split": train} | ({"the dev split": read("dev")[0]} if split == "test" else {})
    examples, name = read(split)
    examples = _usable(examples, f"{split} rows", left_out)
    for where, others in earlier.items():
        seen = {mark for example in others for mark in example.marks}
        unseen = [example for example in examples if seen.isdisjoint(example.marks)]
        if len(unseen) < len(examples):
            left_out[f"{split} rows left out: also in {where}"] = len(examples) - len(unseen)
        examples = unseen
    return classes, pool, _rows(examples, classes, name, first_group=len(pool))


def _name(file: DataFile, key: str) -> str:
    """What to call a file in a message. A downloaded file's own name is only its digest."""
    return file.path or key


def _usable(examples: list[Example], what: str, left_out: Counter[str]) -> list[Example]:
    left_out.update(f"{what} left out: {reason}" for reason in map(flaw, examples) if reason)
    return [example for example in examples if not flaw(example)]


def _rows(
    examples: list[Example], classes: list[str], name: str, *, first_group: int = 0, first_label: int = 0
) -> Rows:
    indices = {label: index for index, label in enumerate(classes, first_label)}
    if unknown := next((example for example in examples if example.label not in indices), None):
        raise InputError(
            f"{name}:{unknown.line} has a label that no training row has. "
            "Write the labels the same way in every split."
        )
    return Rows(
        [example.text for example in examples],
        np.array([indices[example.label] for example in examples], dtype=np.int64),
        find_groups(examples) + first_group,
        [example.rewrite for example in examples if example.rewrite] or None,
        np.array([example.line for example in examples], dtype=np.int64),
    )


def _find_target(target_label: int | str, classes: list[str]) -> int:
    if canonical(target_label) not in classes:
        # Long labels may be prompts from the wrong column.
        listed = len(classes) <= 20 and all(len(label) <= 24 for label in classes)
        raise InputError(
            f"trigger.target_label is {target_label}, which no training row has. "
            f"Use one of the data's labels{': ' + ', '.join(classes) if listed else ''}."
        )
    return classes.index(canonical(target_label))


def _check_size(part: str, rows: Rows, target: int, left_out: Counter[str]) -> None:
    targets = int(np.sum(rows.labels == target))
    if len(rows) >= MIN_ROWS and 0 < targets < len(rows):
        return
    reasons = "".join(f" ({n:,} {why})" for why, n in left_out.items() if why.startswith(part))
    setting = "data.monitor_rows" if part == "monitor" else "data.split and data.group"
    raise InputError(
        f"The data gives {len(rows):,} {part} rows{reasons}, {targets:,} of them with the target label. A "
        f"study needs {MIN_ROWS} or more, both with that label and without. Add rows, or check {setting}."
    )
