"""Plain LSTM and GRU layers in training on a GPU, by the cuDNN kernel that stock Keras uses."""

import tensorflow as tf
from keras import activations

# Private, but the stock layers around these functions would need weights of their own.
from keras.src.backend.tensorflow.rnn import gru, lstm

from recurra.models.cell import Tensor
from recurra.models.loop.steps import Operands
from recurra.models.loop.tensors import where


def run(mode: str, operands: Operands, mask: Tensor | None) -> tuple[Tensor, list[Tensor]]:
    """As the other loops. cuDNN takes only rows that have a step, and all their padding last."""
    if mask is None:
        return _stock(mode, operands, None)
    T, counted = tf.shape(mask)[1], tf.cast(mask, tf.int32)
    lengths = tf.reduce_sum(counted, axis=1)
    real_steps_first = tf.argsort(tf.range(T) + T * (1 - counted))
    x = tf.gather(where(mask, operands.x), real_steps_first, batch_dims=1)
    outputs, states = _stock(
        mode, operands._replace(x=x), tf.sequence_mask(tf.maximum(lengths, 1), T)
    )
    outputs = tf.gather(outputs, tf.cumsum(counted, axis=1, exclusive=True), batch_dims=1)
    pairs = zip(states, operands.states, strict=True)
    return where(mask, outputs), [where(lengths > 0, new, old) for new, old in pairs]


def _stock(mode: str, operands: Operands, mask: Tensor | None) -> tuple[Tensor, list[Tensor]]:
    x, states, W, b, weights = operands
    layer, bias = (lstm, b) if mode == "lstm" else (gru, tf.stack([b, weights["d"]]))
    gates = activations.tanh, activations.sigmoid
    _, outputs, last = layer(x, *states, mask, W, weights["U"], bias, *gates, return_sequences=True)
    return tf.ensure_shape(outputs, [*x.shape[:2], states[0].shape[1]]), last
