"""Attention, spelling, tied embeddings and weight dropout, against their definitions."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from recurra.models import Attention, ElmanCell, Recurrent, Spelling, TwoWayEmbedding


@pytest.mark.parametrize("mode", ["additive", "multiplicative"])
def test_attention_follows_its_equation_and_ignores_padding(mode):
    rng = np.random.default_rng(0)
    queries, source = (rng.normal(size=shape).astype("float32") for shape in [(2, 3, 4), (2, 5, 6)])
    mask = np.array([[True, True, False, True, False], [False] * 5])
    source[~mask] = np.nan
    layer = Attention(mode, 7)
    found, weights = layer(queries, source, source_mask=tf.constant(mask))
    real, (U, *others) = source[0][mask[0]], layer.get_weights()
    if mode == "additive":
        W, v = others
        scores = [[np.tanh(q @ W + s @ U) @ v[:, 0] for s in real] for q in queries[0]]
    else:
        scores = [[q @ (s @ U) / 2 for s in real] for q in queries[0]]
    np.testing.assert_allclose(weights[0].numpy()[:, mask[0]], softmax(scores, 1), atol=1e-5)
    np.testing.assert_allclose(found[0], softmax(scores, 1) @ real, atol=1e-5)
    assert not found[1].numpy().any()


def test_the_layers_are_saved_and_loaded(tmp_path):
    ids = keras.Input((None, 4), dtype="int32")
    words = TwoWayEmbedding(9, 6, tied=False)(ids[:, :, 0])
    model = keras.Model(ids, Attention("additive")(words, Spelling(9, 3)(ids))[0])
    model.save(tmp_path / "a.keras")
    given = np.random.default_rng(0).integers(0, 9, (2, 5, 4))
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "a.keras")(given), model(given)
    )


def test_a_spelling_ignores_padding_and_other_words():
    layer = Spelling(9, 3)
    short = layer(np.array([[[3, 4]]]))[0, 0]
    ((padded, swapped),) = layer(np.array([[[3, 4, 0, 0], [4, 3, 0, 0]]])).numpy()
    np.testing.assert_allclose(padded, short, atol=1e-6)
    assert not np.allclose(swapped, short, atol=1e-3)


def test_tied_embeddings_have_one_matrix():
    assert [TwoWayEmbedding(9, 4, tied).count_params() for tied in (True, False)] == [45, 81]


def test_weight_dropout_zeroes_the_same_weights_for_all_rows_and_only_in_training():
    layer = Recurrent(ElmanCell(20, seed=0), weight_dropout=0.5)
    x = tf.random.stateless_normal([3, 4, 5], [0, 0])
    layer.build(x.shape)

    def share_without_gradient(training):
        with tf.GradientTape() as tape:
            output = layer(x, training=training)
        return np.mean(tape.gradient(output, layer.cell.recurrent_kernel) == 0)

    assert 0.4 < share_without_gradient(True) < 0.6
    assert share_without_gradient(False) == 0
