"""Scores of a tagger's predictions, over the steps that have a tag."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from seqeval.metrics import f1_score as span_f1_score
from sklearn.metrics import accuracy_score, f1_score

from recurra.data.examples import Example
from recurra.pipeline.tasks.labels import lost_classes, no_better_than_a_constant
from recurra.pipeline.tasks.tag.scheme import OUTSIDE, parts

Predictions = Sequence[dict[str, Any]]
Event = tuple[str, int, int]  # Its tag, its first step, and the step after its last.


def score(examples: Sequence[Example], predictions: Predictions) -> dict[str, float]:
    rows = compared(examples, predictions)
    truth, predicted = labelled_steps(rows)
    scores = {
        "accuracy": float(accuracy_score(truth, predicted)),
        "macro_f1": float(f1_score(truth, predicted, average="macro", zero_division=0)),
    }
    if "span_count" in predictions[0]:
        sides = ([list(map(_for_seqeval, row[side])) for row in rows] for side in (0, 1))
        scores["span_f1"] = float(span_f1_score(*sides, zero_division=0))
    return scores | ({} if "tokens" in predictions[0] else _event_scores(rows))


def findings(validation: Sequence[Example], scores: dict[str, float]) -> list[str]:
    truth = [tag for example in validation for tag in example.target if tag]
    return no_better_than_a_constant(truth, scores["accuracy"], "steps")


def lost_outputs(legend: dict[str, Any], live_legend: dict[str, Any]) -> str | None:
    if (legend["scheme"] == "none") != (live_legend["scheme"] == "none"):
        return "only one of it and the live version gives spans"
    return lost_classes(legend, live_legend)


def compared(examples: Sequence[Example], predictions: Predictions) -> list[tuple[Any, Any]]:
    """Each row's true and predicted tags, both "" at a step that has no true one."""
    return [
        (e.target, [true and tag for true, tag in zip(e.target, answer["tags"], strict=True)])
        for e, answer in zip(examples, predictions, strict=True)
    ]


def labelled_steps(rows: Sequence[tuple[Any, Any]]) -> tuple[list[str], list[str]]:
    truth, predicted = ([tag for row in rows for tag in row[side] if tag] for side in (0, 1))
    return truth, predicted


def events(tags: Sequence[str]) -> list[Event]:
    found, start = [], 0
    for tag, run in groupby(tags):
        found.append((tag, start, start := start + len(list(run))))
    return [event for event in found if event[0]]


def _for_seqeval(tag: str) -> str:
    letter, label = parts(tag)
    return letter if letter == OUTSIDE else f"{letter}-{label or '_'}"


def _event_scores(rows: Sequence[tuple[Any, Any]]) -> dict[str, float]:
    """An event is found if one with its tag covers more than half of the two together."""
    hits = true_events = predicted_events = 0
    for truth, predicted in rows:
        true, found = events(truth), events(predicted)
        true_events, predicted_events = true_events + len(true), predicted_events + len(found)
        # Such an event holds the middle step of the true one, so no other needs a look.
        at = {step: event for event in found for step in range(*event[1:])}
        for tag, start, end in true:
            other, first, last = at[(start + end) // 2]
            shared, together = (
                min(end, last) - max(start, first),
                max(end, last) - min(start, first),
            )
            hits += other == tag and 2 * shared > together
    return {
        "event_f1": 2 * hits / max(1, true_events + predicted_events),
        "event_precision": hits / max(1, predicted_events),
        "event_recall": hits / max(1, true_events),
    }
