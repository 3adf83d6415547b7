"""Training that goes on from a published model, on data that may have new words and classes."""

import keras

from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.pipeline.home import Home
from recurra.pipeline.interface import Interface
from recurra.pipeline.job import Job
from recurra.pipeline.lineage import Lineage

# The other keys of `model` decide what its weights mean.
_FREE_KEYS = (
    "dropout",
    "input_dropout",
    "recurrent_dropout",
    "weight_dropout",
    "augment",
    "transpose",
)
_SETTLED_DATA_KEYS = ("spelling", "target_tokens")


class WarmStart:
    def __init__(self, version: str, lineage: Lineage, job: Job, splits: Splits) -> None:
        """`version` is written NAME/NUMBER."""
        self.version = version
        self.trained_on = lineage.rows().trained_on
        start = lineage.start()
        self.feature, self.task = start["feature"], start["task"]
        self._keys, self._weights = start["keys"], start["weights"]
        before, now = Interface(**start["interface"]), Interface.of(job, splits)
        if not before.fits(now):
            raise self._refusal(f"is made to {before}, but this job is to {now}")
        if job.data.tokens not in (None, tokens := self._keys["data"]["tokens"]):
            raise self._refusal(f"has data.tokens: {tokens}, but this job has {job.data.tokens}")

    @classmethod
    def of(cls, origin: dict[str, str] | None, job: Job, splits: Splits) -> "WarmStart | None":
        """From the published `version` of the job `job_id`, if there is an origin."""
        if not origin:
            return None
        return cls(origin["version"], Lineage.of(Home.current(), origin["job_id"]), job, splits)

    def adopt(self, job: Job) -> Job:
        """The job with the earlier model's shape."""
        before, chosen = self._keys["model"], job.model.model_dump(exclude_unset=True)
        for key, value in chosen.items():
            if key not in _FREE_KEYS and value not in (None, before[key]):
                raise self._refusal(f"has model.{key}: {before[key]}, but this job has {value}")
        model = before | {key: chosen[key] for key in _FREE_KEYS if key in chosen}
        settled = {k: v for k, v in self._keys["data"].items() if k in _SETTLED_DATA_KEYS}
        for key, value in settled.items():
            if key in job.data.model_fields_set and getattr(job.data, key) not in (None, value):
                raise self._refusal(f"has data.{key}: {value}, and this job another")
        return job.with_values(data=settled, model=model, training={"warm_start": self.version})

    def fill(self, model: keras.Model) -> None:
        """The weights of new words and classes keep their random start."""
        weights = model.get_weights()
        if len(weights) != len(self._weights):
            raise self._refusal("has other layers than this job's data calls for")
        for weight, earlier in zip(weights, self._weights, strict=True):
            weight[tuple(map(slice, earlier.shape))] = earlier
        model.set_weights(weights)

    def _refusal(self, difference: str) -> InputError:
        return InputError(
            f"training.warm_start: {self.version} {difference}. Make them agree, or drop the "
            "warm start."
        )
