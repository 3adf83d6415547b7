"""Tokens, spellings and word vectors."""

import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features import text
from recurra.data.features.tokenising import Lossless, located_tokens
from recurra.data.features.written import Written
from recurra.data.table import Place
from recurra.errors import InputError

SCRIPTS = ["Café crème,  s'il\nte plaît!", "Привет, мир", "東京へ行く。", "नमस्ते दुनिया", "kʰæt² 🙂"]
TEXTS = st.lists(st.sampled_from([*"".join(SCRIPTS), "\t", "\u00a0", "Z"])).map("".join)
TOKENISERS = {kind: Lossless.fit(kind, SCRIPTS * 20, None) for kind in ("char", "word", "subword")}


def fitted(texts, tokens="word", **options):
    examples = [Example(Place("a", 1), (each,)) for each in texts]
    return text.fit(examples, Columns(input="x", kind="text", tokens=tokens), **options)


def encoded(feature, *texts):
    return feature.encode({"x": tf.constant(texts)})[0].numpy()


@pytest.mark.parametrize("kind", TOKENISERS)
@given(written=TEXTS)
def test_written_text_joins_up_again(kind, written):
    tokeniser = TOKENISERS[kind]
    (joined,) = tokeniser.joined(tokeniser([tf.constant([written])])).numpy()
    assert joined.decode() == unicodedata.normalize("NFC", written)


def test_a_target_is_its_ids_and_then_the_end():
    written = Written.fit(["a b b", "b c"], "space", None)
    targets = written.targets(["c b", "", "a new"])
    assert [row[:, 0].tolist() for row in targets] == [[4, 2, 0], [0], [3, 1, 0]]
    assert written.text(tf.constant([[4, 2, 0], [0, 0, 0]])).numpy().tolist() == [b"c b", b""]


@pytest.mark.parametrize("tokens", ["word", "char", "subword", "space"])
def test_composed_and_decomposed_accents_encode_alike(tokens):
    feature = fitted(SCRIPTS, tokens, spelling=True)
    composed, decomposed = encoded(feature, "crème café", "cre\u0300me cafe\u0301")
    np.testing.assert_array_equal(composed, decomposed)
    assert (composed > 1).any()


def test_an_unseen_word_is_made_of_known_subwords():
    feature = fitted(["walking talking", "jumped and walked"] * 50, "subword")
    (ids,) = encoded(feature, "Jumping")
    assert 1 < len(ids) < 7


def test_a_long_word_is_spelt_by_its_two_ends():
    feature = fitted(["abcdefghijklmnop"], spelling=True)
    ((long, short),) = encoded(feature, "ponmlkjihgfedcba abz")
    spelt = [
        "".join(feature.characters.tokens[each] for each in word[1:]) for word in (long, short)
    ]
    assert spelt == ["ponmlkfedcba", "ab\ufffd"]


@given(TEXTS)
def test_offsets_find_each_token_in_the_text(written):
    _, (tokens,), (ends,) = located_tokens(tf.constant([written]))
    tokens = [token.decode() for token in tokens.numpy()]
    assert [written[e - len(t) : e] for t, e in zip(tokens, ends.numpy(), strict=True)] == tokens
    assert "".join(tokens) == "".join(written.split())


def test_raw_text_is_split_and_given_tokens_are_kept():
    located = located_tokens(tf.constant(["Dr. O'Né 東京", "Dr.\x1f10 000\x1f\x1f#\x1f"]))
    assert [[token.decode() for token in row] for row in located.tokens.to_list()] == [
        ["Dr", ".", "O", "'", "Né", "東", "京"],
        ["Dr.", "10 000", "", "#"],
    ]
    assert located.ends.to_list()[1] == [3, 10, 11, 13]


@pytest.mark.parametrize("header", ["", "4 2\n"])
def test_vectors_are_read_also_for_words_that_training_lacks(write, header):
    path = write("words.vec", f"{header}Cat 1 0 \r\ncat 9 9\n. . . 0 1\nlynx -1 0\n")
    feature = fitted(["a cat"], vectors=path)
    ((cat, lynx, dog),) = encoded(feature, "CAT lynx dog")
    found = feature.vectors.matrix[[cat[1], lynx[1], dog[1]]]
    np.testing.assert_allclose(found / found[0, 0], [[1, 0], [-1, 0], [0, 0]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("cat 1 2 3\ndog 1\n", "line 2: the line has too few"),
        ("cat 1 2\ndog 1 nan\n", "line 2: a value is not a finite"),
        ("chat 1 2\n", "none of the training data's tokens"),
        ("", "none of the training data's tokens"),
    ],
)
def test_bad_vectors_are_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        fitted(["a cat"], vectors=write("words.txt", content))
