"""What every discovered cell owes, in the time loop."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from recurra.models import CELLS, Bidirectional, Pooling, Recurrent

B, T, D, H = 5, 7, 4, 6
# Whole; padded on the right, on the left and in the middle; and empty.
MASK = np.array(
    [list(map(int, row)) for row in ["1111111", "1110000", "0001111", "1100101", "0000000"]], bool
)


@pytest.fixture(params=CELLS)
def make_cell(request):
    return CELLS[request.param]


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(B, T, D)).astype("float32")


def built(layer):
    layer.build((None, None, D))
    rng = np.random.default_rng(1)
    layer.set_weights([rng.normal(scale=0.3, size=weight.shape) for weight in layer.weights])
    return layer


def stepped(cell, x, states, mask):
    """The plain loop, which plain autodiff differentiates."""
    outputs = []
    for t in range(x.shape[1]):
        keep = mask[:, t, None]
        output, new = cell(x[:, t], states)
        states = [tf.where(keep, after, before) for after, before in zip(new, states, strict=True)]
        outputs.append(tf.where(keep, output, 0.0))
    return [tf.stack(outputs, axis=1), *states]


def values_and_gradients(function, layer, x, states):
    sources = [x, *states, *(weight.value for weight in layer.trainable_weights)]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = list(function(x, states))
        # Unequal weights, so that a gradient in the wrong place shows.
        loss = sum(tf.reduce_sum(tf.sin(3 * result + 1)) for result in results)
    return results + tape.gradient(loss, sources)


@pytest.mark.parametrize(
    ("units", "mask", "mode"),
    [
        (H, MASK, "eager"),
        (H, MASK, "graph"),
        (H, MASK, "xla"),
        (H, None, "graph"),
        (H, MASK[1:2], "graph"),  # One lane has no rows.
        (H, MASK[[2, 4]] & MASK[3], "graph"),  # The loop skips steps at both ends.
        (64, MASK, "graph"),  # The LSTM's matrices are widened.
    ],
    ids=["eager", "graph", "xla", "unmasked", "one row", "short span", "wide"],
)
def test_training_loop_matches_stepping_in_values_and_gradients(make_cell, x, units, mask, mode):
    layer = built(Recurrent(make_cell(units), return_sequences=True, return_state=True))
    rows = B if mask is None else len(mask)
    rng = np.random.default_rng(2)
    x = tf.constant(x[:rows])
    states = [tf.constant(rng.normal(size=(rows, n)), tf.float32) for n in layer.cell.state_size]

    def fast(x, states):
        return values_and_gradients(
            lambda x, states: layer(x, initial_state=states, mask=mask, training=True),
            layer,
            x,
            states,
        )

    run = fast if mode == "eager" else tf.function(fast, jit_compile=mode == "xla")
    full = np.ones((B, T), bool) if mask is None else mask
    expected = values_and_gradients(lambda *a: stepped(layer.cell, *a, full), layer, x, states)
    for got, wanted in zip(run(x, states), expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=5e-4, rtol=1e-3)


@pytest.mark.parametrize("training", [False, True])
def test_padding_and_neighbours_change_nothing_in_either_direction(make_cell, x, training):
    layer = built(Bidirectional(Recurrent(make_cell(H), return_sequences=True)))
    x[~MASK] = np.nan

    together = layer(x, mask=MASK, training=training).numpy()

    assert not together[~MASK].any()
    for row in range(B - 1):
        alone = layer(x[row][MASK[row]][None])[0]
        np.testing.assert_allclose(together[row][MASK[row]], alone, atol=1e-5)


def test_junk_in_the_padding_leaves_gradients_finite(make_cell, x):
    layer = built(Recurrent(make_cell(H)))
    x[~MASK] = np.nan
    found = values_and_gradients(
        lambda x, _: [layer(x, mask=MASK, training=True)], layer, tf.constant(x), []
    )
    assert all(np.isfinite(tensor).all() for tensor in found)


def test_cell_gives_the_same_in_stock_rnn(make_cell, x):
    ours = built(Recurrent(make_cell(H)))
    stock = keras.layers.RNN(ours.cell)
    np.testing.assert_allclose(ours(x), stock(x), atol=1e-5)


def test_a_users_model_fits_saves_and_exports_without_xla(make_cell, tmp_path):
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    ids = rng.integers(1, 3, (200, T)) * (np.arange(T) < rng.integers(1, T + 1, (200, 1)))
    first_is_two = ids[:, 0] - 1
    model = keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            keras.layers.Embedding(3, D, mask_zero=True),
            Bidirectional(Recurrent(make_cell(H), return_sequences=True)),
            Pooling("last"),
            keras.layers.Dense(1, "sigmoid"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy")
    model.fit(ids, first_is_two, batch_size=32, epochs=15, verbose=0)
    answers = model(ids).numpy()
    assert ((answers[:, 0] > 0.5) == first_is_two).mean() > 0.95
    np.testing.assert_allclose(model(np.pad(ids, [(0, 0), (0, 3)])), answers, atol=1e-5)

    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(ids), answers)

    model.export(tmp_path / "export", verbose=False)
    assert b"_XlaMustCompile" not in (tmp_path / "export" / "saved_model.pb").read_bytes()
    served = tf.saved_model.load(str(tmp_path / "export"))
    np.testing.assert_allclose(served.serve(ids.astype("int32")), answers, atol=1e-5)
