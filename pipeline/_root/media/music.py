"""Piano rolls [steps, 88] of 0 and 1, from MIDI or from lists, and as MIDI again."""

import io
from collections import Counter
from typing import Any

import numpy as np

from recurra.errors import excerpt
from recurra.limits import MAX_MIDI_BYTES, MAX_STEPS
from recurra.media import Source, decoding, library, opened

KEYS = 88
LOWEST = 21  # The MIDI pitch of a roll's first column.
STEPS_A_BEAT = 4

_PITCHES = 128
_DRUMS = 9  # General MIDI's channel for them, on which a number is no pitch.
_TICKS_A_STEP = 120


def from_midi(source: Source) -> np.ndarray:
    """A step is a sixteenth note. A key that is struck again at once is taken as held."""
    mido = library("mido")
    with opened(source) as file:
        content = file.read(MAX_MIDI_BYTES + 1)
    if len(content) > MAX_MIDI_BYTES:
        raise ValueError(f"it is over the limit of {MAX_MIDI_BYTES >> 20} MiB. Cut it up.")
    with decoding("MIDI"):
        midi = mido.MidiFile(file=io.BytesIO(content), clip=True)
    if midi.ticks_per_beat <= 0 or midi.type == 2:
        raise ValueError("it is not one piece that is timed in beats. Save it as MIDI type 0 or 1.")
    notes = [n for track in midi.tracks for n in _notes(track, midi.ticks_per_beat / STEPS_A_BEAT)]
    if not notes:
        raise ValueError("it has no notes but drums. Replace it.")
    first, last = min(note[1] for note in notes), max(note[2] for note in notes)
    roll = np.zeros((_checked(last - first), KEYS), np.uint8)
    for pitch, start, end in notes:
        roll[start - first : end - first, _key(pitch)] = 1
    return roll


def from_steps(steps: Any) -> np.ndarray:
    """From each step's MIDI pitches, or from a matrix with 88 or 128 columns."""
    if not isinstance(steps, list | tuple) and not getattr(steps, "ndim", 0):
        raise _not_a_roll(steps)
    _checked(len(steps))
    if getattr(steps, "shape", ())[1:] == (KEYS,) and steps.dtype.kind in "bu":
        return (steps > 0).astype(np.uint8)
    try:
        rows = [np.array(step, float) for step in steps]
    except (TypeError, ValueError, OverflowError):
        raise _not_a_roll(steps) from None
    if any(row.ndim != 1 or not (row >= 0).all() for row in rows):
        raise _not_a_roll(steps)
    widths = set(map(len, rows))
    if widths == {KEYS}:
        return (np.array(rows) > 0).astype(np.uint8)
    if widths == {_PITCHES}:
        rows = list(map(np.flatnonzero, rows))
    elif max(widths, default=0) > KEYS or not all(
        np.isin(r, range(2, _PITCHES)).all() for r in rows
    ):
        raise _not_a_roll(steps)  # Such as a matrix of another width, or on its side.
    roll = np.zeros((len(rows), KEYS), np.uint8)
    for keys, pitches in zip(roll, rows, strict=True):
        keys[[_key(int(pitch)) for pitch in pitches]] = 1
    return roll


def pitches_of(roll: Any) -> list[list[int]]:
    return [(np.flatnonzero(keys) + LOWEST).tolist() for keys in roll]


def to_midi(roll: Any, seconds_a_step: float = 0.125) -> bytes:
    mido = library("mido")
    tempo = round(1e6 * seconds_a_step * STEPS_A_BEAT)
    track, now = [mido.MetaMessage("set_tempo", tempo=tempo)], 0
    changes = np.diff(np.array(roll, int).reshape(-1, KEYS), axis=0, prepend=0, append=0)
    for step, key in np.argwhere(changes).tolist():
        kind = "note_on" if changes[step, key] > 0 else "note_off"
        track.append(mido.Message(kind, note=key + LOWEST, time=(step - now) * _TICKS_A_STEP))
        now = step
    midi = mido.MidiFile(type=0, ticks_per_beat=_TICKS_A_STEP * STEPS_A_BEAT, tracks=[track])
    midi.save(file=(file := io.BytesIO()))
    return file.getvalue()


def _notes(track: Any, ticks_a_step: float) -> list[tuple[int, int, int]]:
    """Each pitch with its first step and the one after its last."""
    notes, now = [], 0.0
    starts: dict[tuple[int, int], float] = {}
    held: Counter[tuple[int, int]] = Counter()
    for message in track:
        now += message.time / ticks_a_step
        if message.type not in ("note_on", "note_off") or message.channel == _DRUMS:
            continue
        key = message.channel, message.note
        if message.type == "note_on" and message.velocity:
            starts.setdefault(key, now)
            held[key] += 1
        elif held[key]:
            held[key] -= 1
            if not held[key]:
                notes.append((message.note, starts.pop(key), now))
    notes += [(pitch, start, now) for (_, pitch), start in starts.items()]
    return [(p, int(a + 0.5), max(int(a + 0.5) + 1, int(b + 0.5))) for p, a, b in notes]


def _key(pitch: int) -> int:
    """A pitch beyond the piano moves in by octaves."""
    key = pitch - LOWEST
    return key % 12 if key < 0 else key if key < KEYS else KEYS - 12 + (key - KEYS) % 12


def _checked(steps: int) -> int:
    if steps >= MAX_STEPS:
        raise ValueError(f"it has {steps:,} steps, and must have under {MAX_STEPS:,}. Cut it up.")
    return steps


def _not_a_roll(steps: Any) -> ValueError:
    return ValueError(
        f"{excerpt(steps)} is not a piano roll. Give each step's MIDI pitches, as in [[60, 64], "
        f"[], [67]], or a matrix [steps, {KEYS}] or [steps, {_PITCHES}]."
    )
