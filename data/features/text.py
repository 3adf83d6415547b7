"""Text that a model reads, as a sequence of token ids."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_text

from recurra.data.columns import Columns
from recurra.data.examples import Example
from recurra.data.features import Chunk, input_names
from recurra.data.features.tokenising import Tokeniser, dense
from recurra.data.features.vocabulary import Vocabulary, natural_tokens, token_counts, token_lists
from recurra.data.features.word_vectors import WordVectors
from recurra.errors import InputError
from recurra.limits import TEXT_OR_TOKENS

SPELT_CHARACTERS = 12  # Of a longer word, half of them from each end.


class TextFeature:
    """A step is a token's id. With `vectors` or `characters`, their ids follow it."""

    carry_size = 1

    def __init__(
        self,
        columns: Sequence[str],
        tokeniser: Tokeniser,
        vocabulary: Vocabulary,
        vectors: WordVectors | None = None,
        characters: Vocabulary | None = None,
    ) -> None:
        names = [TEXT_OR_TOKENS] if tokeniser.kind == "given" else input_names(columns, "text")
        self.signature = {name: tf.TensorSpec([None], tf.string) for name in names}
        self.tokeniser, self.vocabulary = tokeniser, vocabulary
        self.vectors, self.characters = vectors, characters
        self.size = vocabulary.size
        self.width = 1 + bool(vectors) + SPELT_CHARACTERS * bool(characters)
        self.step = tf.TensorSpec([self.width] if self.width > 1 else [], tf.int32)
        self.settings = {"tokens": tokeniser.kind}
        parts = {"counts": vocabulary, "vectors": vectors, "characters": characters}
        self.state = tokeniser.state | {name: part and part.state for name, part in parts.items()}
        self.resources = [part.table for part in parts.values() if part]

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        return self.steps_of(self.tokeniser([raw[name] for name in self.signature]))

    def encode_next(self, raw: dict[str, tf.Tensor], carry: tf.Tensor) -> Chunk:
        """For one column, cut between tokens. Carries whether the text has begun.

        Among characters, spaces are tokens everywhere but at the ends of the whole text.
        """
        (name,) = self.signature
        tokens = self.tokeniser([raw[name]], strip=False)
        steps, mask = self.steps_of(tokens)
        ink = tf.cast(mask, tf.int32)
        if self.tokeniser.kind == "char":
            ink = dense(tokens, tf.cast(tf.strings.strip(tokens.flat_values) != "", tf.int32))
        has_begun = (carry > 0) | (tf.cumsum(ink, axis=1) > 0)
        goes_on = tf.cumsum(ink, axis=1, reverse=True) > 0
        carry = tf.cast(has_begun[:, -1:], tf.float32)
        return Chunk(steps, has_begun & mask, has_begun & goes_on, carry)

    def steps_of(self, tokens: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
        ids = self.vocabulary.table.lookup(self.tokeniser.keys(tokens.flat_values))
        if self.width == 1:
            steps = dense(tokens, ids)
            return steps, steps > 0
        parts = [ids[:, None]]
        if self.vectors:
            parts.append(self.vectors.ids(tokens.flat_values)[:, None])
        if self.characters:
            parts.append(_spelt(tokens.flat_values, self.characters))
        steps = dense(tokens, tf.ensure_shape(tf.concat(parts, axis=1), [None, self.width]))
        return steps, steps[:, :, 0] > 0


def fit(
    examples: Sequence[Example],
    columns: Columns,
    earlier: dict[str, Any] | None = None,
    spelling: bool = False,
    vectors: Path | None = None,
) -> TextFeature:
    rows = [example.input for example in examples]
    kind = earlier["tokens"] if earlier else columns.tokens or natural_tokens(rows)
    tokeniser = Tokeniser.fit(kind, [text for row in rows for text in row], earlier)
    written = token_counts(rows, tokeniser)
    tokens = tf.constant(list(written), tf.string)
    counts: Counter[str] = Counter()
    for key, count in zip(tokeniser.keys(tokens).numpy(), written.values(), strict=True):
        counts[key.decode()] += count
    vocabulary = Vocabulary.fit(counts, earlier and earlier["counts"])

    characters = known_vectors = None
    if earlier["characters"] if earlier else spelling and kind != "char":
        found = _characters(tokens)
        uses = np.repeat(list(written.values()), found.row_lengths().numpy()).tolist()
        counts = Counter()
        for character, count in zip(found.flat_values.numpy(), uses, strict=True):
            counts[character.decode()] += count
        characters = Vocabulary.fit(counts, earlier and earlier["characters"])
    if earlier and vectors and not earlier["vectors"]:
        raise InputError("training.warm_start: that model has no data.vectors. Drop one of them.")
    if earlier:
        known_vectors = earlier["vectors"] and WordVectors.without_values(**earlier["vectors"])
    elif vectors:
        known_vectors = WordVectors.read(vectors, written)
    return TextFeature(columns.input or [], tokeniser, vocabulary, known_vectors, characters)


def describe(examples: Sequence[Example], columns: Columns) -> dict[str, pa.ListArray]:
    """Subwords differ from one model to the next, so their words stand for them."""
    kind = "word" if columns.tokens in (None, "subword") else str(columns.tokens)
    tokens = token_lists([example.input for example in examples], Tokeniser(kind))
    return {f"tokens of {', '.join(columns.input or [])}": tokens}


def _characters(tokens: tf.Tensor) -> tf.RaggedTensor:
    return tf.strings.unicode_split(tensorflow_text.normalize_utf8(tokens, "NFKC"), "UTF-8")


def _spelt(tokens: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """[tokens, SPELT_CHARACTERS], padded with zeros."""
    characters = _characters(tokens)
    ids = tf.pad(vocabulary.table.lookup(characters.flat_values), [[1, 0]])
    starts, lengths = characters.row_starts()[:, None], characters.row_lengths()[:, None]
    places = tf.range(SPELT_CHARACTERS, dtype=tf.int64)
    skipped = tf.maximum(lengths - SPELT_CHARACTERS, 0)
    places += tf.where(places < SPELT_CHARACTERS // 2, tf.zeros_like(skipped), skipped)
    return tf.gather(ids, tf.where(places < lengths, 1 + starts + places, 0))
