"""What an export makes of media, with the adapter and as stock TF Serving would feed it."""

import io

import keras
import numpy as np
import pytest
import tensorflow as tf
from language import exported, planned, write_records
from media_files import HERTZ, beeps, mp4, picture, strokes, wav
from scipy.io import wavfile

from recurra.data.examples import Example
from recurra.data.features.image import ImageFeature
from recurra.data.features.spectrogram import Spectrogram
from recurra.data.table import Row
from recurra.errors import InputError
from recurra.pipeline.lineage import Lineage, Rows
from recurra.pipeline.tasks.translate.speech import results

WORDS = ["low", "high", "mid"]


def frames_of(content, rate=8000):
    return Spectrogram(rate, 40).of_wav(tf.constant(content)).numpy()


@pytest.mark.parametrize("rate", [11_025, 16_000, 44_100, 96_000])
def test_a_sound_has_the_same_frames_at_any_rate(rate):
    usual, other = frames_of(wav(beeps(WORDS))), frames_of(wav(beeps(WORDS, rate), rate))
    assert usual.shape == other.shape == (85, 40)
    assert np.abs(usual - other).mean() < 0.05 < 1 < usual.std()


def test_a_tone_lies_in_its_mel_band():
    mels = np.linspace(*2595 * np.log10(1 + np.array([20, 3800]) / 700), 42)[1:-1]
    for hertz in (300, 1000, 3000):
        frames = frames_of(wav(0.5 * np.sin(2 * np.pi * hertz * np.arange(800) / 8000)))
        assert frames[5].argmax() == np.abs(mels - 2595 * np.log10(1 + hertz / 700)).argmin()


def test_a_lower_rate_is_refused_in_the_graph_and_before_training(write, tmp_path):
    with pytest.raises(tf.errors.InvalidArgumentError, match="recorded at 16,000 to"):
        frames_of(wav(beeps(WORDS)), 16_000)
    for number in range(4):
        write(f"train/{number % 2}/{number}.wav", wav(beeps(["low"], 44_100, number), 44_100))
    write("test/0/phone.wav", wav(beeps(["low"])))
    with pytest.raises(InputError, match=r"test/0/phone.wav: its rate is 8,000 Hz"):
        planned("classify", {"train": tmp_path / "train", "test": tmp_path / "test"})


def test_griffin_lim_gives_back_the_tones_their_times_and_their_loudness():
    spectrogram, samples = Spectrogram(8000, 64), beeps(WORDS)
    made = spectrogram.to_samples(spectrogram.of_wav(tf.constant(wav(samples)))).numpy()
    assert made.shape == samples.shape
    for number, word in enumerate(WORDS):
        part = slice(400 + 2000 * number, 2400 + 2000 * number)
        assert 4 * np.abs(np.fft.rfft(made[part])).argmax() == pytest.approx(HERTZ[word], 0.04)
        assert made[part].std() == pytest.approx(samples[part].std(), 0.2)


def test_the_spectral_distance_is_in_decibels_and_forgives_timing():
    samples = beeps(WORDS)
    assert results._distance(wav(samples), wav(samples / 2)) == pytest.approx(6, abs=0.7)
    later = results._distance(wav(samples), wav(np.append(samples[:240], samples)))
    assert later < 0.5 < 1.5 < results._distance(wav(samples), wav(beeps(WORDS[::-1])))


def columns_of(*files):
    steps, mask = ImageFeature(16).encode({"image_bytes": tf.constant(files)})
    return [row[inside] for row, inside in zip(steps.numpy(), mask.numpy(), strict=True)]


def test_the_graph_reads_ink_in_any_size_colour_and_polarity():
    ink = strokes("TBI")
    files = [
        picture(ink),
        picture(255 - ink),
        picture(np.dstack([0 * ink + 255] * 3 + [255 - ink])),
        picture(ink // 3 + 100),
        picture(np.dstack([0 * ink] * 3 + [255 - ink])),
        picture(np.dstack([ink, ink, 0 * ink + 255]), "JPEG", quality=100, subsampling=0),
        picture(ink.repeat(5, 0).repeat(5, 1)),
    ]
    for columns, tolerance in zip(columns_of(*files), [0, 0, 0, 0, 0, 4, 20], strict=True):
        assert np.abs(columns - (255.0 - ink.T)).mean() <= tolerance


def test_the_graph_refuses_an_image_before_decoding_it():
    huge = picture(strokes("T"))[:16] + (30_000).to_bytes(4) * 2
    for file, rule in {huge: "25,000,000 pixels", b"GIF89a": "PNG or a JPEG"}.items():
        with pytest.raises(tf.errors.InvalidArgumentError, match=rule):
            columns_of(file)


def test_a_frozen_model_reads_each_frame_in_the_export(write, tmp_path):
    frozen = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(5, 3)])
    frozen.save(tmp_path / "eye.keras")
    clips = np.random.default_rng(0).integers(256, size=(4, 3, 16, 16, 3), dtype=np.uint8)
    for number, clip in enumerate(clips):
        write(f"clips/{number % 2}/{number}.mp4", mp4(clip))
    data = {"train": tmp_path / "clips", "frame_model": tmp_path / "eye.keras"}
    with pytest.raises(InputError, match=r"Set data\.height"):
        planned("classify", data)
    servable, *_ = exported(tmp_path / "export", "classify", data | {"height": 8})
    frames = clips[:2, :, :8, :8]
    encoded = servable.signature("__encode_serving_default").run(
        {"frames": frames.copy(), "length": np.array([3, 1], np.int32)}
    )
    expected = np.mean(frozen(frames.reshape(6, 8, 8, 3) * 1.0), axis=(1, 2))[:4]
    np.testing.assert_allclose(encoded["steps"][encoded["mask"]], expected, atol=1e-3)


def test_a_sound_with_a_static_column_is_answered_alike_in_any_batch(write, tmp_path):
    for number in range(6):
        write(f"sounds/{number}_{'ab'[number % 2]}.wav", wav(beeps(WORDS[: 1 + number % 3])))
    data = {"train": tmp_path / "sounds", "pattern": "{size}_{mic}", "target": "size"}
    servable, *_ = exported(tmp_path / "export", "regress", data | {"static": "mic"}, filters=4)
    rows = [{"sound_bytes": wav(beeps(WORDS[:n])), "mic": mic} for n in (1, 3) for mic in "ab"]
    together = [row["prediction"] for row in servable.predict(rows)]
    np.testing.assert_allclose(
        together, [servable.predict([r])[0]["prediction"] for r in rows], 1e-4
    )
    assert len(set(together)) == 4

    wavfile.write(stereo := io.BytesIO(), 8000, np.int16(beeps(["low"])[:, None] * [49152, 16384]))
    raw = {"sound_bytes": np.array([stereo.getvalue()], object), "mic": np.array(["a"], object)}
    assert servable.signature().run(raw)["prediction"] == pytest.approx(together[0], 0.01)
    with pytest.raises(InputError, match="from Python its Path"):
        servable.predict([{"sound_bytes": str(tmp_path / "sounds/0_a.wav"), "mic": "a"}])


def test_music_is_sampled_by_the_likelihood_that_scores_it(tmp_path):
    pieces = [{"notes": [[60], [62, 65], []] * n} for n in range(1, 9)]
    data = {"train": write_records(tmp_path / "train.jsonl", pieces), "input": "notes"}
    servable, *_ = exported(tmp_path / "export", "generate", data, noise=0.2)
    prompt = {"roll": [[60], [62]], "temperature": 1.0}
    drawn = servable.predict([prompt | {"seed": n, "max_steps": 1} for n in range(2000)], "sample")
    shares = np.mean([row["roll"][0] for row in drawn], axis=0)
    endings = [[], *([pitch] for pitch in range(21, 109))]
    scores = servable.predict([[*prompt["roll"], step] for step in endings], "score")
    rest, *others = (row["log_probability"] for row in scores)
    np.testing.assert_allclose(shares, 1 / (1 + np.exp(rest - np.array(others))), atol=0.04)
    assert {row["steps"] for row in scores} == {2}

    whole, _ = servable.predict([prompt | {"max_steps": n} for n in (6, 9)], "sample")
    (first,) = servable.predict([prompt | {"max_steps": 2}], "step")
    more = {"roll": [], "temperature": 1.0, "max_steps": 4, "state": first["state"]}
    assert first["roll"] + servable.predict([more], "step")[0]["roll"] == whole["roll"]


def test_a_version_keeps_its_held_out_media_whole(tmp_path):
    silence, clip = wav(np.zeros(80)), np.ones((2, 4, 4, 3), np.uint8)
    rows = [Example(Row("a", 1), silence, ["text"]), Example(Row("a", 2), clip, silence)]
    Lineage(tmp_path).write({}, [], Rows(np.zeros(0, np.uint64), rows))
    first, second = Lineage(tmp_path).rows().held_out
    assert (first.input, first.target, second.target) == (silence, ["text"], silence)
    np.testing.assert_array_equal(second.input, clip)
