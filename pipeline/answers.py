"""An export's answers, asked for as its manifest says."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from recurra.data.examples import Example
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
    instances = [example.instance(manifest["inputs"]) for example in examples]
    return answers(
        servable, manifest, instances, manifest.get("scored_signature", DEFAULT_SIGNATURE)
    )
