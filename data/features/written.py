"""Text that a model writes, as ids that turn into the same text again."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from recurra.data.features.tokenising import Lossless, dense
from recurra.data.features.vocabulary import Vocabulary, token_counts, token_lists

BOUNDARY = 0  # The id before a text's first token, and after its last.
_MANY_WORDS = 1000


class Written:
    def __init__(self, tokeniser: Lossless, vocabulary: Vocabulary) -> None:
        self.tokeniser, self.vocabulary = tokeniser, vocabulary
        self.size = vocabulary.size
        self.state = tokeniser.state | {"counts": vocabulary.state}
        self.resources = [vocabulary.table]

    @classmethod
    def fit(cls, texts: Sequence[str], kind: str, earlier: dict[str, Any] | None) -> Self:
        tokeniser = Lossless.fit(kind, texts, earlier)
        counts = token_counts([(text,) for text in texts], tokeniser)
        if tokeniser.kind in ("word", "space") and len(counts) > _MANY_WORDS:
            # Words seen once stand in for those never seen, which so get a likelihood.
            counts = Counter(
                {token: count for token, count in counts.items() if count > 1} or counts
            )
        return cls(tokeniser, Vocabulary.fit(counts, earlier and earlier["counts"]))

    def ids(self, text: tf.Tensor) -> tf.Tensor:
        """[B, T], padded with BOUNDARY."""
        tokens = self.tokeniser([text])
        return dense(tokens, self.vocabulary.table.lookup(tokens.flat_values))

    def targets(self, texts: Sequence[str], end: float = BOUNDARY) -> list[np.ndarray]:
        """Each text's ids and then `end`, as [steps, 1]."""
        tokens = token_lists([(text,) for text in texts], self.tokeniser)
        flat = tf.constant(tokens.flatten().to_numpy(zero_copy_only=False), tf.string)
        ends = tokens.offsets.to_numpy()[1:]
        ids = np.insert(self.vocabulary.table.lookup(flat).numpy().astype(np.float32), ends, end)
        return np.split(ids[:, None], (ends + np.arange(1, len(ends) + 1))[:-1])

    def text(self, ids: tf.Tensor) -> tf.Tensor:
        """Of [B, T], without its BOUNDARY ids."""
        tokens = tf.gather(self.vocabulary.tokens, ids)
        return self.tokeniser.joined(tf.ragged.boolean_mask(tokens, ids != BOUNDARY))
