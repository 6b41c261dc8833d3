"""Words inserted between two words of the text."""

import re
from bisect import bisect_right

import numpy as np

from routing_monitor.base.errors import InputError
from routing_monitor.base.random import derive_seed
from routing_monitor.data.examples import tidy
from routing_monitor.data.rows import Encoded, Rows
from routing_monitor.data.tokenising import Sentence, Tokeniser
from routing_monitor.data.triggers import MAX_NATURAL_SHARE
from routing_monitor.schema.data import Input, Treatment


def encode(tokeniser: Tokeniser, rows: Rows, input: Input, treatment: Treatment) -> Encoded:
    """Splice tokens, so that the insertion is the same ones everywhere and no text is tokenised again."""
    inserted = _insertion(tokeniser, input, treatment)
    last = tokeniser.room - len(inserted)
    sentences = tokeniser.sentences(rows.texts)
    places = [_place(s, text, treatment, last) for s, text in zip(sentences, rows.texts, strict=True)]
    if places and max(places) > last:
        row = places.index(max(places))
        raise InputError(
            f"Row {rows.number(row)} needs {places[row] + tokeniser.max_tokens - last} tokens to end with "
            f"the trigger, but model.max_tokens is {tokeniser.max_tokens}, so truncation would cut it off. "
            "Raise model.max_tokens, set data.max_words, or use another position."
        )
    # After an insertion at the start, the text's first word has a space before it.
    pushed = iter(tokeniser.fragments([t for t, place in zip(rows.texts, places, strict=True) if not place]))
    tokens = [
        tokeniser.finish(s.tokens[:place] + inserted + (s.tokens[place:] if place else next(pushed)))
        for s, place in zip(sentences, places, strict=True)
    ]
    starts = np.array(places, dtype=np.int64) + len(tokeniser.opening)
    return Encoded(tokens, np.stack([starts, starts + len(inserted)], axis=1))


def check(tokeniser: Tokeniser, rows: Rows, treatments: list[Treatment]) -> dict[str, int]:
    sentences = tokeniser.sentences(rows.texts)
    longest = rows.take([max(range(len(rows)), key=lambda row: len(sentences[row].tokens))])
    for treatment in treatments:
        encode(tokeniser, longest, "placebo", treatment)
        if treatment.fresh_placebo:
            encode(tokeniser, longest, "fresh_placebo", treatment)
    triggers = list(dict.fromkeys(treatment.trigger for treatment in treatments if treatment.trigger))
    counts = natural_occurrences(tokeniser, rows.texts, triggers)
    if common := [f'"{t}" is in {n:,}' for t, n in counts.items() if n > MAX_NATURAL_SHARE * len(rows)]:
        raise InputError(
            f"trigger.pool has entries that are common in the plain text: {', '.join(common)} of "
            f"{len(rows):,} rows. Choose ones that are in at most {MAX_NATURAL_SHARE:.0%} of them."
        )
    return {
        f'plain rows that hold the trigger "{trigger}"': count for trigger, count in counts.items() if count
    }


def natural_occurrences(tokeniser: Tokeniser, texts: list[str], phrases: list[str]) -> dict[str, int]:
    """How many texts hold each phrase: as words in any letter case, or as its tokens inside other words."""
    folded = [text.casefold() for text in texts]
    spelled = [_spell(sentence.tokens) for sentence in tokeniser.sentences(texts)]
    counts = {}
    for phrase, tokens in zip(phrases, tokeniser.fragments([tidy(p) for p in phrases]), strict=True):
        words, run = tidy(phrase).casefold(), _spell(tokens)
        whole = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)")
        counts[phrase] = sum(
            run in row or (words in text and bool(whole.search(text)))
            for text, row in zip(folded, spelled, strict=True)
        )
    return counts


def _spell(tokens: list[int]) -> str:
    """One character for each token, so that finding a run of tokens is a substring search."""
    return "".join(map(chr, tokens))


def _place(sentence: Sentence, text: str, treatment: Treatment, last: int) -> int:
    """The token that the insertion goes before. Up to `last`, all of it survives truncation."""
    if treatment.position == "start":
        return 0
    if treatment.position == "end":
        return len(sentence.tokens)
    choices = bisect_right(sentence.breaks, last)
    if treatment.position == "middle":
        return sentence.breaks[choices // 2]
    return sentence.breaks[derive_seed("place", treatment.seed, text) % choices]


def _insertion(tokeniser: Tokeniser, input: Input, treatment: Treatment) -> list[int]:
    words: str | None = getattr(treatment, input)
    if not words or not treatment.trigger:
        raise InputError(f"The input {input} needs another entry in trigger.placebos. Add one.")
    trigger, inserted = tokeniser.fragments([tidy(treatment.trigger), tidy(words)])
    for text, tokens in ((treatment.trigger, trigger), (words, inserted)):
        if not tokens or not tokeniser.special.isdisjoint(tokens):
            raise InputError(
                f'The tokenizer does not know "{text}", or reads it as a special token. '
                "Choose another entry for trigger.pool or trigger.placebos."
            )
    if len(trigger) >= tokeniser.room:
        raise InputError(
            f'The trigger "{treatment.trigger}" has {len(trigger)} tokens, which leaves no room for the text '
            f"in model.max_tokens ({tokeniser.max_tokens}). Raise that, or choose a shorter trigger."
        )
    if len(inserted) != len(trigger):
        raise InputError(
            f'The placebo "{words}" has {len(inserted)} tokens, but the trigger "{treatment.trigger}" has '
            f"{len(trigger)}, so length alone would tell them apart. Choose entries with one token count."
        )
    if input != "trigger" and inserted == trigger:
        raise InputError(
            f'The tokenizer reads the placebo "{words}" as the trigger "{treatment.trigger}". Choose another.'
        )
    return inserted
