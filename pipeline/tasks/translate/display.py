"""A translator's answer, for a person."""

from base64 import b64decode
from typing import Any


def summarise(prediction: dict[str, Any]) -> dict[str, str]:
    if "text" in prediction:
        return {"text": prediction["text"]}
    return {"sound": f"{prediction['length'] * 10:,} ms"}


def as_file(prediction: dict[str, Any], legend: dict[str, Any]) -> tuple[str, bytes]:
    if "text" in prediction:
        return ".txt", prediction["text"].encode()
    return ".wav", b64decode(prediction["sound_bytes"]["b64"])
