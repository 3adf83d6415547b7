"""Media files as people save them give the same content, or a message that says why not."""

import io
import struct
import zlib

import mido
import numpy as np
import pytest
import soundfile
from media_files import beeps, midi, mp4, picture, strokes, wav
from PIL import Image
from scipy.io import wavfile

from recurra.media import images, music, sound, video

SAMPLES = beeps(["low", "high"])
INK = strokes("TBI")
RAMP = np.broadcast_to(np.arange(20, 240, 20, dtype=np.uint8)[:, None, None, None], (11, 32, 48, 3))


def saved(samples, kind, subtype=None, rate=8000):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "subtype", "tolerance"),
    [
        ("WAV", "PCM_16", 1e-4),
        ("WAV", "PCM_24", 1e-4),
        ("WAV", "PCM_U8", 0.01),
        ("WAV", "FLOAT", 1e-4),
        ("WAV", "ULAW", 0.02),
        ("WAVEX", "PCM_32", 1e-4),
        ("FLAC", None, 1e-4),
        ("OGG", None, 0.06),
    ],
)
def test_any_sound_format_gives_its_samples_in_mono(kind, subtype, tolerance):
    stereo = np.column_stack([1.5 * SAMPLES, 0.5 * SAMPLES])
    rate, whole = wavfile.read(io.BytesIO(sound.to_wav(saved(stereo, kind, subtype, 22_050))))
    assert (rate, whole.dtype) == (22_050, np.int16)
    np.testing.assert_allclose(whole / 32768, SAMPLES, atol=tolerance)


def test_a_wav_that_was_streamed_has_no_size_in_its_header():
    clean = wav(SAMPLES)
    assert sound.to_wav(clean[:40] + b"\xff" * 4 + clean[44:]) == clean


@pytest.mark.parametrize(
    ("make", "message"),
    [
        pytest.param(lambda: b"", "is not WAV", id="empty"),
        pytest.param(lambda: wav(SAMPLES[:0]), "no samples", id="no samples"),
        pytest.param(lambda: wav(SAMPLES)[:-999], "is cut short", id="cut WAV"),
        pytest.param(lambda: saved(SAMPLES, "FLAC")[:-999], "damaged|is cut short", id="cut FLAC"),
        pytest.param(lambda: saved(np.tile(SAMPLES, 9), "OGG")[:-999], "cut short", id="cut OGG"),
        pytest.param(lambda: saved(SAMPLES * 32768, "WAV", "FLOAT"), "full scale", id="unscaled"),
        pytest.param(lambda: saved(SAMPLES * np.nan, "WAV", "FLOAT"), "-1 to 1", id="NaN"),
        pytest.param(lambda: saved(np.zeros(201 * 8000), "FLAC"), "lasts 201 s", id="long"),
        pytest.param(lambda: wav(SAMPLES, 1000), "1,000 Hz", id="slow"),
    ],
)
def test_a_faulty_sound_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        sound.to_wav(make())


def on_its_side():
    exif = Image.Exif()
    exif[0x0112] = 6  # A viewer turns it clockwise.
    return picture(np.rot90(INK), "JPEG", exif=exif, quality=100)


@pytest.mark.parametrize(
    "make",
    [
        *(
            pytest.param(lambda mode=mode: picture(Image.fromarray(INK).convert(mode)), id=mode)
            for mode in ("1", "L", "P", "RGB", "RGBA", "LA")
        ),
        pytest.param(lambda: picture(INK.astype(np.uint16) * 257), id="16 bits"),
        pytest.param(lambda: picture(np.dstack([0 * INK] * 3 + [255 - INK])), id="transparent"),
        pytest.param(
            lambda: picture(Image.fromarray(INK).convert("CMYK"), "JPEG", quality=100), id="CMYK"
        ),
        pytest.param(on_its_side, id="EXIF"),
        pytest.param(lambda: picture(INK, "TIFF"), id="TIFF"),
    ],
)
def test_any_colour_mode_gives_what_a_viewer_shows(make):
    grey = Image.open(io.BytesIO(images.to_png(make())))
    np.testing.assert_allclose(np.array(grey, int), INK, atol=3)


@pytest.mark.parametrize(("side", "message"), [(6000, "6,000 × 6,000"), (60_000, "pixels")])
def test_a_large_image_is_refused_by_its_header(side, message):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    small = picture(INK)
    with pytest.raises(ValueError, match=message):
        images.to_png(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_image_that_is_cut_short_is_refused(kind):
    noise = np.random.default_rng(0).integers(256, size=(60, 60), dtype=np.uint8)
    with pytest.raises(ValueError, match="damaged"):
        images.to_png(picture(noise, kind)[:-900])


def test_a_video_and_its_folder_of_frames_agree(write, tmp_path):
    for number, frame in enumerate(RAMP):
        write(f"clip/frame{number}.png", picture(frame))
    write("clip/._frame1.png", b"left by macOS")
    expected = RAMP[:, :8, :8]
    np.testing.assert_array_equal(video.to_frames(tmp_path / "clip", 8), expected)
    np.testing.assert_allclose(video.to_frames(mp4(RAMP.copy()), 8).astype(int), expected, atol=3)


def test_a_video_that_is_too_long_or_is_a_playlist_is_refused(write):
    with pytest.raises(ValueError, match="1,000 frames"):
        video.to_frames(mp4(np.zeros((1001, 16, 16, 3), np.uint8)), 8)
    write("other.mp4", mp4(RAMP.copy()))
    with pytest.raises(ValueError, match="is not MP4"):
        video.to_frames(write("list.mp4", "ffconcat version 1.0\nfile other.mp4\n"), 8)


def test_midi_becomes_sixteenths_without_drums_or_the_opening_silence():
    melody = [(60, 4, 4.5), (62, 4.75, 4.8), (120, 5, 5.25)]
    roll = music.from_midi(midi(melody, [(48, 4, 4.75), (36, 0, 8, 9)], ticks=1024))
    assert music.pitches_of(roll) == [[48, 60], [48, 60], [48], [62], [108]]
    assert np.flatnonzero(roll[0]).tolist() == [27, 39]


def test_a_roll_is_written_as_midi_of_the_same_notes_and_length():
    roll = (np.random.default_rng(0).random((40, 88)) < 0.1).astype(np.uint8)
    written = music.to_midi(roll, 0.2)
    assert mido.MidiFile(file=io.BytesIO(written)).length == pytest.approx(8)
    np.testing.assert_array_equal(music.from_midi(written), roll)


def test_pitch_lists_and_matrices_give_one_roll():
    expected, wide = np.zeros((3, 88)), np.zeros((3, 128))
    expected[[0, 0, 2], [39, 43, 0]], wide[[0, 0, 2], [60, 64, 21]] = 1, 90
    for steps in ([[60, 64], [], [21]], expected, expected.tolist(), expected > 0, wide):
        np.testing.assert_array_equal(music.from_steps(steps), expected)


@pytest.mark.parametrize("steps", [[60, 62], [[60.5]], [[200]], [["a"]], np.eye(88)[:, :50], None])
def test_what_is_no_roll_is_refused(steps):
    with pytest.raises(ValueError, match="not a piano roll"):
        music.from_steps(steps)
