import keras
import numpy as np
import pytest

from recurra.models import Bidirectional, GRUCell, LSTMCell, Pooling, Recurrent
from recurra.models.front_ends import TokenDropout


@pytest.mark.parametrize(
    ("mode", "expected"), [("last", [-3, 0]), ("mean", [-2, 0]), ("max", [-1, 0])]
)
def test_pooling_sees_only_unmasked_steps(mode, expected):
    sequences = np.array([[-1, 9, -3, 9], [9, 9, 9, 9]], "float32")[..., None]
    mask = np.array([[1, 0, 1, 0], [0, 0, 0, 0]], bool)
    assert Pooling(mode)(sequences, mask=mask).numpy()[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("mode", "merge"), [("sum", np.add), ("mul", np.multiply), ("ave", lambda a, b: (a + b) / 2)]
)
def test_directions_merge(mode, merge):
    x = np.random.default_rng(0).normal(size=(2, 4, 3)).astype("float32")
    layer = Bidirectional(Recurrent(GRUCell(5)), merge_mode=mode)
    merged = layer(x)
    forward, backward = (
        keras.layers.RNN(d.cell) for d in (layer.forward_layer, layer.backward_layer)
    )
    np.testing.assert_allclose(merged, merge(forward(x), backward(x[:, ::-1])), atol=1e-6)


def test_token_dropout_swaps_each_ids_share_and_only_in_training():
    keras.utils.set_random_seed(0)
    layer, ids = TokenDropout([0, 0, 0.25, 0.75], unknown_id=1), np.tile([2, 3], (10_000, 1))
    assert np.mean(layer(ids, training=True) == 1, axis=0) == pytest.approx([0.25, 0.75], abs=0.02)
    np.testing.assert_array_equal(layer(ids), ids)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: LSTMCell(0), "at least 1"),
        (lambda: Recurrent(keras.layers.LSTMCell(2)), "keras.layers.RNN"),
        (lambda: Recurrent(LSTMCell(2))(np.zeros((2, 3))), r"\[batch, steps, width\]"),
        (lambda: Bidirectional(Recurrent(LSTMCell(2), go_backwards=True)), "drop go_backwards"),
        (lambda: Bidirectional(Recurrent(LSTMCell(2)), "min"), "concat, sum"),
    ],
)
def test_misuse_is_explained(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
