"""Each kind of media, from files in a submitted job to an answer over REST."""

import base64
import io
import random

import grpc
import numpy as np
import pytest
import tensorflow as tf
from media_files import HERTZ, b64, beeps, midi, mp4, picture, strokes, wav
from scipy.io import wavfile
from tensorflow_serving.apis import predict_pb2
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import recurra
from recurra.media.music import from_midi, pitches_of

SMALL = {"units": 24, "embedding": 24, "filters": 16}


def test_sound_is_transcribed_at_any_rate(trained, service, write, tmp_path):
    rng = random.Random(0)
    for number in range(60):
        words = rng.choices(list(HERTZ), k=4)
        write(f"beeps/{number}-{'_'.join(words)}.wav", wav(beeps(words, seed=number)))
    data = {"train": tmp_path / "beeps", "pattern": "*-{text}"}
    result, client = trained("beeps", "transcribe", data, SMALL, epochs=30, learning_rate=0.01)
    assert result["metrics"]["validation_wer"] < 0.1
    assert {"validation_worst.png", "validation_worst.csv"} <= service.artifacts(result)

    words = ["mid", "mid", "low", "high"]
    sounds = {rate: beeps(words, rate, seed=99) for rate in (8000, 44_100)}
    answers = service.predict("beeps", [b64(wav(each, rate)) for rate, each in sounds.items()])
    answers += client.predict([{"samples": sounds[44_100], "rate": 44_100}], "samples")
    answers += client.predict([write("new.wav", wav(sounds[8000]))], "beam")
    assert [answer["text"] for answer in answers] == ["mid mid low high"] * 4
    with pytest.raises(recurra.InputError, match="recorded at 8,000 to"):
        client.predict([wav(sounds[8000], 4000)])
    (row,) = service.report("predict", "beeps", tmp_path / "new.wav")["predictions"]
    assert (row["file"], row["text"]) == ("new.wav", "mid mid low high")
    write("mixed/slow.wav", wav(sounds[8000], 4000))
    write("mixed/fine.wav", wav(sounds[8000]))
    with pytest.raises(recurra.InputError, match=r"mixed/slow.wav: The model needs"):
        recurra.load("beeps").predict_file(tmp_path / "mixed")


def test_an_image_is_translated(trained, service, write):
    rng, rows = random.Random(0), ["scan,backwards"]
    for number in range(200):
        letters = "".join(rng.choices("TBI", k=3))
        write(f"scans/{number}.png", picture(strokes(letters, number)))
        rows.append(f"scans/{number}.png,{letters[::-1]}")
    data = {"train": write("scans.csv", "\n".join(rows)), "input": "scan", "target": "backwards"}
    model = SMALL | {"dropout": 0.0, "decoder_layers": 1}
    trained("scans", "translate", data, model, epochs=40, learning_rate=0.01)
    large = strokes("TTB", 999).repeat(4, 0).repeat(4, 1)
    files = [picture(strokes("IBT", 999)), picture(np.dstack([large] * 3), "JPEG")]
    assert [a["text"] for a in service.predict("scans", list(map(b64, files)))] == ["TBI", "BTT"]


def turning(direction, rng):
    """A square visits each corner once, so no set of frames tells the direction."""
    frames = rng.integers(60, size=(4, 16, 16, 3), dtype=np.uint8)
    corners = np.roll([(0, 0), (0, 8), (8, 8), (8, 0)], rng.integers(4), axis=0)[::direction]
    for frame, (top, left) in zip(frames, corners, strict=True):
        frame[top : top + 8, left : left + 8] += rng.integers(120, 190, 3, np.uint8)
    return frames


def test_a_video_is_classified_by_the_order_of_its_frames(trained, service, write, tmp_path):
    rng, labels = np.random.default_rng(0), {"clockwise": 1, "anticlockwise": -1}
    for number, label in enumerate(list(labels) * 50):
        write(f"clips/{label}/{number}.mp4", mp4(turning(labels[label], rng)))
    data = {"train": tmp_path / "clips", "height": 16}
    _, client = trained("turns", "classify", data, SMALL, epochs=50)

    truth = list(labels) * 100
    clips = [turning(labels[label], rng) for label in truth]
    in_order = service.predict("turns", [b64(mp4(clip)) for clip in clips])
    shuffled = client.predict([rng.permutation(clip) for clip in clips])
    assert np.mean([row["label"] for row in in_order] == np.array(truth)) >= 0.95
    assert 0.38 < np.mean([row["label"] for row in shuffled] == np.array(truth)) < 0.62


def test_music_goes_on_as_it_began_and_is_written_as_midi(trained, service, write, tmp_path):
    def scale(start, steps):
        return [[48, 60 + 2 * ((start + step) % 5)] for step in range(steps)]

    def tune(start, steps):
        melody = [(keys[1], n / 4, (n + 1) / 4) for n, keys in enumerate(scale(start, steps))]
        return midi(melody, [(48, 0, steps / 4)])

    for number in range(30):
        write(f"tunes/{number}.mid", tune(number, 20 + number % 4))
    model = {"units": 32, "dropout": 0.0}
    result, client = trained(
        "tunes", "generate", {"train": tmp_path / "tunes"}, model, epochs=60, learning_rate=0.02
    )
    assert result["metrics"]["validation_cross_entropy"] < 0.3
    assert {"samples.png", "sample_at_0.8.mid"} <= service.artifacts(result)

    (answer,) = service.predict("tunes", [b64(tune(0, 3))])
    played = pitches_of(answer["roll"])[:8]
    assert sum(map(list.__eq__, played, scale(3, 8))) >= 5
    (answer,) = client.predict([{"roll": scale(1, 2), "temperature": 0, "max_steps": 9}], "sample")
    assert pitches_of(answer["roll"]) == scale(3, 9)
    service.report("predict", "tunes", write("a.mid", tune(0, 3)), "--folder", tmp_path / "out")
    assert pitches_of(from_midi(tmp_path / "out" / "1-a.mid"))[:8] == played


def test_a_text_is_spoken(trained, service, write, tmp_path):
    for number, word in enumerate(list(HERTZ) * 12):
        write(f"said/{word}_{number}.wav", wav(beeps([word], seed=number)))
    data = {"train": tmp_path / "said", "pattern": "{word}_*", "input": "word", "target": "file"}
    model = {"units": 32, "embedding": 32, "decoder_layers": 1}
    result, client = trained("voice", "translate", data, model, epochs=300, learning_rate=0.01)
    assert {"samples.png", "sample_1.wav"} <= service.artifacts(result)

    answers = service.predict("voice", list(HERTZ))
    for answer, hertz in zip(answers, HERTZ.values(), strict=True):
        rate, samples = wavfile.read(io.BytesIO(base64.b64decode(answer["sound_bytes"]["b64"])))
        assert answer["has_ended"]
        assert len(samples) / rate == pytest.approx(0.35, abs=0.06)
        assert np.abs(np.fft.rfft(samples, rate)).argmax() == pytest.approx(hertz, 0.06)
    request = predict_pb2.PredictRequest(model_spec={"name": "voice"})
    request.inputs["word"].CopyFrom(tf.make_tensor_proto(["low"]))
    with grpc.insecure_channel(service.urls["grpc"]) as channel:
        outputs = PredictionServiceStub(channel).Predict(request).outputs
    assert outputs["sound_bytes"].string_val == [client.predict(["low"])[0]["sound_bytes"]]
