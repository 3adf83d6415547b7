"""Text, as a sequence of token ids."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_text

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features import Chunk, input_names

UNKNOWN = 1  # 0 is padding.
_MAX_VOCABULARY = 30_000
_MAX_GROWN_VOCABULARY = 100_000
_ROWS_TOKENISED = 8192
_BETWEEN_COLUMNS = "<next column>"  # No tokeniser yields it, as it holds a space.

# Scripts written without spaces have no words to split, so each character is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_STANDS_ALONE = rf"([{_UNSPACED}]|[^\p{{L}}\p{{M}}\p{{N}}\s])"


def tokenise(texts: Sequence[tf.Tensor], tokens: str, strip: bool = True) -> tf.RaggedTensor:
    """The tokens [B, None] of one or more text columns [B]."""
    parts: list[tf.RaggedTensor] = []
    for text in texts:
        if parts:
            parts.append(tf.RaggedTensor.from_tensor(tf.fill([tf.size(text), 1], _BETWEEN_COLUMNS)))
        if tokens == "word":
            text = tensorflow_text.case_fold_utf8(text)
            text = tf.strings.regex_replace(text, _STANDS_ALONE, r" \1 ")
        else:
            text = tensorflow_text.normalize_utf8(text, "NFKC")
        if tokens == "char":
            text = tf.strings.strip(text) if strip else text
            parts.append(tf.strings.unicode_split(text, "UTF-8"))
        else:
            parts.append(tf.strings.split(text))
    return parts[0] if len(parts) == 1 else tf.concat(parts, axis=1)


class TextFeature:
    step = tf.TensorSpec([], tf.int32)
    carry_size = 1

    def __init__(
        self, columns: Sequence[str], tokens: str, vocabulary: Mapping[bytes, int]
    ) -> None:
        """`vocabulary` has each token's count in the training data."""
        self.signature = {
            name: tf.TensorSpec([None], tf.string) for name in input_names(columns, "text")
        }
        self.counts = [0] * (UNKNOWN + 1) + list(vocabulary.values())  # By id.
        self.size = len(self.counts)
        self.settings = {"tokens": tokens}
        counts = {token.decode(errors="surrogateescape"): n for token, n in vocabulary.items()}
        self.state = {"tokens": tokens, "counts": counts}
        entries = tf.lookup.KeyValueTensorInitializer(
            tf.constant(list(vocabulary), tf.string), tf.range(UNKNOWN + 1, self.size)
        )
        self._ids = tf.lookup.StaticHashTable(entries, default_value=UNKNOWN)
        self.resources = [self._ids]

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        tokens = tokenise([raw[name] for name in self.signature], self.settings["tokens"])
        ids = _dense(tokens, self._ids.lookup(tokens.flat_values))
        return ids, ids > 0

    def encode_next(self, raw: dict[str, tf.Tensor], carry: tf.Tensor) -> Chunk:
        """For one column, cut between tokens. Carries whether the text has begun.

        Among characters, spaces are tokens everywhere but at the ends of the whole text.
        """
        (name,) = self.signature
        tokens = tokenise([raw[name]], self.settings["tokens"], strip=False)
        ids = _dense(tokens, self._ids.lookup(tokens.flat_values))
        ink = _dense(tokens, tf.cast(tf.strings.strip(tokens.flat_values) != "", tf.int32))
        has_begun = (carry > 0) | (tf.cumsum(ink, axis=1) > 0)
        goes_on = tf.cumsum(ink, axis=1, reverse=True) > 0
        carry = tf.cast(has_begun[:, -1:], tf.float32)
        return Chunk(ids, has_begun & (ids > 0), has_begun & goes_on, carry)


def fit(
    examples: Sequence[Example], columns: Columns, earlier: dict[str, Any] | None = None
) -> TextFeature:
    """Earlier tokens keep their ids, and new ones follow them."""
    tokens = earlier["tokens"] if earlier else columns.tokens or _natural_tokens(examples)
    counts = _token_counts(examples, tokens)
    vocabulary = {}
    for text, count in earlier["counts"].items() if earlier else ():
        token = text.encode(errors="surrogateescape")
        # Not the sum, as the new data often holds the old.
        vocabulary[token] = max(count, counts.pop(token, 0))
    vocabulary.update(
        counts.most_common(min(_MAX_VOCABULARY, _MAX_GROWN_VOCABULARY - len(vocabulary)))
    )
    return TextFeature(columns.input or [], tokens, vocabulary)


def _dense(tokens: tf.RaggedTensor, values: tf.Tensor) -> tf.Tensor:
    """A value for each token as [B, T], padded with zeros. T is at least 1."""
    dense = tokens.with_flat_values(values).to_tensor()
    return tf.pad(dense, [[0, 0], [0, tf.maximum(0, 1 - tf.shape(dense)[1])]])


def describe(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    name = f"tokens of {', '.join(columns.input or [])}"
    return {name: _token_lists(examples, columns.tokens or "word")}


def _natural_tokens(examples: Sequence[Example]) -> str:
    """Characters for names, codes and DNA, where a text is a word or two that seldom recur."""
    sample = examples[:: max(1, len(examples) // 2000)]
    words = sum(max(len(text.split()) for text in example.input) for example in sample)
    if words >= 2.5 * len(sample):
        return "word"
    counts = _token_counts(sample, "word")
    seen_once = sum(count == 1 for count in counts.values())
    return "char" if seen_once > 0.1 * len(sample) else "word"


def _token_lists(examples: Sequence[Example], tokens: str) -> pa.ListArray:
    parts = []
    for start in range(0, len(examples), _ROWS_TOKENISED):
        texts = (example.input for example in examples[start : start + _ROWS_TOKENISED])
        columns = [np.array(column, object) for column in zip(*texts, strict=True)]
        found = tokenise([tf.constant(column, tf.string) for column in columns], tokens)
        values = pa.array(found.flat_values.numpy(), pa.binary())
        parts.append(pa.ListArray.from_arrays(found.row_splits.numpy(), values))
    return pa.concat_arrays(parts)


def _token_counts(examples: Sequence[Example], tokens: str) -> Counter[bytes]:
    """In order of first sight, which settles ties."""
    values, counts = _token_lists(examples, tokens).flatten().value_counts().flatten()
    return Counter(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
