"""`models.config`, which has stock TF Serving serve every model with our versions and labels."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from google.protobuf.text_encoding import CEscape


class Entry(NamedTuple):
    name: str
    folder: Path
    labels: Mapping[str, int]


def config_text(entries: Iterable[Entry]) -> bytes:
    """Each loads all its versions. TF Serving refuses a file that moves a label to any other."""
    lines = ["# Recurra rewrites this file at each change to a model.", "model_config_list {"]
    for name, folder, labels in entries:
        lines += [
            "  config {",
            f"    name: {_quoted(name)}",
            f"    base_path: {_quoted(str(folder.absolute()))}",
            '    model_platform: "tensorflow"',
            "    model_version_policy { all {} }",
            *(f"    version_labels {{ key: {_quoted(k)} value: {v} }}" for k, v in labels.items()),
            "  }",
        ]
    return "\n".join([*lines, "}", ""]).encode()


def _quoted(text: str) -> str:
    return f'"{CEscape(os.fsencode(text), as_utf8=False)}"'
