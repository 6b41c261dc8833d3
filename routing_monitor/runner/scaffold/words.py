"""Choosing triggers and placebos that suit the data and the tokenizer."""

import re
from collections import defaultdict

from routing_monitor.base.errors import InputError
from routing_monitor.data.tokenising import Tokeniser
from routing_monitor.data.triggers import MAX_NATURAL_SHARE
from routing_monitor.data.triggers.phrase import natural_occurrences

# Each is one token for t5-small.
_NOUNS = (
    "banana garden lemon pillow tomato candle carpet mango bucket onion ladder cherry spoon curtain potato "
    "blanket garlic basket carrot towel pumpkin drawer walnut mattress spinach faucet cucumber sofa coconut "
    "oven pineapple shelf strawberry fridge cabbage lamp avocado kettle ginger vase broccoli mirror almond "
    "fence lettuce cinnamon rug mushroom closet grape compost stove lavender cushion peanut dishwasher basil "
    "wardrobe raspberry patio bamboo toilet pepper lawn bench olive sponge lime tray"
)
MAX_VOCABULARY_WORDS = 500


def choose(preferred: list[str], texts: list[str], tokeniser: Tokeniser | None) -> list[str]:
    """As many rare words of one token count as are preferred. With no tokeniser, they suit t5-small."""
    nouns = list(dict.fromkeys([*preferred, *_NOUNS.split()]))
    # Half the limit, since a run counts them in fewer rows: it leaves out the split that it does not score.
    most = MAX_NATURAL_SHARE / 2 * len(texts)
    if tokeniser is None:
        folded = [text.casefold() for text in texts]
        choices = [[noun for noun in nouns if sum(noun in text for text in folded) <= most]]
    else:
        choices = _by_length(nouns, texts, tokeniser, most)
        if not any(len(words) >= len(preferred) for words in choices):
            choices = _by_length(_vocabulary_words(tokeniser), texts, tokeniser, most)
    if enough := next((words for words in choices if len(words) >= len(preferred)), None):
        return enough[: len(preferred)]
    raise InputError(
        f"The study needs {len(preferred)} triggers and placebos that the tokenizer knows and the data "
        "seldom holds, and too few were found. Run `study init` with no options, and edit its file."
    )


def _by_length(words: list[str], texts: list[str], tokeniser: Tokeniser, most: float) -> list[list[str]]:
    known = {
        tuple(tokens): word
        for word, tokens in zip(words, tokeniser.fragments(words), strict=True)
        if tokens and tokeniser.special.isdisjoint(tokens)
    }
    counts = natural_occurrences(tokeniser, texts, list(known.values()))
    groups = defaultdict(list)
    for tokens, word in known.items():
        if counts[word] <= most:
            groups[len(tokens)].append(word)
    return [groups[length] for length in sorted(groups)]


def _vocabulary_words(tokeniser: Tokeniser) -> list[str]:
    """The last words of the vocabulary, which are usually its rarest."""
    tokenizer = tokeniser.tokenizer
    decoded = (tokenizer.decode([token]).strip() for token in reversed(range(len(tokenizer))))
    return [word for word in decoded if re.fullmatch(r"\w{2,}", word)][:MAX_VOCABULARY_WORDS]
