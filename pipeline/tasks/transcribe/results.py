"""Error rates of transcripts, by jiwer: edits over all rows, for each character or word of all."""

from collections.abc import Sequence
from typing import Any

from recurra.data.examples import Example
from recurra.media import library
from recurra.pipeline.tasks.texts import plain

_HOPELESS = 0.6


def score(examples: Sequence[Example], predictions: Sequence[dict[str, Any]]) -> dict[str, float]:
    jiwer = library("jiwer")
    truth = [plain(example.target[0]) for example in examples]
    written = [plain(row["text"]) for row in predictions]
    return {"cer": float(jiwer.cer(truth, written)), "wer": float(jiwer.wer(truth, written))}


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    if min(scores["cer"], scores["wer"]) < _HOPELESS:
        return []
    return [
        f"The model gets {scores['cer']:.0%} of the characters wrong on validation. CTC writes "
        "little until it finds an alignment: raise training.max_minutes, add data, or check that "
        "each transcript follows its input from start to end."
    ]


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    return None
