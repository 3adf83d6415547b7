"""The CRF against a sum over every sequence of tags."""

from itertools import pairwise, product

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from recurra.models import CRF, Bidirectional, LSTMCell, Recurrent

K = 3


def made(transitions, allowed=None):
    crf = CRF(allowed)
    crf.build((None, None, K))
    crf.set_weights([transitions])
    return crf


def every_path(scores, transitions, allowed=None):
    """Each legal path's score, as a tensor that can be differentiated."""
    found = {}
    for path in product(range(K), repeat=len(scores)):
        moves = list(pairwise([0, *(tag + 1 for tag in path), 0]))
        if allowed is None or all(allowed[move] for move in moves):
            at_steps = sum(scores[step][tag] for step, tag in enumerate(path))
            found[path] = at_steps + sum(transitions[move] for move in moves)
    return found


@given(st.lists(st.booleans(), min_size=1, max_size=5).filter(any), st.integers(0, 999))
def test_likelihood_path_and_marginals_are_those_of_brute_force(mask, seed):
    rng, mask = np.random.default_rng(seed), np.array(mask)
    scores = rng.normal(0, 3, (len(mask), K)).astype("float32")
    transitions = rng.normal(0, 2, (K + 1, K + 1)).astype("float32")
    allowed = rng.random((K + 1, K + 1)) < 0.7
    allowed[:2, :2] = True
    paths = every_path(scores[mask].astype(float), transitions, allowed)
    total = np.logaddexp.reduce(list(paths.values()))
    path = list(paths)[rng.integers(len(paths))]
    tags = np.zeros(len(mask), "int32")
    tags[mask], scores[~mask] = path, np.nan
    crf, batch = made(transitions, allowed), (scores[None], mask[None])

    (likelihood,) = crf.log_likelihood(scores[None], tags[None], mask[None]).numpy()
    assert likelihood == pytest.approx(paths[path] - total, abs=1e-4)
    (best,) = crf(scores[None], mask=tf.constant(mask[None])).numpy()
    assert tuple(best[mask]) == max(paths, key=paths.get)
    assert (best[~mask] == -1).all()
    expected = sum(np.exp(score - total) * np.eye(K)[list(each)] for each, score in paths.items())
    np.testing.assert_allclose(crf.marginals(*batch)[0][mask], expected, atol=1e-5)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_gradients_are_those_of_brute_force_also_with_an_unknown_tag(is_compiled):
    rng = np.random.default_rng(0)
    scores = tf.constant(rng.normal(size=(4, K)), tf.float32)
    transitions = tf.constant(rng.normal(size=(K + 1, K + 1)), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch([scores, transitions])
        paths = every_path(tf.gather(scores, [0, 1, 3]), transitions)
        fitting = [paths[2, unknown, 0] for unknown in range(K)]
        wanted = tf.reduce_logsumexp(fitting) - tf.reduce_logsumexp(list(paths.values()))
    expected = map(tf.convert_to_tensor, tape.gradient(wanted, [scores, transitions]))
    crf = made(transitions.numpy())

    @tf.function(jit_compile=is_compiled)
    def differentiate(scores):
        with tf.GradientTape() as tape:
            tape.watch(scores)
            mask = tf.constant([[True, True, False, True], [False] * 4])
            found = crf.log_likelihood(tf.stack([scores] * 2), [[2, -1, 1, 0]] * 2, mask)
        return found, tape.gradient(found, [scores, crf.transitions])

    found, gradients = differentiate(scores)
    np.testing.assert_allclose(found, [wanted, 0], atol=1e-5)
    for gradient, right in zip(gradients, expected, strict=True):
        np.testing.assert_allclose(gradient, right, atol=1e-5)


def test_a_long_sequence_keeps_its_digits():
    scores = np.random.default_rng(0).normal(50, 1, (1, 10_000, K)).astype("float32")
    marginals = tf.function(made(np.zeros((K + 1, K + 1))).marginals)(scores)
    np.testing.assert_allclose(marginals, tf.nn.softmax(scores), atol=1e-4)


def test_it_is_fitted_saved_and_loaded_in_a_keras_model(tmp_path):
    keras.utils.set_random_seed(0)
    words = np.random.default_rng(0).integers(1, 7, (64, 6))
    words[::2, 4:] = 0
    ids, tags = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="int32")
    x = keras.layers.Embedding(7, 8, mask_zero=True)(ids)
    scores = keras.layers.Dense(K)(Bidirectional(Recurrent(LSTMCell(8), True))(x))
    crf = CRF()
    learner = keras.Model([ids, tags], crf(scores, tags))
    learner.compile(keras.optimizers.Adam(0.05))
    learner.fit([words, words % K], epochs=20, verbose=0)
    keras.Model(ids, crf(scores)).save(tmp_path / "tagger.keras")
    tagged = keras.models.load_model(tmp_path / "tagger.keras").predict(words, verbose=0)
    np.testing.assert_array_equal(tagged, np.where(words, words % K, -1))
