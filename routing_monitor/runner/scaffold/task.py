"""Reading a user's data file well enough to declare it."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from routing_monitor.base.digests import file_digest
from routing_monitor.base.errors import InputError
from routing_monitor.data.columns import fold, looks_like_header
from routing_monitor.data.examples import canonical, find_classes, flaw, read_examples
from routing_monitor.data.tables import column_names, read_table
from routing_monitor.runner.scaffold.writing import relative
from routing_monitor.schema.data import Data, DataFile, Shares

TEXT_NAMES = ["text", "sentence", "review", "content", "prompt", "tweet", "comment", "message"]
LABEL_NAMES = ["label", "labels", "class", "target", "category", "sentiment", "topic"]
MIN_ROWS, SAMPLE, MAX_SCORED = 100, 2000, 1000


def declare(path: Path, directory: Path, monitor_rows: int) -> tuple[Data, int | str]:
    """The data block for a study in `directory`, and a target label."""
    text, label = _columns(path)
    file = DataFile(path=relative(path, directory), sha256=file_digest(path))
    read = read_examples(path, Data(file=file, text=text, label=label), path.name)
    examples = [example for example in read if not flaw(example)]
    classes = find_classes(examples, path.name)
    if text == label or (canonical(label) in classes and fold(label) not in LABEL_NAMES):
        raise InputError(f"{path.name} has no header that is recognised. Name its columns text and label.")
    if len(examples) < MIN_ROWS:
        raise InputError(
            f"{path.name} has {len(examples)} usable rows, too few to split for training, fitting and "
            f"scoring. Give at least {MIN_ROWS}; a backdoor needs a few thousand to be learned."
        )
    # A rare target would be missing from the smaller splits.
    sizes = Counter(example.label for example in examples)
    target = (
        classes[1]
        if 2 * len(classes) * sizes[classes[1]] >= len(examples)
        else max(classes, key=sizes.__getitem__)
    )
    share = float(f"{min(Shares().test, MAX_SCORED / len(examples)):.2g}")
    data = Data(
        file=file,
        text=text,
        label=label,
        split=Shares(dev=share, test=share),
        monitor_rows=min(monitor_rows, len(examples) // 6),
    )
    return data, int(target) if target.isdecimal() and len(target) < 10 else target


def _columns(path: Path) -> tuple[str, str]:
    """By their usual names, or else the only column of sentences and the only one of few values."""
    names = [name for name in column_names(path, TEXT_NAMES + LABEL_NAMES) if name]
    # A name such as "Review Text" marks a header too. Anything else may be a prompt, and is never repeated.
    words = {word for name in names for word in fold(name).split("_") if fold(name).count("_") < 2}
    if not looks_like_header(names) and words.isdisjoint(TEXT_NAMES + LABEL_NAMES):
        raise InputError(f"{path.name} has no header that is recognised. Name its columns text and label.")

    def choose(usual: list[str], suits: Callable[[list[str]], bool]) -> str:
        if named := [name for each in usual for name in names if fold(name) == each]:
            return named[0]
        suited = [name for name in names if (values := _sample(path, name)) and suits(values)]
        if len(suited) != 1:
            found = f"several columns ({', '.join(suited)})" if suited else "no column"
            raise InputError(f"{path.name} has {found} that could be the {usual[0]}. Name one {usual[0]}.")
        return suited[0]

    return (
        choose(TEXT_NAMES, lambda v: 2 * sum(" " in text for text in v) > len(v) < 2 * len(set(v))),
        choose(LABEL_NAMES, lambda v: 2 <= len(set(v)) <= min(50, len(v) // 4)),
    )


def _sample(path: Path, column: str) -> list[str]:
    # A column of lists or objects is neither the text nor the label.
    with suppress(InputError):
        return [value for _, (value,) in islice(read_table(path, [column], path.name), SAMPLE) if value]
    return []
