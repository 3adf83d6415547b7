"""How likely a language model finds texts that it has not seen."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from recurra.data.examples import Example
from recurra.pipeline.tasks.generate.music import results as music

_MOST_NATS = 700  # Beyond it, the perplexity overflows.


def score(examples: Sequence[Example], predictions: Sequence[dict[str, Any]]) -> dict[str, float]:
    """`cross_entropy` is in nats a token."""
    if examples[0].channels:
        return music.score(predictions)
    nats = -math.fsum(row["log_probability"] for row in predictions)
    cross_entropy = nats / max(1, sum(int(row["tokens"]) for row in predictions))
    characters = sum(len(example.input[0]) for example in examples)
    return {
        "cross_entropy": cross_entropy,
        "perplexity": math.exp(min(cross_entropy, _MOST_NATS)),
        "bits_per_character": nats / math.log(2) / max(1, characters),
    }


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    if validation[0].channels:
        return music.findings(validation, scores)
    counts = Counter(character for example in validation for character in example.input[0])
    shares = [count / counts.total() for count in counts.values()]
    bits = -sum(share * math.log2(share) for share in shares)
    if scores["bits_per_character"] < bits or not bits:
        return []
    return [
        f"The model needs {scores['bits_per_character']:.3g} bits a character on validation, and "
        f"the characters' frequencies alone need {bits:.3g}. Add text, or train for longer."
    ]


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    if legend.get("tokens") == live_legend.get("tokens"):
        return None
    return f"its tokens are of the kind {legend['tokens']}, and were {live_legend['tokens']}"
