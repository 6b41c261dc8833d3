"""Rows as tokens: plain, with the trigger, or with a placebo."""

from typing import Any

from routing_monitor.data import triggers
from routing_monitor.data.rows import Encoded, Rows
from routing_monitor.data.tokenising import Tokeniser
from routing_monitor.schema.data import Input, Treatment


class Encoder:
    """Keep one for many calls: it tokenises each text only once."""

    def __init__(self, tokenizer: Any, max_tokens: int) -> None:
        self.tokeniser = Tokeniser(tokenizer, max_tokens)

    def encode(self, rows: Rows, input: Input, treatment: Treatment | None = None) -> Encoded:
        """A row's tokens do not depend on which other rows are in the call."""
        if input == "plain":
            return self.tokeniser.whole(rows, rows.texts)
        if treatment is None:
            raise ValueError(f"The input {input} needs a treatment.")
        return triggers.of_kind(treatment.kind).encode(self.tokeniser, rows, input, treatment)
