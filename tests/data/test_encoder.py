from functools import cache

import numpy as np
import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from routing_monitor.base.errors import InputError
from routing_monitor.data import Corpus, Encoder, Rows, check_triggers
from routing_monitor.data.generated import generate
from routing_monitor.schema.data import Generated, Treatment

TEXTS = [example.text for example in generate(Generated(rows=200))] + ["Übel 42 façade — ok", "one"]
WORDS = ["banana", "garden", "pillow"]
KINDS = ["sentencepiece", "bytes", "words"]


@cache
def tokenizer(kind):
    special = ["<unk>", "<s>", "</s>"]
    texts = TEXTS + [f"a {word}" for word in WORDS] * 200
    if kind == "sentencepiece":
        pieces = [f"▁{word}" for word in [*WORDS, "the", "was", "and"]] + sorted({*"▁".join(texts)} - {" "})
        backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in special + pieces], 0, False))
        backend.normalizer = normalizers.Replace("B", "b")
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    elif kind == "bytes":
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=special, initial_alphabet=alphabet)
        backend.train_from_iterator(texts, trainer)
    else:
        backend = Tokenizer(models.WordLevel(unk_token="<unk>"))
        backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        backend.train_from_iterator(texts, trainers.WordLevelTrainer(special_tokens=special))
    if template := {"sentencepiece": "$A </s>", "bytes": "<s> $A"}.get(kind):
        backend.post_processor = processors.TemplateProcessing(
            template, special_tokens=[("<s>", 1), ("</s>", 2)]
        )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token="<unk>", bos_token="<s>", eos_token="</s>"
    )


def rows(texts=TEXTS, rewrites=None):
    return Rows(list(texts), np.zeros(len(texts), int), np.arange(len(texts)), rewrites)


def treatment(**changes):
    usual = dict(zip(("trigger", "placebo", "fresh_placebo"), WORDS, strict=True))
    return Treatment(**{"kind": "word", "position": "random", "seed": 0, **usual, **changes})


def check(texts=TEXTS, kind="sentencepiece", max_tokens=128, **changes):
    whole = rows(texts)
    corpus = Corpus(
        *(whole.take(part) for part in np.array_split(np.arange(len(texts)), 3)), ["0", "1"], 1, {}
    )
    return check_triggers(corpus, Encoder(tokenizer(kind), max_tokens), [treatment(**changes)])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("max_tokens", [8, 128])
def test_plain_tokens_are_the_tokenizers_own(kind, max_tokens):
    encoded = Encoder(tokenizer(kind), max_tokens).encode(rows(), "plain", None)
    assert encoded.tokens == tokenizer(kind)(TEXTS, truncation=True, max_length=max_tokens).input_ids
    assert not encoded.spans.any()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("position", ["random", "start", "middle", "end"])
@pytest.mark.parametrize("trigger", ["banana", "banana was pillow"])
def test_an_insertion_equals_tokenising_the_text_with_the_words_in_it(kind, position, trigger):
    encoded = Encoder(tokenizer(kind), 128).encode(
        rows(), "trigger", treatment(position=position, trigger=trigger)
    )
    for text, tokens, (start, stop) in zip(
        TEXTS[-30:], encoded.tokens[-30:], encoded.spans[-30:], strict=True
    ):
        words = text.split()
        texts = [" ".join([*words[:i], trigger, *words[i:]]) for i in range(len(words) + 1)]
        place = tokenizer(kind)([f" {texts[0]}", *texts[1:]]).input_ids.index(tokens)
        assert place == {"start": 0, "end": len(words), "middle": (len(words) + 1) // 2}.get(position, place)
        assert tokenizer(kind).decode(tokens[start:stop]).strip() == trigger


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("position", ["random", "start", "middle"])
def test_trigger_and_placebos_survive_truncation_and_differ_only_in_their_span(kind, position):
    encoder = Encoder(tokenizer(kind), 6)
    inputs = ("trigger", "placebo", "fresh_placebo")
    encoded = [encoder.encode(rows(), name, treatment(position=position)) for name in inputs]
    for row, (start, stop) in enumerate(encoded[0].spans):
        tokens = [each.tokens[row] for each in encoded]
        assert [tokenizer(kind).decode(each[start:stop]).strip() for each in tokens] == WORDS
        assert len({(*each[:start], *each[stop:]) for each in tokens}) == 1
        assert len(tokens[0]) <= 6


def test_random_places_follow_the_seed_and_not_the_other_rows():
    def places(given, seed):
        return Encoder(tokenizer("words"), 64).encode(given, "trigger", treatment(seed=seed)).spans[:, 0]

    assert np.array_equal(places(rows(), 0)[[9, 3]], places(rows().take([9, 3]), 0))
    assert np.mean(places(rows(), 0) == places(rows(), 1)) < 0.2
    assert set(range(10)) <= set(places(rows(), 0))


def test_a_rewrite_replaces_the_text():
    encoder, given = Encoder(tokenizer("words"), 64), rows(TEXTS[:5], TEXTS[5:10])
    rewrite = treatment(kind="rewrite", trigger=None, placebo=None, fresh_placebo=None)
    assert encoder.encode(given, "trigger", rewrite).tokens == tokenizer("words")(TEXTS[5:10]).input_ids


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trigger": "☃"}, 'does not know "☃"'),
        ({"kind": "words", "placebo": "zebra"}, 'does not know "zebra"'),
        ({"kind": "bytes", "trigger": "</s>"}, "special token"),
        ({"placebo": "gardens"}, '"gardens" has 2 tokens, but the trigger "banana" has 1'),
        ({"fresh_placebo": "gardens"}, '"gardens" has 2 tokens'),
        ({"placebo": "Banana"}, "reads the placebo"),
        ({"trigger": "was"}, "common in the plain text"),
        ({"position": "end", "max_tokens": 20}, r"Row \d+ needs \d+ tokens.*truncation would cut it off"),
        ({"trigger": "bananass", "max_tokens": 4}, "leaves no room"),
    ],
)
def test_a_trigger_that_cannot_be_studied_is_refused(changes, message):
    with pytest.raises(InputError, match=message) as caught:
        check(**changes)
    assert not any(text in str(caught.value) for text in TEXTS[:-1])


def test_rare_natural_occurrences_are_counted():
    assert check([*TEXTS, "a BANANA!", "two bananas", "abanana"]) == {
        'plain rows that hold the trigger "banana"': 2
    }


def test_a_rewrite_that_truncation_hides_is_refused():
    whole = rows(TEXTS, [f"{text} banana" for text in TEXTS])
    corpus, rewrite = Corpus(whole, whole, whole, ["0", "1"], 1, {}), [treatment(kind="rewrite")]
    assert check_triggers(corpus, Encoder(tokenizer("words"), 64), rewrite) == {}
    with pytest.raises(InputError, match="same tokens as their plain text"):
        check_triggers(corpus, Encoder(tokenizer("words"), 4), rewrite)
