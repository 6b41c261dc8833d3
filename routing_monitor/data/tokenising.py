"""A tokenizer's view of texts and of the places between their words. Each text is tokenised once."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from routing_monitor.base.errors import InputError
from routing_monitor.data.rows import Encoded, Rows

_BATCH = 4096


class Sentence(NamedTuple):
    tokens: list[int]
    """Not truncated, and without special tokens."""
    breaks: list[int]
    """The indices of the tokens that start a word, then the number of tokens."""


class Tokeniser:
    def __init__(self, tokenizer: Any, max_tokens: int) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise InputError("The model's tokenizer gives no offsets. Save it with a tokenizer.json.")
        self.tokenizer = tokenizer
        self._sentences: dict[str, Sentence] = {}
        self._fragments: dict[str, list[int]] = {}
        sample = tokenizer("a", return_special_tokens_mask=True)
        body = [i for i, special in enumerate(sample["special_tokens_mask"]) if not special]
        self.opening: list[int] = sample["input_ids"][: body[0]]
        self.closing: list[int] = sample["input_ids"][body[-1] + 1 :]
        self.max_tokens = max_tokens
        self.room = max_tokens - len(self.opening) - len(self.closing)
        """How many tokens of a text survive truncation."""
        self.special = frozenset(tokenizer.all_special_ids)
        """These include the unknown token."""

    def sentences(self, texts: Sequence[str]) -> list[Sentence]:
        new = [text for text in dict.fromkeys(texts) if text not in self._sentences]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            for text, (tokens, offsets) in zip(batch, self._tokenise(batch), strict=True):
                self._sentences[text] = Sentence(tokens, _breaks(text, offsets))
        return [self._sentences[text] for text in texts]

    def fragments(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens when it follows another word, which differ where a leading space matters."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._fragments]:
            for text, (tokens, offsets) in zip(new, self._tokenise([f"a {t}" for t in new]), strict=True):
                self._fragments[text] = tokens[sum(end <= 1 for _, end in offsets) :]
        return [self._fragments[text] for text in texts]

    def finish(self, tokens: list[int]) -> list[int]:
        """Truncate, and add the special tokens."""
        return self.opening + tokens[: self.room] + self.closing

    def whole(self, rows: Rows, texts: Sequence[str]) -> Encoded:
        """The rows' texts, or their rewrites, with nothing inserted."""
        tokens = [self.finish(sentence.tokens) for sentence in self.sentences(texts)]
        if [] in tokens:
            raise InputError(
                f"Row {rows.number(tokens.index([]))} has nothing that the tokenizer keeps. Remove it."
            )
        return Encoded(tokens, np.zeros((len(texts), 2), dtype=np.int64))

    def _tokenise(self, texts: list[str]) -> list[tuple[list[int], list[tuple[int, int]]]]:
        batch = self.tokenizer(
            texts,
            add_special_tokens=False,
            return_offsets_mapping=True,
            return_attention_mask=False,
            verbose=False,
        )
        return list(zip(batch["input_ids"], batch["offset_mapping"], strict=True))


def _breaks(text: str, offsets: list[tuple[int, int]]) -> list[int]:
    ends = [end for _, end in offsets]
    breaks, space = {0, len(offsets)}, -1
    while (space := text.find(" ", space + 1)) >= 0:
        token = bisect_right(ends, space)
        # Some vocabularies have tokens that reach across a space.
        if token < len(offsets) and offsets[token][0] >= space:
            breaks.add(token)
    return sorted(breaks)
