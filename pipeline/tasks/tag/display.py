"""A tagger's answer, for a person."""

from itertools import groupby
from typing import Any


def summarise(prediction: dict[str, Any]) -> dict[str, str]:
    if "span_count" in prediction:
        spans = zip(prediction["span_texts"], prediction["span_labels"], strict=True)
        return {"spans": "; ".join(f"{text} ({label})" if label else text for text, label in spans)}
    if "tokens" in prediction:
        pairs = zip(prediction["tokens"], prediction["tags"], strict=True)
        return {"tagged": " ".join(map("/".join, pairs))}
    runs = groupby(prediction["tags"])
    return {"events": ", ".join(f"{tag} for {len(list(run))}" for tag, run in runs)}
