"""An export's answers, asked for as its manifest says."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from recurra.data.examples import Example
from recurra.data.store import Examples
from recurra.errors import InputError
from recurra.pipeline.tasks import task_module
from recurra.serving.adapter import Row
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.windows import in_windows

if TYPE_CHECKING:
    from recurra.serving.servable import Servable


def answers(
    servable: "Servable", manifest: dict[str, Any], instances: Sequence[Any], signature: str
) -> list[Row]:
    run = partial(servable.run, signature_name=signature)
    if manifest.get("is_windowed") and signature == DEFAULT_SIGNATURE:
        return in_windows(run, instances, servable.signature(signature).inputs)
    return run(instances)


def answers_to_score(
    servable: "Servable", manifest: dict[str, Any], examples: Sequence[Example]
) -> list[Row]:
    signature = manifest.get("scored_signature", DEFAULT_SIGNATURE)
    return answers_to(servable, manifest, examples, signature)


def answers_to(
    servable: "Servable", manifest: dict[str, Any], examples: Sequence[Example], signature: str
) -> list[Row]:
    """A part at a time. A record that the model refuses is named."""

    def of(part: Sequence[Example]) -> list[Row]:
        try:
            return answers(servable, manifest, instances_for(manifest, part), signature)
        except InputError as error:
            if len(part) == 1:
                raise InputError(f"{part[0].place}: {error}") from None
        return of(part[: len(part) // 2]) + of(part[len(part) // 2 :])

    parts = examples.parts() if isinstance(examples, Examples) else [examples]
    return [row for part in parts for row in of(part)]


def instances_for(manifest: dict[str, Any], examples: Sequence[Example]) -> list[Row]:
    most_steps = manifest["legend"].get("window")
    return [example.instance(manifest["inputs"], most_steps) for example in examples]


def all_scores(
    task: str, examples: Sequence[Example], predictions: Sequence[Row]
) -> tuple[dict[str, Any], str | None]:
    """The model's scores, then any baselines', as in `mae_naive`; and what it loses to them."""
    results = task_module(task, "results")
    scores = results.score(examples, predictions)
    if not hasattr(results, "baselines"):
        return scores, None
    others = results.baselines(examples, predictions)
    named = {f"{k}_{name}": score for name, each in others.items() for k, score in each.items()}
    return scores | named, results.verdict(scores, others)
