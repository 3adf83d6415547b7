"""Scores of a translator's texts, by sacreBLEU with its default settings."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from recurra.data.examples import Example
from recurra.pipeline.tasks.texts import plain
from recurra.pipeline.tasks.translate.speech import results as speech

Predictions = Sequence[dict[str, Any]]

_ROWS_LOOKED_AT = 500


def score(examples: Sequence[Example], predictions: Predictions) -> dict[str, float]:
    if isinstance(examples[0].target, bytes):
        return speech.score(examples, predictions)
    truth = [plain(example.target[0]) for example in examples]
    written = [plain(row["text"]) for row in predictions]
    return {
        # `force` only drops a warning about text that is already tokenised.
        "bleu": BLEU(force=True).corpus_score(written, [truth]).score,
        "chrf": CHRF().corpus_score(written, [truth]).score,
        "exact_match": sum(map(str.__eq__, written, truth)) / len(truth),
    }


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    if isinstance(validation[0].target, bytes):
        return speech.findings(validation, scores)
    truth = [plain(example.target[0]) for example in validation[:_ROWS_LOOKED_AT]]
    half = len(truth) // 2
    unrelated = CHRF().corpus_score(truth[half:] + truth[:half], [truth]).score
    if scores["chrf"] > 1.2 * unrelated or len(set(truth)) == 1:
        return []
    return [
        f"The model's chrF on validation, {scores['chrf']:.1f}, is not clearly better than that of "
        f"another record's target, {unrelated:.1f}. Check that inputs and targets pair up, add "
        "data, or train for longer."
    ]


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    return None


def as_row(example: Example, prediction: dict[str, Any]) -> dict[str, Any]:
    is_text = isinstance(example.input, tuple)
    return {
        "place": str(example.place),
        "source": " | ".join(example.input) if is_text else "",
        "target": example.target[0],
        "output": prediction["text"],
        "log_probability": round(float(prediction["log_probability"]), 3),
    }
