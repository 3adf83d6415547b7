"""The language tasks' architectures in stock Keras, which has no CRF of its own."""

from typing import Any

import keras
import tensorflow as tf
from cases import Step
from keras import layers
from language_cases import CHARACTERS, DROPOUT, SMOOTHING, SPELLING_UNITS, SPELT, Case


class Tagger(keras.Model):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.words = layers.Embedding(case.words, case.embedding)
        self.characters = layers.Embedding(CHARACTERS, SPELLING_UNITS, mask_zero=True)
        self.spelling = layers.Bidirectional(layers.LSTM(SPELLING_UNITS))
        self.reader = layers.Bidirectional(layers.LSTM(case.units, return_sequences=True))
        self.drop, self.dense = layers.Dropout(DROPOUT), layers.Dense(case.outputs)
        self.transitions = self.add_weight((case.outputs + 1,) * 2, "zeros")

    def call(self, batch: Any) -> Any:
        mask, tags, A = batch["mask"], batch["target"], self.transitions + 0
        spelt = self.spelling(self.characters(tf.reshape(batch["spellings"], [-1, SPELT])))
        x = tf.concat([self.words(batch["words"]), tf.reshape(spelt, [*mask.shape, -1])], 2)
        x = self.reader(self.drop(x, training=True), mask=mask)
        scores = self.dense(self.drop(x, training=True))

        def advance(before: Any, step: Any) -> Any:
            after = tf.reduce_logsumexp(before[..., None] + A[1:, 1:], 1) + step[0]
            return tf.where(step[1][:, None], after, before)

        steps = tf.transpose(scores, [1, 0, 2])[1:], tf.transpose(mask)[1:]
        total = tf.reduce_logsumexp(
            tf.scan(advance, steps, A[0, 1:] + scores[:, 0])[-1] + A[1:, 0], 1
        )
        path = tf.pad(tf.where(mask, tags + 1, 0), [[0, 0], [1, 1]])
        moves = tf.gather_nd(A, tf.stack([path[:, :-1], path[:, 1:]], 2))
        true = tf.reduce_sum(tf.where(path[:, :-1] + path[:, 1:] > 0, moves, 0.0), 1)
        true += tf.reduce_sum(tf.where(mask, tf.gather(scores, tags, batch_dims=2), 0.0), 1)
        return tf.reduce_mean(total - true)


class Writer(keras.Model):
    def __init__(self, case: Case) -> None:
        super().__init__()
        self.embedding = layers.Embedding(case.outputs, case.embedding)
        self.bias = self.add_weight((case.outputs,), "zeros")
        self.dropout = layers.Dropout(DROPOUT)

    def drop(self, x: Any) -> Any:
        return self.dropout(x, training=True)

    def nats(self, x: Any, batch: Any, smoothing: float) -> Any:
        logits = tf.einsum("bth,vh->btv", x, self.embedding.embeddings) + self.bias
        wanted = tf.one_hot(batch["target"], logits.shape[2])
        nats = tf.nn.softmax_cross_entropy_with_logits(
            wanted * (1 - smoothing) + smoothing / logits.shape[2], logits
        )
        return tf.reduce_mean(tf.where(batch["mask"], nats, 0.0))


class LanguageModel(Writer):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.reader = layers.LSTM(case.units, return_sequences=True, stateful=True)
        self.narrowed = layers.Dense(case.embedding, use_bias=False)

    def call(self, batch: Any) -> Any:
        x = self.reader(self.drop(self.embedding(batch["words"])))
        return self.nats(self.narrowed(self.drop(x)), batch, 0)


class Translator(Writer):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        H = case.units
        self.words = layers.Embedding(case.words, case.embedding)
        self.reader = layers.Bidirectional(layers.LSTM(H, return_sequences=True))
        self.summarised, self.narrowed = layers.Dense(case.embedding), layers.Dense(H)
        self.decoder = [layers.LSTM(H, return_sequences=True) for _ in range(2)]
        self.keys = [layers.Dense(H, use_bias=False) for _ in range(2)]
        self.joined = layers.Dense(case.embedding)

    def call(self, batch: Any) -> Any:
        mask = batch["mask"]
        source = self.drop(self.reader(self.drop(self.words(batch["words"])), mask=mask))
        last = tf.gather(source, tf.reduce_sum(tf.cast(mask, tf.int32), 1) - 1, batch_dims=1)
        x = self.drop(self.embedding(tf.pad(batch["target"][:, :-1], [[0, 0], [1, 0]])))
        x += self.summarised(tf.concat([source[:, 0], last], 1))[:, None]
        source = self.narrowed(source)
        for layer, keys in zip(self.decoder, self.keys, strict=True):
            x = layer(x)  # Read forwards, padding cannot reach a real step.
            scores = tf.matmul(x, keys(source), transpose_b=True) * x.shape[2] ** -0.5
            weights = tf.nn.softmax(tf.where(mask[:, None], scores, -1e4))
            x = self.drop(tf.concat([x, weights @ source], 2))
        return self.nats(self.joined(x), batch, SMOOTHING)


def stock_keras(case: Case) -> dict[str, Step]:
    batch = {name: tf.constant(array) for name, array in case.batch().items()}
    model = {"tag": Tagger, "generate": LanguageModel, "translate": Translator}[case.task](case)
    model(batch)
    optimizer = keras.optimizers.AdamW(global_clipnorm=1.0)
    optimizer.build(weights := model.trainable_variables)
    size = sum(weight.numpy().size for weight in weights)

    def train(batch: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = model(batch)
        optimizer.apply(list(map(tf.convert_to_tensor, tape.gradient(loss, weights))), weights)
        return loss

    modes = {"graph": tf.function(train), "XLA": tf.function(train, jit_compile=True)}
    return {name: lambda run=run: (size, float(run(batch))) for name, run in modes.items()}
