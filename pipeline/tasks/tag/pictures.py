"""What a tagger's run shows of each split."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from recurra.data.examples import Example
from recurra.pipeline.spreadsheet import write_csv
from recurra.pipeline.tasks.labels import draw_confusion
from recurra.pipeline.tasks.tag.results import Predictions, compared, events, labelled_steps

_MISTAKES_LISTED = 200
_CONTEXT = 4
_STEPS_DRAWN = 1000


def write(examples: Sequence[Example], predictions: Predictions, folder: Path, split: str) -> None:
    rows = compared(examples, predictions)
    draw_confusion(*labelled_steps(rows), folder, split)
    if "tokens" not in predictions[0]:
        longest = max(range(len(rows)), key=lambda row: sum(map(bool, rows[row][0])))
        figure = _timeline(*rows[longest], str(examples[longest].place))
        figure.savefig(folder / f"{split}_timeline.png", dpi=110)
        return
    mistakes = [
        {
            "place": str(example.place),
            "token": answer["tokens"][step],
            "true": true,
            "predicted": tag,
            "confidence": round(float(answer["confidences"][step]), 4),
            "context": " ".join(answer["tokens"][max(0, step - _CONTEXT) : step + _CONTEXT + 1]),
        }
        for example, answer, row in zip(examples, predictions, rows, strict=True)
        for step, (true, tag) in enumerate(zip(*row, strict=True))
        if true != tag
    ]
    if surest := sorted(mistakes, key=lambda mistake: -mistake["confidence"])[:_MISTAKES_LISTED]:
        write_csv(folder / f"{split}_surest_mistakes.csv", surest)


def _timeline(truth: Sequence[str], predicted: Sequence[str], place: str) -> Figure:
    first = next(step for step, tag in enumerate(truth) if tag)
    sides = {"True": truth, "Predicted": predicted}
    found = {name: events(tags[first:][:_STEPS_DRAWN]) for name, tags in sides.items()}
    tags = sorted({tag for each in found.values() for tag, _, _ in each})
    figure = Figure(figsize=(10, min(20, 2 + 0.4 * len(tags))), layout="constrained")
    axes = figure.subplots()
    for side, (name, each) in enumerate(found.items()):
        lanes = [tags.index(tag) + 0.36 * side - 0.18 for tag, _, _ in each]
        widths, lefts = [end - start for _, start, end in each], [first + e[1] for e in each]
        axes.barh(lanes, widths, 0.34, lefts, label=name)
    axes.set_yticks(range(len(tags)), [tag[:30] for tag in tags], parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel("Step")
    axes.set_title(f"Events in {place}", parse_math=False)
    figure.legend(loc="outside right upper")
    return figure
