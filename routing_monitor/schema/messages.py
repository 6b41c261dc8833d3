"""Pydantic's complaints about a value, in the study file's own words, with the likely fix."""

import difflib
import math
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from pydantic_core import ErrorDetails

from routing_monitor.schema.document import Item

_KINDS = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "string_type": "a text",
    "list_type": "a list",
    "dict_type": "a mapping of names",
    "model_type": "a mapping of settings",
}
WRONG_KIND = {*_KINDS, "literal_error"} - {"finite_number"}

_LIMITS = {
    "greater_than": "must be above {gt:g}. Raise it",
    "greater_than_equal": "must be at least {ge:g}. Raise it",
    "less_than": "must be below {lt:,.10g}. Lower it",
    "less_than_equal": "must be at most {le:,.10g}. Lower it",
    "multiple_of": "must be a multiple of {multiple_of}. Change it",
}
_PATTERNS = {
    "{40}": "must be a full commit hash of 40 lower-case hex digits, since a branch or a tag can move. "
    "Copy it from the model's list of commits",
    "{64}": "must be a SHA-256 digest of 64 lower-case hex digits. `study init` fills it in",
    "[a-z0-9]": "must be lower-case letters, digits, _ and -, starting with a letter or a digit. Rename it",
    r"\S": "needs a word. Add one",
}
_TRUTH = dict.fromkeys(("yes", "y", "on", "true", "1"), True) | dict.fromkeys(
    ("no", "n", "off", "false", "0"), False
)


class Advice(NamedTuple):
    message: str
    """It reads on from the value's dotted path."""
    meant: Any = None
    """The value that was probably meant."""


def closest(word: str, choices: Collection[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word[:64].lower().replace("-", "_"), choices, n=1)), None)


def advise(errors: list[ErrorDetails], item: Item) -> Advice:
    """Explain one error, or those of a union's branches when the value is of none of their kinds."""
    kind, context = errors[0]["type"], errors[0].get("ctx", {})
    if kind == "value_error":
        return Advice(f"{str(context['error']).rstrip('.')}.")
    if kind in ("too_short", "too_long"):
        short = kind == "too_short"
        limit = f"at least {context['min_length']}" if short else f"at most {context['max_length']:,}"
        return Advice(
            f"has {len(item.value):,} entries, but needs {limit}. {'Add' if short else 'Remove'} some."
        )
    found = f"is {_shown(item)}, but"
    if kind in _LIMITS:
        most = context.get("le", context.get("lt", math.inf))
        if most <= 1 < item.value <= 100 * most:
            return _suggest(f"{found} it is a rate between 0 and 1.", item.value / 100)
        return Advice(f"{found} it {_LIMITS[kind].format(**context)}.")
    if kind in ("string_pattern_mismatch", "string_too_long"):
        return Advice(f"{found} it {text_rule(errors[0])}.")
    if kind not in _KINDS and kind not in WRONG_KIND:
        return Advice(f"is not valid: {errors[0]['msg']}. Change it.")
    return _wrong_kind(errors, item, found)


def text_rule(error: ErrorDetails) -> str:
    context = error["ctx"]
    if "max_length" in context:
        return f"may have at most {context['max_length']} characters. Shorten it"
    rules = (rule for sign, rule in _PATTERNS.items() if sign in context["pattern"])
    return next(rules, f"must match {context['pattern']}. Change it")


def _wrong_kind(errors: list[ErrorDetails], item: Item, found: str) -> Advice:
    kinds = {error["type"] for error in errors}
    literals = [error["ctx"]["expected"] for error in errors if error["type"] == "literal_error"]
    expected = [text.replace("'", "") for text in literals] + sorted(_KINDS[k] for k in kinds & _KINDS.keys())
    what = f"{found} it must be {', or '.join(expected)}."
    text = item.text.strip().lower()
    if item.value is None:
        mapping = kinds & {"model_type", "dict_type"}
        return Advice(f"{what} {'Write {} for the defaults' if mapping else 'Give a value'}, or remove it.")
    if "bool_type" in kinds and text in _TRUTH:
        return _suggest(what, _TRUTH[text])
    if choice := closest(text, re.findall("'([^']*)'", " ".join(literals))):
        return _suggest(what, choice)
    if kinds & {"int_type", "float_type"} and (number := _number(text)) is not None:
        if text == str(item.value) and isinstance(item.value, str) and re.fullmatch(r"-?[0-9.]{1,15}", text):
            return Advice("is a number in quotes, which YAML reads as a text. Remove the quotes.")
        if "float_type" in kinds or isinstance(number, int):
            return _suggest(what, number)
    if "list_type" in kinds and text:
        return Advice(f"{what} Put it in square brackets.")
    return Advice(f"{what} Change it.")


def _number(text: str) -> int | float | None:
    """Read a number as people write them: `90%`, `0,9`, `4,000` or `4e3`."""
    if re.fullmatch(r"[1-9][0-9]{0,2}(,[0-9]{3})+", text):
        text = text.replace(",", "")
    try:
        number = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None
    if not abs(number) < 2**53:
        return None
    return int(number) if number.is_integer() else number


def _suggest(what: str, meant: Any) -> Advice:
    written = str(meant).lower()
    if isinstance(meant, float):
        written = f"{meant:.2f}" if round(meant, 2) == meant else f"{meant:g}"
    return Advice(f"{what} Did you mean {written}?", meant)


def _shown(item: Item) -> str:
    if isinstance(item.value, list | dict):
        return "a list" if isinstance(item.value, list) else "a mapping"
    # A URL may hold a password.
    if len(item.text) > 70 or "://" in item.text or not item.text.isprintable():
        return "another text"
    return item.text.strip() or "empty"
