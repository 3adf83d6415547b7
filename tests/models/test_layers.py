"""The layers around the cells."""

import keras
import numpy as np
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
    normal,
    random_states,
    stepped,
    values_and_gradients,
)

from recurra.models import Bidirectional, ElmanCell, GRUCell, LSTMCell, Pooling, Recurrent, Stack
from recurra.models.front_ends import TokenDropout

X = normal(B, T, D)


def gru(units=H, return_sequences=True, **options):
    return Recurrent(GRUCell(units), return_sequences, **options)


@pytest.mark.parametrize(
    ("mode", "expected"), [("last", [-3, 0]), ("mean", [-2, 0]), ("max", [-1, 0])]
)
def test_pooling_sees_only_unmasked_steps(mode, expected):
    sequences = np.array([[-1, 9, -3, 9], [9, 9, 9, 9]], "float32")[..., None]
    mask = np.array([[1, 0, 1, 0], [0, 0, 0, 0]], bool)
    assert Pooling(mode)(sequences, mask=mask).numpy()[:, 0].tolist() == expected


def test_attention_weighs_the_unmasked_steps_by_a_softmax():
    layer = built(Pooling("attention"))
    W, b, v = layer.get_weights()
    junk_padded = np.where(MASK[..., None], X, np.nan)

    (pooled,), gradients = values_and_gradients(
        lambda x, _: layer(x, mask=MASK), layer, junk_padded, []
    )

    for row in range(B - 1):
        steps = X[row][MASK[row]]
        weights = np.exp(np.tanh(steps @ W + b) @ v)[:, 0]
        assert_close(pooled[row], np.average(steps, axis=0, weights=weights))
    assert not pooled[-1].numpy().any()
    assert all(np.isfinite(gradient).all() for gradient in gradients)


@pytest.mark.parametrize("mode", ["last", "mean", "max", "attention"])
@pytest.mark.parametrize("sharpness", [1, 1000])
def test_pooling_a_step_at_a_time_equals_pooling_at_once(mode, sharpness):
    layer = built(Pooling(mode))
    if mode == "attention":
        layer.query.assign(sharpness * layer.query)
    junk_padded = np.where(MASK[..., None], X, np.nan)
    summary = [tf.zeros([B, size]) for size in (D, 1, 1)]
    for t in range(T):
        summary = layer.extend(junk_padded[:, t : t + 1], MASK[:, t : t + 1], summary)
        assert_close(summary[0], layer(X, mask=MASK & (np.arange(T) <= t)))


@pytest.mark.parametrize(
    ("mode", "merge"),
    [
        ("sum", np.add),
        *((name, np.multiply) for name in ("product", "mul")),
        *((name, lambda a, b: (a + b) / 2) for name in ("mean", "ave")),
    ],
)
def test_directions_merge(mode, merge):
    layer = Bidirectional(gru(return_sequences=False), merge_mode=mode)
    merged = layer(X)
    forward, backward = (
        keras.layers.RNN(d.cell) for d in (layer.forward_layer, layer.backward_layer)
    )
    assert_close(merged, merge(forward(X), backward(X[:, ::-1])))


def test_a_residual_stack_adds_each_upper_layers_input_and_streams():
    layers = [Recurrent(LSTMCell(H), True), gru(), Recurrent(ElmanCell(H), True)]
    stack = built(Stack(layers, residual=True, dropout=0.5, return_state=True))
    h, c, *upper_states = states = random_states(stack)
    x, *expected_states = stepped(layers[0], X, [h, c], MASK)
    for layer, state in zip(layers[1:], upper_states, strict=True):
        output, state = stepped(layer, x, [state], MASK)
        x, expected_states = x + output, [*expected_states, state]

    assert_close(stack(X, initial_state=states, mask=MASK), [x, *expected_states])
    assert_close(stepped(stack, X, states, MASK), [x, *expected_states])


def test_a_stacks_dropout_falls_between_its_layers():
    stack = built(Stack([gru(), gru()], dropout=0.5, return_state=True))
    (_, lower, upper), (_, dropped_lower, dropped_upper) = stack(X), stack(X, training=True)
    assert_close(dropped_lower, lower)
    assert np.abs(dropped_upper - upper).max() > 0.05


def test_states_and_masks_pass_through_a_functional_model():
    source, target = keras.Input((None, D)), keras.Input((None, D))
    encoder = Stack([gru(), gru(return_sequences=False)], return_state=True)
    decoder = Stack([gru(), gru()])
    _, *states = encoder(keras.layers.Masking()(source))
    decoded = decoder(keras.layers.Masking()(target), initial_state=states)
    model = keras.Model([source, target], Pooling("mean")(decoded))
    padded = np.where(MASK[..., None], X, 0)

    _, *states = encoder(X, mask=MASK)
    expected = Pooling("mean")(decoder(X, initial_state=states, mask=MASK), mask=MASK)
    assert_close(model([padded, padded]), expected)


def test_states_for_other_rows_are_refused_when_only_a_run_can_tell():
    layer, specs = gru(), [tf.TensorSpec([None, None, D]), tf.TensorSpec([None, H])]
    layer.build(X.shape)
    run = tf.function(lambda x, h: layer(x, initial_state=h, training=True), input_signature=specs)
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(X, normal(B + 1, H))


def test_a_decoder_that_steps_has_no_dropout_even_in_training():
    class Decoder(keras.Layer):
        def __init__(self):
            super().__init__()
            self.layer = built(Recurrent(GRUCell(H, dropout=0.5)))

        def call(self, x, training=False):
            return self.layer.step(x)[0]

    decoder = Decoder()
    assert_close(decoder(X[:, 0], training=True), decoder.layer(X[:, :1]))


def test_freezing_and_dtype_reach_the_cells():
    frozen = Stack([Bidirectional(gru())], trainable=False)
    model = keras.Sequential([keras.Input((None, D)), frozen, Bidirectional(gru(trainable=False))])
    assert (len(model.weights), model.trainable_weights) == (12, [])
    wide = Stack([Bidirectional(gru())], dtype="float64")
    assert wide(X).dtype == "float64"
    assert {weight.dtype for weight in wide.weights} == {"float64"}


def test_the_two_directions_of_a_seeded_cell_drop_different_units():
    layer = Bidirectional(Recurrent(GRUCell(H, dropout=0.5, seed=1)))
    layer.build(X.shape)
    layer.set_weights(2 * layer.forward_layer.get_weights())
    assert_close(*np.hsplit(layer(X[:, :1]), 2))
    assert np.abs(np.subtract(*np.hsplit(layer(X[:, :1], training=True), 2))).max() > 0.05


def test_token_dropout_swaps_each_ids_share_and_only_in_training():
    keras.utils.set_random_seed(0)
    layer, ids = TokenDropout([0, 0, 0.25, 0.75], unknown_id=1), np.tile([2, 3], (10_000, 1))
    assert np.mean(layer(ids, training=True) == 1, axis=0) == pytest.approx([0.25, 0.75], abs=0.02)
    np.testing.assert_array_equal(layer(ids), ids)


def stream(layer):
    layer.step(X[:, 0], layer.get_initial_state(B))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Recurrent(keras.layers.LSTMCell(2)), "keras.layers.RNN"),
        (lambda: gru()(np.zeros((2, 3))), r"\[batch, steps, width\]"),
        (lambda: built(gru())(X[..., 1:]), f"to have value {D}"),
        (lambda: gru()(X, mask=MASK[:, 1:]), rf"mask must have shape \({B}, {T}\)"),
        (lambda: Pooling("mean")(X, mask=MASK[:, :1]), "mask must have shape"),
        (lambda: gru()(X, initial_state=normal(1, H), training=True), "State 0 must have shape"),
        (lambda: gru()(X[:, :0]), "no steps"),
        (lambda: gru().step(X[:, :1]), "one step"),
        (lambda: Stack([gru(), gru(dtype="float64")]), "share one dtype"),
        (lambda: Stack([gru(activity_regularizer="l2")]), "to the Stack itself"),
        (lambda: Bidirectional(gru())(X, initial_state=[normal(B, H)]), rf"widths \[{H}, {H}\]"),
        (lambda: gru(stateful=True), "initial_state"),
        (lambda: gru(pascanu_penalty=1), "for Elman cells"),
        (lambda: gru(truncate_every=0), "at least 1"),
        (lambda: Bidirectional(gru(go_backwards=True)), "drop go_backwards"),
        (lambda: Bidirectional(gru(), "min"), "concat, sum"),
        (lambda: stream(Bidirectional(gru())), "bidirectional layer cannot stream"),
        (lambda: stream(Stack([gru(), Bidirectional(gru())])), "bidirectional layer cannot stream"),
        (lambda: stream(gru(go_backwards=True)), "cannot stream"),
        (lambda: Stack([GRUCell(2)]), "Recurrent or Bidirectional"),
        (lambda: Stack([gru(return_sequences=False), gru()]), "needs return_sequences"),
        (lambda: Stack([gru(go_backwards=True), gru()]), "reverses its steps"),
        (lambda: Stack([gru()], residual=True), "at least two"),
        (lambda: Stack([gru(2), gru(3)], residual=True), "widths 2 and 3"),
        (lambda: Stack([gru(), gru(return_sequences=False)], residual=True), "with Pooling"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises((ValueError, TypeError), match=message):
        misuse()
