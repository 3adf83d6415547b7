"""Layers between token ids and vectors."""

from typing import Any

import keras
from keras import ops

from recurra.models.bidirectional import Bidirectional
from recurra.models.cell import Shape, Tensor
from recurra.models.cells.lstm import LSTMCell
from recurra.models.recurrent import Recurrent


@keras.saving.register_keras_serializable(package="recurra")
class Spelling(keras.layers.Layer):
    """A vector for each word from its characters' ids [B, T, L], of which 0 is padding.

    It is the final states [B, T, 2 units] of a bidirectional LSTM (Ling et al. 2015).
    """

    def __init__(self, characters: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.characters, self.units = characters, units
        self.embedding = keras.layers.Embedding(characters, units, embedding_initializer(0.5))
        self.reader = Bidirectional(Recurrent(LSTMCell(units)))

    def build(self, ids_shape: Shape) -> None:
        self.embedding.build(ids_shape)
        self.reader.build((None, None, self.units))

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        words = ops.reshape(ids, (-1, ids.shape[2]))
        vectors = self.reader(self.embedding(words), mask=words > 0, training=training)
        return ops.reshape(vectors, (*ops.shape(ids)[:2], 2 * self.units))

    def compute_output_shape(self, ids_shape: Shape) -> Shape:
        return *ids_shape[:2], 2 * self.units

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"characters": self.characters, "units": self.units}


@keras.saving.register_keras_serializable(package="recurra")
class TwoWayEmbedding(keras.layers.Layer):
    """Called, it turns ids into vectors of `width`. `logits` scores each id from such a vector.

    If `tied`, one matrix does both (Press and Wolf 2017).
    """

    def __init__(self, tokens: int, width: int, tied: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tokens, self.width, self.tied = tokens, width, tied
        # Small, for logits near 0. On the way in they are scaled up to about 0.5.
        matrix = {"shape": (tokens, width), "initializer": embedding_initializer(width**-0.5)}
        self.embeddings = self.add_weight(name="embeddings", **matrix)
        self.kernel = self.embeddings if tied else self.add_weight(name="kernel", **matrix)
        self.bias = self.add_weight(name="bias", shape=(tokens,), initializer="zeros")
        self.built = True

    def call(self, ids: Tensor) -> Tensor:
        return ops.take(self.embeddings, ids, axis=0) * (self.width**0.5 / 2)

    def logits(self, vectors: Tensor) -> Tensor:
        # As a plain product, since XLA has no fast kernel for the gradient of a batched one.
        rows = ops.matmul(ops.reshape(vectors, (-1, self.width)), ops.transpose(self.kernel))
        return ops.reshape(rows + self.bias, (*ops.shape(vectors)[:-1], self.tokens))

    def compute_output_spec(self, ids: Tensor) -> Tensor:
        return keras.KerasTensor((*ids.shape, self.width), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        own = {"tokens": self.tokens, "width": self.width, "tied": self.tied}
        return super().get_config() | own


def embedding_initializer(deviation: float) -> keras.initializers.Initializer:
    return keras.initializers.RandomNormal(stddev=deviation)
