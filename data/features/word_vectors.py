"""Word vectors from a GloVe or fastText text file, which a model reads beside its own."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import tensorflow as tf
import tensorflow_text

from recurra.data.features.vocabulary import UNKNOWN, Vocabulary
from recurra.data.table import Place, filled_lines
from recurra.errors import InputError

_COMMONEST_KEPT = 100_000  # Such files list them first. Beyond those, only training's words.
_LINES_AT_ONCE = 10_000
_DEVIATION = 0.3  # That of a model's own embeddings.
_REMEDY = "data.vectors takes a text file with a word and its numbers on each line."


class WordVectors:
    """Words are matched in any case. `matrix` has a row for each id, of zeros if unknown."""

    def __init__(self, words: list[str], vectors: np.ndarray) -> None:
        self.state = {"words": words, "width": vectors.shape[1]}
        self.table = Vocabulary(dict.fromkeys(words, 0)).table
        self.matrix = np.pad(vectors, [(UNKNOWN + 1, 0), (0, 0)])

    @classmethod
    def without_values(cls, words: list[str], width: int) -> Self:
        """For a warm start, whose weights hold them."""
        return cls(words, np.zeros((len(words), width), np.float32))

    @classmethod
    def read(cls, path: Path, trained_on: Iterable[str]) -> Self:
        wanted, kept = set(_folded(list(trained_on))), {}
        entries = _entries(path)
        while part := list(islice(entries, _LINES_AT_ONCE)):
            words = _folded([word for _, word, _ in part])
            for word, (place, _, numbers) in zip(words, part, strict=True):
                if word not in kept and (place.line <= _COMMONEST_KEPT or word in wanted):
                    kept[word] = _vector(numbers, place)
        if wanted.isdisjoint(kept):
            raise InputError(
                f"{path.name} has a vector for none of the training data's tokens. Check that it "
                "is of their language, and that data.tokens is word."
            )
        vectors = np.stack(list(kept.values()))
        return cls(list(kept), vectors * np.float32(_DEVIATION / (vectors.std() or 1)))

    def ids(self, tokens: tf.Tensor) -> tf.Tensor:
        return self.table.lookup(tensorflow_text.case_fold_utf8(tokens))


def _entries(path: Path) -> Iterator[tuple[Place, str, list[str]]]:
    width = 0
    for place, line in filled_lines(path, "utf-8"):
        cells = line.replace("\t", " ").split(" ")
        if not width and len(cells) == 2 and all(map(str.isdecimal, cells)):
            continue  # fastText's counts of words and numbers.
        width = width or len(cells) - 1
        if len(cells) < width or not width:
            raise InputError(f"{place}: the line has too few numbers. {_REMEDY}")
        # A word may hold spaces, or be one, which was stripped.
        yield place, " ".join(cells[:-width]), cells[-width:]


def _vector(numbers: list[str], place: Place) -> np.ndarray:
    try:
        if np.isfinite(vector := np.array(numbers, np.float32)).all():
            return vector
    except ValueError:
        pass
    raise InputError(f"{place}: a value is not a finite number. {_REMEDY}")


def _folded(words: list[str]) -> list[str]:
    folded = tensorflow_text.case_fold_utf8(tf.constant(words, tf.string))
    return list(map(bytes.decode, folded.numpy()))
