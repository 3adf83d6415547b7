"""How tags such as B-PER and I-PER mark spans, and which may follow which."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from recurra.pipeline.tasks.tag.options import SchemeName

OUTSIDE = "O"
_TAG = re.compile(r"([BIESLUM])(?:[-_](.+))?", re.DOTALL)
_SYNONYMS = {"L": "E", "U": "S", "M": "I"}  # The letters of BILOU and BMES.


@cache
def parts(tag: str) -> tuple[str, str]:
    """Its letter, of B, I, E, S and O, and its span's label."""
    found = _TAG.fullmatch(tag)
    return (_SYNONYMS.get(found[1], found[1]), found[2] or "") if found else (OUTSIDE, "")


def is_of_a_scheme(tag: str) -> bool:
    return tag == OUTSIDE or bool(_TAG.fullmatch(tag))


def scheme_of(sequences: Sequence[Sequence[str]]) -> SchemeName:
    """A few stray tags do not hide a scheme. They are reported instead."""
    tags = [tag for sequence in sequences for tag in sequence if tag and tag != OUTSIDE]
    letters = [parts(tag)[0] for tag in tags if is_of_a_scheme(tag)]
    if len(letters) <= 0.95 * len(tags) or not {"B", "I"} & set(letters):
        return "none"
    if sum(letter in "ES" for letter in letters) > 0.05 * len(letters):
        return "bioes"
    faults = [sum(len(illegal_steps(s, scheme)) for s in sequences) for scheme in ("bio", "iob1")]
    return "bio" if faults[0] <= faults[1] else "iob1"


def starts_span(before: str, tag: str) -> bool:
    return parts(tag)[0] != OUTSIDE and (parts(tag)[0] in "BS" or not _goes_on(before, tag))


@cache
def may_follow(before: str, tag: str, scheme: SchemeName) -> bool:
    """The ends of a sequence count as O."""
    letter = parts(tag)[0]
    match scheme:
        case "bio":
            return letter != "I" or _goes_on(before, tag)
        case "iob1":
            return letter != "B" or _goes_on(before, tag)
        case "bioes":
            return _goes_on(before, tag) if letter in "IE" else parts(before)[0] not in "BI"
    return True


def illegal_steps(tags: Iterable[str], scheme: SchemeName) -> list[int]:
    """Those that may not follow the one before. The sequence's length stands for its end."""
    pairs = enumerate(pairwise([OUTSIDE, *tags, OUTSIDE]))
    return [step for step, pair in pairs if all(pair) and not may_follow(*pair, scheme)]


def transitions(tags: Sequence[str], scheme: SchemeName) -> np.ndarray:
    """Which are legal, laid out as the CRF layer takes them."""
    ends = [OUTSIDE, *tags]
    return np.array([[may_follow(before, tag, scheme) for tag in ends] for before in ends])


def _goes_on(before: str, tag: str) -> bool:
    return parts(before)[0] in "BI" and parts(before)[1] == parts(tag)[1]
