"""One sequence with its target."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from recurra.data.table import Place


@dataclass(slots=True)
class Example:
    place: Place
    input: Any  # A text for each input column, an array [steps, ...], or a WAV or PNG file's bytes.
    # A label; a list of labels, of tags or of one text; a tuple of amounts; a WAV file's bytes; or
    # [steps, channels], NaN where unused.
    target: Any = None
    series: str | None = None
    group: str | None = None
    time: float | None = None
    static: tuple[float | str, ...] = ()  # A number or a category for each static column.

    @property
    def label(self) -> str | None:
        return self.target if isinstance(self.target, str) else None

    @property
    def channels(self) -> int | None:
        return self.input.shape[1] if isinstance(self.input, np.ndarray) else None

    @property
    def answers(self) -> int:
        """How many it counts as, in whether there are enough to compare two models."""
        return 1

    def fingerprint(self) -> int:
        """64 bits that tell this input from others, wherever it stands and whatever its target."""
        content = self.input
        if not isinstance(content, bytes):
            is_array = isinstance(content, np.ndarray)
            content = content.tobytes() if is_array else "\0".join(content).encode()
        return hash_of(content + ascii(self.static).encode() if self.static else content)

    def instance(self, inputs: Iterable[str], most_steps: int | None = None) -> dict[str, Any]:
        """As a client would send it to a signature with these inputs.

        `most_steps` is for a model that reads only so many of the latest.
        """
        if isinstance(self.input, np.ndarray):
            values = self.input[-(most_steps or 0) :]
            given: Any = values, len(values)
        else:
            given = [self.input] if isinstance(self.input, bytes) else self.input
        return dict(zip(inputs, (*given, *self.static), strict=True))


def hash_of(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())
