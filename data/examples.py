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
    input: Any  # A text for each input column, or an array [steps, channels].
    # A label; a list of labels, of tags or of one text; or [steps, channels], NaN where unused.
    target: Any = None
    series: str | None = None
    group: str | None = None
    time: float | None = None
    static: tuple[float | str, ...] = ()  # A number or a category for each static column.

    @property
    def label(self) -> str | None:
        return self.target if isinstance(self.target, str) else None

    def fingerprint(self) -> int:
        """64 bits that tell this input from others, wherever it stands and whatever its target."""
        is_array = isinstance(self.input, np.ndarray)
        content = self.input.tobytes() if is_array else "\0".join(self.input).encode()
        return hash_of(content + ascii(self.static).encode() if self.static else content)

    def instance(self, inputs: Iterable[str]) -> dict[str, Any]:
        """The example as a client would send it to a signature with these inputs."""
        if isinstance(self.input, np.ndarray):
            _values, _length, *static = inputs
            sequence = {"values": self.input, "length": len(self.input)}
            return sequence | dict(zip(static, self.static, strict=True))
        return dict(zip(inputs, (*self.input, *self.static), strict=True))


def hash_of(content: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())
