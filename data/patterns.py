"""Columns in files' names, as `data.pattern` marks them: `{label}_{speaker}_*`."""

import re
from functools import lru_cache
from pathlib import Path

_GAP = re.compile(r"(\{[^\W\d]\w*\}|\*)")


def fields_of(pattern: str | None) -> list[str]:
    return [gap[1:-1] for gap in _GAP.findall(pattern or "") if gap != "*"]


@lru_cache(16)
def compiled(pattern: str) -> re.Pattern[str]:
    """A field ends where the text after it first appears, so no name takes long to match."""
    first, *rest = _GAP.split(pattern)
    gaps, texts, names = rest[::2], rest[1::2], fields_of(pattern)
    if not names or len(set(names)) < len(names) or "" in texts[:-1] or "/" in pattern:
        raise ValueError(
            "write a file's name with each field once, in braces, and some text between fields, "
            "such as '{label}_{speaker}_*'"
        )
    parts = [
        (".*?" if gap == "*" else f"(?P<{gap[1:-1]}>.+?)") + re.escape(text)
        for gap, text in zip(gaps, texts, strict=True)
    ]
    return re.compile(re.escape(first) + "".join(f"(?>{p})" for p in parts[:-1]) + parts[-1])


def fields_in(file: Path, pattern: str | None) -> dict[str, str] | None:
    """None if it does not fit. The pattern may have the file's ending, or leave it out."""
    if not pattern:
        return {}
    for name in [file.name] if file.is_dir() else [file.stem, file.name]:
        if found := compiled(pattern).fullmatch(name):
            return found.groupdict()
    return None
