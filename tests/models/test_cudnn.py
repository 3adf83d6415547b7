"""The path to cuDNN, without a GPU. Its one op is stood in for by NVIDIA's published equations."""

import pytest
import tensorflow as tf
from support import (
    MASK,
    B,
    D,
    H,
    T,
    assert_close,
    built,
    in_training,
    normal,
    random_states,
    values_and_gradients,
)

from recurra.models import CELLS, Bidirectional, GRUCell, LSTMCell, Recurrent

GPU = tf.config.LogicalDevice("/device:GPU:0", "GPU")
X = normal(B, T, D)


def cudnn_rnn(input, input_h, input_c, params, rnn_mode, sequence_lengths, **_):
    gates = 4 if rnn_mode == "lstm" else 3
    W, R, biases = tf.split(params, [gates * H * D, gates * H * H, 2 * gates * H])
    W, R, (b_W, b_R) = tf.reshape(W, [-1, D]), tf.reshape(R, [-1, H]), tf.split(biases, 2)
    h, c, outputs = input_h[:, 0], (input_c if gates == 4 else input_h)[:, 0], []
    for t, x in enumerate(tf.unstack(input, axis=1)):
        xs = tf.split(tf.matmul(x, W, transpose_b=True) + b_W, gates, axis=1)
        hs = tf.split(tf.matmul(h, R, transpose_b=True) + b_R, gates, axis=1)
        first, second = (tf.sigmoid(xs[gate] + hs[gate]) for gate in (0, 1))
        if rnn_mode == "lstm":
            next_c = second * c + first * tf.tanh(xs[2] + hs[2])
            next_h = tf.sigmoid(xs[3] + hs[3]) * tf.tanh(next_c)
        else:
            next_c = next_h = (1 - second) * tf.tanh(xs[2] + first * hs[2]) + second * h
        is_real = (t < sequence_lengths)[:, None]
        h, c = tf.where(is_real, next_h, h), tf.where(is_real, next_c, c)
        outputs.append(tf.where(is_real, h, 0.0))
    return tf.stack(outputs, axis=1), h[:, None], c[:, None], None, None


@pytest.fixture
def plug_in_a_gpu(monkeypatch):
    def plug_in():
        for listing in ("get_visible_devices", "list_logical_devices"):
            monkeypatch.setattr(tf.config, listing, lambda kind=None: [GPU])

    return plug_in


@pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="Keras orders gates for CUDA builds.")
@pytest.mark.parametrize("mask", [MASK, None], ids=["masked", "whole"])
@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_it_gives_what_our_loop_does(name, mask, plug_in_a_gpu, monkeypatch):
    layer = built(Bidirectional(Recurrent(CELLS[name](H), True, True)))
    given, calls = (layer, X, random_states(layer)), []
    ours = values_and_gradients(lambda x, states: layer(x, states, mask), *given)
    plug_in_a_gpu()
    monkeypatch.setattr(tf.raw_ops, "CudnnRNNV3", lambda **k: calls.append(1) or cudnn_rnn(**k))
    assert_close(values_and_gradients(in_training(layer, mask), *given), ours)
    assert len(calls) == 2


def cudnn_ops(layer, training=True, jit_compile=None):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            output = layer(x, mask=MASK, training=training)
        return tape.gradient(output, x)

    graph = (
        tf.function(gradient, jit_compile=jit_compile).get_concrete_function(tf.constant(X)).graph
    )
    return {op.type for op in graph.get_operations() if op.type.startswith("Cudnn")}


def test_only_training_outside_xla_uses_it(plug_in_a_gpu):
    plug_in_a_gpu()
    layer = built(Recurrent(LSTMCell(H, dropout=0.1), weight_dropout=0.1, training_dtype="float16"))
    assert cudnn_ops(layer) == {"CudnnRNNV3", "CudnnRNNBackpropV3"}
    assert not cudnn_ops(layer, training=False)
    assert not cudnn_ops(layer, jit_compile=True)


def test_only_plain_cells_use_it(plug_in_a_gpu):
    plug_in_a_gpu()
    plain = {name for name, cell in CELLS.items() if Recurrent(cell(H)).trains_by_cudnn}
    assert plain == {"lstm", "lstm_np", "gru"}
    assert not Recurrent(GRUCell(H, recurrent_dropout=0.1)).trains_by_cudnn
    assert not Recurrent(GRUCell(H), truncate_every=3).trains_by_cudnn
    assert not Recurrent(type("Changed", (LSTMCell,), {})(H)).trains_by_cudnn
