"""Small data for the language tasks, and their models exported without training."""

import json
import random

import keras
import numpy as np

from recurra.pipeline.job_file import load_job
from recurra.pipeline.tasks import task_module
from recurra.pipeline.training.trainer import Trainer
from recurra.serving.check import unservable_ops
from recurra.serving.export import write_export
from recurra.serving.servable import Servable


def write_records(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return str(path)


def sentences(count, seed=0):
    """Names are capitalised and never recur, and only their ending tells a place from a person."""
    rng = random.Random(seed)

    def name(ending):
        return "".join(rng.choices("bdklmraeio", k=rng.randint(2, 5))).title() + ending

    for _ in range(count):
        parts = [
            [(name("son"), "B-PER"), (name("son"), "I-PER")][: rng.randint(1, 2)],
            [(name("burg"), "B-LOC")],
        ]
        rng.shuffle(parts)
        words = [[(word, "O")] for word in rng.choices(["and", "near", "saw", ","], k=3)]
        tokens, tags = zip(*words[0], *parts[0], *words[1], *parts[1], *words[2], strict=True)
        yield {"tokens": tokens, "tags": tags}


def planned(task, data, **sections):
    job = load_job({"name": "a", "task": task, "data": data} | sections)
    trainer = Trainer(job, task_module(task, "examples").read(job), None)
    return trainer, *trainer.plan(job)


def exported(path, task, data, noise=0.5, **model):
    """With weights far from their start, where a dropped bias or state would not show."""
    trainer, _, task = planned(task, data, model={"units": 6, "embedding": 4} | model)
    keras.utils.set_random_seed(0)
    network, rng = task.build_model(), np.random.default_rng(0)
    for weight in network.trainable_weights:
        weight.assign_add(rng.normal(0, noise, weight.shape))
    write_export(path, task.endpoints(network), [*trainer.feature.resources, *task.resources])
    assert not unservable_ops(path)
    return Servable(path), network, trainer, task
