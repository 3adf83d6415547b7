"""The front ends for pictures, and the layers that vary them."""

import keras
import numpy as np
import pytest

from recurra.models import ColumnConvolutions, FrameConvolutions, LineDistortion, SpectrumMasking

RNG = np.random.default_rng(0)
COLUMNS = RNG.random((3, 29, 11), np.float32)
LENGTHS = (29, 14, 1)
MASK = np.arange(29) < np.array(LENGTHS)[:, None]


def with_biases(layer, shape):
    layer.build(shape)
    layer.set_weights([w + 0.2 * (w.ndim == 1) for w in layer.get_weights()])
    return layer


@pytest.mark.parametrize("stride", [1, 2, 3, 4, 12])
def test_columns_are_read_alike_in_training_alone_and_beside_padding(stride):
    layer = with_biases(ColumnConvolutions(8, stride), COLUMNS.shape)
    padded = np.array(layer(np.where(MASK[..., None], COLUMNS, np.nan), mask=MASK, training=True))
    for row, length in enumerate(LENGTHS):
        (alone,) = np.array(layer(COLUMNS[row : row + 1, :length]))
        assert len(alone) == -(-length // stride)
        np.testing.assert_allclose(padded[row, : len(alone)], alone, atol=1e-5)


def test_frames_pass_through_what_are_strided_convolutions():
    frames = RNG.random((2, 3, 16, 16, 3), np.float32)
    layer = with_biases(FrameConvolutions(8), frames.shape)
    x, weights = frames.reshape(6, 16, 16, 3), iter(layer.get_weights())
    for kernel, bias in zip(weights, weights, strict=True):
        wide = kernel.reshape(2, 2, 2, 2, x.shape[3], -1).transpose(0, 2, 1, 3, 4, 5)
        padded = np.pad(x, [(0, 0), (2, 0), (2, 0), (0, 0)])
        x = np.maximum(keras.ops.conv(padded, wide.reshape(4, 4, x.shape[3], -1), 2) + bias, 0)
    for training in (False, True):
        np.testing.assert_allclose(layer(frames, training=training), x.reshape(2, 3, -1), atol=1e-5)


def test_masking_zeroes_whole_bands_and_frames_only_in_training():
    layer, ones = SpectrumMasking(), np.ones((50, 100, 40), np.float32)
    np.testing.assert_array_equal(layer(ones), ones)
    kept = np.array(layer(ones, training=True)) == 1
    frames, bands = kept.any(axis=2), kept.any(axis=1)
    np.testing.assert_array_equal(kept, frames[..., None] & bands[:, None])
    for share in (frames.mean(axis=1), bands.mean(axis=1)):
        assert 0.7 <= share.min() < share.mean() < 0.95


def test_a_distorted_line_keeps_its_ink_near_where_it_was():
    line = np.zeros((50, 200, 40), np.float32)
    line[:, 98:102, 18:22] = 1
    varied = np.array(LineDistortion()(line, training=True))
    assert (varied[:, 85:115, 10:30].sum(axis=(1, 2)) > 8).all()
    assert len({row.argmax() for row in varied}) > 20


def test_they_are_saved_and_loaded(tmp_path):
    layers = [LineDistortion(), SpectrumMasking(), ColumnConvolutions(8, 6)]
    model = keras.Sequential([keras.Input((None, 11)), *layers])
    model.save(tmp_path / "model.keras")
    np.testing.assert_allclose(
        keras.saving.load_model(tmp_path / "model.keras")(COLUMNS), model(COLUMNS)
    )
