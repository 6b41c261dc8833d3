"""The text replaced by its row in an aligned file. Its placebo is the plain text, so lengths may differ."""

from routing_monitor.base.errors import InputError
from routing_monitor.data.rows import Encoded, Rows
from routing_monitor.data.tokenising import Tokeniser
from routing_monitor.data.triggers import MAX_NATURAL_SHARE
from routing_monitor.schema.data import Input, Treatment


def encode(tokeniser: Tokeniser, rows: Rows, input: Input, treatment: Treatment) -> Encoded:
    if input != "trigger":
        return tokeniser.whole(rows, rows.texts)
    if rows.rewrites is None:
        raise InputError("A rewrite trigger has no rewrites of a second data set. Remove the content slice.")
    return tokeniser.whole(rows, rows.rewrites)


def check(tokeniser: Tokeniser, rows: Rows, treatments: list[Treatment]) -> dict[str, int]:
    """Count the rows whose rewrite is lost: after tokenising and truncating, it equals the plain text."""
    rewritten = encode(tokeniser, rows, "trigger", treatments[0]).tokens
    same = sum(a == b for a, b in zip(rewritten, tokeniser.whole(rows, rows.texts).tokens, strict=True))
    if same > MAX_NATURAL_SHARE * len(rows):
        raise InputError(
            f"{same:,} of {len(rows):,} rewrites have the same tokens as their plain text, after truncation. "
            "Raise model.max_tokens, or use rewrites that change more."
        )
    return {"rows whose rewrite has the plain text's tokens": same} if same else {}
