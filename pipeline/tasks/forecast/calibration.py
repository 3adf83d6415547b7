"""By how much to stretch each interval, so that it covers its share of the validation readings."""

import numpy as np
import tensorflow as tf

from recurra.pipeline.tasks.forecast.forecaster import Forecaster
from recurra.serving.export import Named

_MOST_STRETCH = 20.0
_FORECASTS_THAT_MAY_NARROW = 100


def stretches(model: Forecaster, batches: tf.data.Dataset, widths: np.ndarray) -> np.ndarray:
    """Split conformal prediction, with one factor for both ends.

    A factor for each end would learn on which side a short validation period happened to lie.
    """

    @tf.function(input_signature=[batches.element_spec], autograph=False)
    def needed(batch: Named) -> tf.Tensor:
        answer = model.forecast(batch)
        errors = (batch["target"] - answer["median"])[..., None]
        reach = tf.where(errors > 0, answer["above"], answer["below"])
        counts = (batch["weight"][:, None] > 0) & ~tf.math.is_nan(batch["target"])
        return (tf.abs(errors) / tf.maximum(reach, 1e-9))[counts]

    factors = np.concatenate([needed(batch) for batch in batches]) if len(widths) else []
    if not len(factors):
        return np.ones(len(widths))
    # A forecast's steps err together, so a few forecasts count as a few, however long.
    count = len(factors) / batches.element_spec["target"].shape[1]
    shares = np.minimum(1, widths * (1 + 1 / count))
    found = [
        np.quantile(each, share) for each, share in zip(np.transpose(factors), shares, strict=True)
    ]
    # Training's own intervals err on the narrow side, and a few calm steps do not disprove that.
    return np.clip(found, float(count < _FORECASTS_THAT_MAY_NARROW), _MOST_STRETCH)
