"""What a model has written or played, for a person."""

from typing import Any


def summarise(prediction: dict[str, Any]) -> dict[str, Any]:
    if "roll" not in prediction:
        return {"text": prediction["text"]}
    from recurra.media.music import pitches_of  # Only now, as it loads NumPy.

    return {"pitches": str(pitches_of(prediction["roll"]))}


def as_file(prediction: dict[str, Any], legend: dict[str, Any]) -> tuple[str, bytes]:
    if "roll" not in prediction:
        return ".txt", prediction["text"].encode()
    from recurra.media.music import to_midi

    return ".mid", to_midi(prediction["roll"], legend["seconds_a_step"])
