"""The text that a language model reads, in the tokens that it also writes."""

from typing import Any

import tensorflow as tf

from recurra.data.features import Chunk, input_names
from recurra.data.features.written import BOUNDARY, Written
from recurra.data.splits import Splits
from recurra.serving.names import SAMPLING


class Prompt:
    """Its first step is the boundary, from which the first token is foretold."""

    step = tf.TensorSpec([], tf.int32)
    carry_size = 0

    def __init__(self, column: str, written: Written) -> None:
        self.written = written
        (self._name,) = input_names([column], "text", [*SAMPLING, "state"])
        self.signature = {self._name: tf.TensorSpec([None], tf.string)}
        self.size, self.state, self.resources = written.size, written.state, written.resources
        self.settings = {"tokens": written.tokeniser.kind}

    def encode(self, raw: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        ids = self.written.ids(raw[self._name])
        first = [[0, 0], [1, 0]]
        return tf.pad(ids, first), tf.pad(ids != BOUNDARY, first, constant_values=True)

    def encode_next(self, raw: dict[str, tf.Tensor], carry: tf.Tensor) -> Chunk:
        """With the boundary, which only a stream's first chunk should read."""
        steps, mask = self.encode(raw)
        return Chunk(steps, mask, mask, carry)


def fit(splits: Splits, earlier: dict[str, Any] | None) -> Prompt:
    columns = splits.columns
    texts = [example.input[0] for example in splits.train.sample]
    return Prompt((columns.input or [""])[0], Written.fit(texts, columns.tokens or "char", earlier))
