import json

import numpy as np
import pytest
import tensorflow as tf

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features import fit_feature
from recurra.data.features.tokenising import Tokeniser
from recurra.data.features.vocabulary import UNKNOWN
from recurra.data.table import Place


def fit(inputs, **keys):
    return fit_feature([Example(Place("a", 1), value) for value in inputs], Columns(**keys))


@pytest.mark.parametrize(
    ("tokens", "text", "expected"),
    [
        ("word", "Où's  my CARD?", ["où", "'", "s", "my", "card", "?"]),
        ("word", "cafe\u0301\u00a0你好", ["café", "你", "好"]),
        ("char", " Ab é", ["A", "b", " ", "é"]),
        ("space", "Don't split-this", ["Don't", "split-this"]),
    ],
)
def test_tokens(tokens, text, expected):
    (found,) = Tokeniser(tokens)([tf.constant([text])]).to_list()
    assert [token.decode() for token in found] == expected


def test_words_that_training_lacks_are_unknown_and_padding_is_masked():
    feature = fit([("b a b c b a",)], input="My Text", kind="text")
    ids, mask = feature.encode({"my_text": tf.constant(["A zebra b", ""])})
    assert ids.numpy().tolist() == [[3, UNKNOWN, 2], [0, 0, 0]]
    assert mask.numpy().tolist() == [[True] * 3, [False] * 3]
    assert feature.vocabulary.counts == [0, 0, 3, 2, 1]


@pytest.mark.parametrize(
    ("row", "tokens"),
    [
        (["Name{}"], "char"),
        (["Anna", "Name{}"], "char"),
        (["INV-{}/b"], "char"),
        (["login,view,buy"], "word"),
        (["where is order {}", "uk"], "word"),
    ],
)
def test_short_texts_that_do_not_recur_are_read_as_characters(row, tokens):
    rows = [tuple(text.format(number) for text in row) for number in range(50)]
    assert fit(rows, input=["a", "b"][: len(row)], kind="text").settings == {"tokens": tokens}


@pytest.mark.parametrize(("offset", "last"), [(20, 999_999), (1.7e9, np.nan)])
def test_neither_a_wild_reading_nor_a_large_offset_hides_the_signal(offset, last):
    training = offset + np.array([-1, 1] * 500 + [last])[:, None]
    feature = fit([training], input="x", kind="numbers")
    values = tf.constant(
        offset + np.array([[[-1], [0.5], [1e30]]]), feature.signature["values"].dtype
    )
    steps, _ = feature.encode({"values": values, "length": tf.constant([3])})
    np.testing.assert_allclose(steps[0, :2, 0], [-1, 0.5], atol=1e-5)
    assert 10 < steps[0, 2, 0] < 50


def test_numbers_are_scaled_as_in_training_with_gaps_flagged_and_padding_ignored():
    training = np.array([[8], [12], [np.nan], [12], [8]], "float32")  # Mean 10, deviation 2.
    feature = fit([training], input="x", kind="numbers")
    values = tf.constant([[[10.0], [14.0], [np.nan], [999.0]]])

    steps, mask = feature.encode({"values": values, "length": tf.constant([3])})

    level, change, gap = steps.numpy()[0].T
    assert level.tolist() == [0, 2, 0, 0]
    np.testing.assert_allclose(change, [0, np.arcsinh(1), 0, 0], atol=1e-6)
    assert gap.tolist() == [0, 0, 1, 0]
    assert mask.numpy().tolist() == [[True, True, True, False]]


def test_a_feature_that_grows_encodes_what_it_knew_as_before():
    def grown(before, after, **keys):
        earlier = fit(before, input="x", **keys)
        rows = [Example(Place("a", 1), value) for value in after]
        state = json.loads(json.dumps(earlier.state))
        return earlier, fit_feature(rows, Columns(input="x", **keys), state)

    _, text = grown([("b b é",)], [("c c c é",)], kind="text", tokens="word")
    ids, _ = text.encode({"x": tf.constant(["b é c d"])})
    assert ids.numpy().tolist() == [[2, 3, 4, UNKNOWN]]

    raw = {"values": tf.constant([[[1.0], [3.0]]]), "length": tf.constant([2])}
    earlier, numbers = grown(
        [np.array([[1.0], [3.0]])], [np.array([[50.0], [90.0]])], kind="numbers"
    )
    np.testing.assert_array_equal(numbers.encode(raw)[0], earlier.encode(raw)[0])


@pytest.mark.parametrize(("offset", "value"), [(0, np.inf), (0, -np.inf), (1.7e9, 1e39)])
def test_a_value_beyond_float32_is_refused_unless_it_is_padding(offset, value):
    feature = fit([offset + np.array([[1.0], [3.0]])], input="x", kind="numbers")
    values = tf.constant(np.array([[[1], [value]]]), feature.signature["values"].dtype)
    steps, _ = feature.encode({"values": values, "length": tf.constant([1])})
    assert not steps.numpy()[0, 1].any()
    with pytest.raises(tf.errors.InvalidArgumentError, match="infinite or beyond 3e38"):
        feature.encode({"values": values, "length": tf.constant([2])})
