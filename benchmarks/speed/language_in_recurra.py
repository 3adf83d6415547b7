"""The language tasks' own models, in the step that a job trains them with."""

from typing import Any

import numpy as np
import tensorflow as tf
from cases import Step
from language_cases import CHARACTERS, DROPOUT, Case

from recurra.data.features.text import TextFeature
from recurra.data.features.tokenising import Tokeniser
from recurra.data.features.vocabulary import Vocabulary
from recurra.models import TwoWayEmbedding
from recurra.pipeline.job_file import parse_job
from recurra.pipeline.tasks.generate.language_model import LanguageModel
from recurra.pipeline.tasks.tag.tagger import Tagger
from recurra.pipeline.tasks.translate.translator import Translator
from recurra.pipeline.training.devices import Devices
from recurra.pipeline.training.steps import Steps


def in_a_job(case: Case) -> dict[str, Step]:
    given = case.batch()
    sizes = {"embedding": case.embedding, "units": case.units, "dropout": DROPOUT}
    keys = {"name": "timed", "task": case.task, "data": {"train": "unread"}}
    job: Any = parse_job(keys | {"model": sizes | ({"crf": True} if case.task == "tag" else {})})
    characters = _vocabulary(CHARACTERS) if case.task == "tag" else None
    feature = TextFeature(["x"], Tokeniser("word"), _vocabulary(case.words), None, characters)
    batch = {
        "steps": given["words"],
        "mask": given["mask"],
        "target": np.where(given["mask"], given["target"], np.nan).astype(np.float32)[..., None],
        "weight": np.ones(case.rows, np.float32),
    }
    if case.task == "tag":
        batch["steps"] = np.concatenate([given["words"][..., None], given["spellings"]], axis=2)
        legal, weights = np.ones([case.outputs + 1] * 2, bool), np.ones(case.outputs, np.float32)
        model: Any = Tagger(feature, job, legal, weights, case.steps)
    elif case.task == "generate":
        batch |= {"track": np.arange(case.rows), "is_new": np.zeros(case.rows, bool)}
        model = LanguageModel(feature, job, case.steps, case.rows)
    else:
        model = Translator(feature, job, TwoWayEmbedding(case.outputs, case.embedding), case.steps)
    tensors = {name: tf.constant(array) for name, array in batch.items()}
    specs = {name: tf.TensorSpec.from_tensor(tensor) for name, tensor in tensors.items()}
    steps = Steps(model, lambda scores, _: scores, Devices(), specs, case.rows, job.training)
    size = model.count_params()

    def step() -> Any:
        totals = steps.train(tensors, np.float32(0.001), np.zeros(2, np.int32))
        return size, float(totals["loss"])

    return {"graph": step}


def _vocabulary(size: int) -> Vocabulary:
    return Vocabulary(dict.fromkeys(map(str, range(size - 2)), 100))
