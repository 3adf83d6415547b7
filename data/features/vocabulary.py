"""Ids for tokens, counted in training data."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import tensorflow as tf

from recurra.data.features.tokenising import Tokeniser

UNKNOWN = 1  # 0 is padding, and in text that a model writes, the start and the end.
_MOST_TOKENS = 30_000
_MOST_WHEN_GROWN = 100_000
_ROWS_TOKENISED = 8192


class Vocabulary:
    def __init__(self, counts: Mapping[str, int]) -> None:
        """`counts` has each token in the order of the ids. It is also the state, as JSON."""
        self.state = dict(counts)
        self.counts = [0] * (UNKNOWN + 1) + list(counts.values())  # By id.
        self.size = len(self.counts)
        self.tokens = ["", "\ufffd", *counts]  # By id.
        known = tf.constant(list(counts), tf.string)
        entries = tf.lookup.KeyValueTensorInitializer(known, tf.range(UNKNOWN + 1, self.size))
        self.table = tf.lookup.StaticHashTable(entries, default_value=UNKNOWN)

    @classmethod
    def fit(cls, counts: Counter[str], earlier: Mapping[str, int] | None) -> Self:
        """Earlier tokens keep their ids, and new ones follow them."""
        # Not the sum, as the new data often holds the old.
        kept = {token: max(n, counts[token]) for token, n in (earlier or {}).items()}
        new = Counter({token: n for token, n in counts.items() if token not in kept})
        return cls(kept | dict(new.most_common(min(_MOST_TOKENS, _MOST_WHEN_GROWN - len(kept)))))


def token_lists(rows: Sequence[Sequence[str]], tokeniser: Tokeniser) -> pa.ListArray:
    """Of rows that have a text for each column."""
    parts = []
    for start in range(0, len(rows), _ROWS_TOKENISED):
        columns = zip(*rows[start : start + _ROWS_TOKENISED], strict=True)
        found = tokeniser([tf.constant(np.array(column, object), tf.string) for column in columns])
        values = pa.array(found.flat_values.numpy(), pa.binary())
        parts.append(pa.ListArray.from_arrays(found.row_splits.numpy(), values))
    return pa.concat_arrays(parts)


def token_counts(rows: Sequence[Sequence[str]], tokeniser: Tokeniser) -> Counter[str]:
    """In order of first sight, which settles ties."""
    tokens, counts = token_lists(rows, tokeniser).flatten().value_counts().flatten()
    return Counter(
        dict(zip(map(bytes.decode, tokens.to_pylist()), counts.to_pylist(), strict=True))
    )


def natural_tokens(rows: Sequence[Sequence[str]]) -> str:
    """Characters for names, codes and DNA, where a text is a word or two that seldom recur."""
    sample = rows[:: max(1, len(rows) // 2000)]
    if sum(max(len(text.split()) for text in row) for row in sample) >= 2.5 * len(sample):
        return "word"
    seen_once = sum(count == 1 for count in token_counts(sample, Tokeniser("word")).values())
    return "char" if seen_once > 0.1 * len(sample) else "word"
