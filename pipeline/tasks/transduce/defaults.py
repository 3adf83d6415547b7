"""The keys whose defaults depend on the data."""

from collections.abc import Sequence

from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.tasks.transduce.examples import are_bits
from recurra.pipeline.tasks.transduce.options import BIT_METRICS, Job
from recurra.pipeline.training.defaults import training_defaults

_MIN_UPDATES = 3000
_RATE = 0.004
_WIDEST_AT_THAT_RATE = 128  # An update moves a sum in proportion to the number of its terms.


def resolve(job: Job, splits: Splits, lengths: Sequence[int]) -> Job:
    rate = _RATE * min(1, _WIDEST_AT_THAT_RATE / job.model.units)
    outputs = "bits" if are_bits(job, splits) else "numbers"
    metrics = (*BIT_METRICS, "mse") if outputs == "bits" else ("mse", "mae")
    if job.promotion.metric not in (None, *metrics):
        raise InputError(
            f"promotion.metric: {outputs} are not scored by {job.promotion.metric}. Choose from "
            f"{', '.join(metrics)}."
        )
    job = job.with_defaults(
        data={"outputs": outputs},
        promotion={"metric": metrics[0]},
        model={"dropout": 0.0},
        training=training_defaults(job.training, splits, _MIN_UPDATES) | {"learning_rate": rate},
    )
    if not splits.stream:
        return job
    # Without the columns that only `predict` uses, so that the run's job.yaml can be run again.
    data = {"input": None, "target": None, "epoch_size": splits.stream.epoch_size}
    options = job.data.problem().model_dump(mode="json")
    return job.with_values(data=data | {"synthetic_options": options})
