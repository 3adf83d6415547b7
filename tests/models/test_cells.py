"""Each cell's equations, against NumPy and against stock Keras."""

import subprocess
import sys

import keras
import numpy as np
import pytest

from recurra.models import CELLS, Bidirectional, GRUCell, LSTMCell, Recurrent

B, T, D, H = 3, 6, 4, 5


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(x, states, W, U, b):
    h, c = states
    i, f, g, o = np.split(x @ W + h @ U + b, 4, axis=-1)
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return [sigmoid(o) * np.tanh(c), c]


def gru_step(x, states, W, U, bias):
    (h,) = states
    (xz, xr, xn), (hz, hr, hn) = np.split(x @ W + bias[0], 3, -1), np.split(h @ U + bias[1], 3, -1)
    z = sigmoid(xz + hz)
    return [z * h + (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn)]


REFERENCES = {"lstm": lstm_step, "gru": gru_step}


def randomise(layer, rng):
    layer.set_weights([rng.normal(scale=0.5, size=weight.shape) for weight in layer.weights])


@pytest.mark.parametrize("name", CELLS)
def test_step_follows_the_equations(name):
    rng = np.random.default_rng(0)
    cell = CELLS[name](H)
    cell.build((B, D))
    randomise(cell, rng)
    x = rng.normal(size=(B, D)).astype("float32")
    states = [rng.normal(size=(B, size)).astype("float32") for size in cell.state_size]

    output, next_states = cell(x, states)

    expected = REFERENCES[name](x, states, *cell.get_weights())
    np.testing.assert_allclose(output, expected[0], atol=1e-5)
    np.testing.assert_allclose(next_states, expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("return_sequences", [False, True])
@pytest.mark.parametrize(
    ("cell", "stock"), [(LSTMCell, keras.layers.LSTM), (GRUCell, keras.layers.GRU)]
)
def test_bidirectional_matches_stock_keras_with_its_weights(cell, stock, return_sequences):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(B, T, D)).astype("float32")
    mask = keras.ops.array(np.arange(T) < np.array([[T], [2], [4]]))
    options = {"return_sequences": return_sequences, "return_state": True}
    theirs = keras.layers.Bidirectional(stock(H, **options))
    ours = Bidirectional(Recurrent(cell(H), **options))
    theirs.build(x.shape)
    ours.build(x.shape)
    randomise(theirs, rng)
    ours.set_weights(theirs.get_weights())

    for got, expected in zip(ours(x, mask=mask), theirs(x, mask=mask), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)


def test_a_new_lstm_has_its_forget_gate_open():
    cell = LSTMCell(2)
    cell.build((B, D))
    assert cell.bias.numpy().tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


def test_the_layers_load_neither_mlflow_nor_tfdv():
    code = "import sys, recurra.models; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "keras" in loaded.split()
    assert not {"mlflow", "tensorflow_data_validation"} & set(loaded.split())
