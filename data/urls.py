"""URLs among paths. A Path keeps `s3://bucket/key` as `s3:/bucket/key`, and so do local copies."""

import re
from pathlib import Path

S3 = "s3:"

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:(/|$)")


def is_url(path: str | Path) -> bool:
    return bool(_SCHEME.match(str(path)))


def shown(path: Path) -> str:
    """As the user knows it: an object and its local copy go by their URL."""
    if S3 not in path.parts:
        return str(path)
    return "s3://" + "/".join(path.parts[path.parts.index(S3) + 1 :])
