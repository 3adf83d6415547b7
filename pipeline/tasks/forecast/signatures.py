"""Raw history in, and forecasts in the data's units out."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from recurra.pipeline.tasks.forecast.calendar import as_iso
from recurra.pipeline.tasks.forecast.forecaster import Forecaster, widths_of
from recurra.pipeline.tasks.forecast.framing import Framing
from recurra.pipeline.tasks.forecast.options import Job
from recurra.pipeline.tasks.forecast.requests import Grid, Window
from recurra.serving.export import Endpoint, Named, Stages
from recurra.serving.names import DEFAULT_SIGNATURE, STEP_SIGNATURE


@dataclass(frozen=True)
class Signatures:
    job: Job
    framing: Framing
    model: Forecaster
    stretches: np.ndarray
    may_be_negative: np.ndarray  # For each target, as is the next.
    is_counted: np.ndarray

    def all(self) -> dict[str, Endpoint]:
        feature = self.framing.feature
        grid = Grid(feature, self.framing.window, self.job.data.absent == "zero")
        vector = grid.state_vector(self.model.get_weights())

        def given(window: Window, raw: Named) -> Named:
            return window._asdict() | {"future": feature.future(raw), "static": feature.static(raw)}

        # One function, so that the export holds the network once for both signatures.
        answer = tf.function(self._answer, autograph=False)

        def step(raw: Named) -> Named:
            (carry,) = vector.unpack(raw["state"], [grid.nothing(tf.shape(raw["state"])[0])])
            window = grid.extended(grid.unpacked(carry), raw)
            return answer(given(window, raw)) | {"state": vector.pack([grid.packed(window)])}

        whole = Stages(lambda raw: given(grid.extended(None, raw), raw), None, answer)
        rounds = bool(self.is_counted.any())
        return {
            DEFAULT_SIGNATURE: Endpoint(feature.signature, whole, rounds),
            STEP_SIGNATURE: Endpoint(feature.signature | {"state": vector.spec}, step, rounds),
        }

    def _answer(self, given: Named) -> Named:
        framing, frequency = self.framing, self.framing.feature.frequency
        B, K, H = tf.shape(given["steps"])[0], framing.feature.size, framing.horizon
        offset = given["offset"][:, None]
        offset = tf.where(tf.math.is_finite(offset), offset, tf.zeros_like(offset))
        times = tf.zeros([B, H], tf.float64)
        if frequency:
            times = frequency.after(given["time"][:, None], offset, np.arange(1.0, H + 1))
        values = tf.reshape(tf.transpose(given["steps"][..., :K], [0, 2, 1]), [-1, framing.window])
        shared = given["steps"][..., K:], given["future"], given["static"], times + offset
        covariates, future, static, local = (tf.repeat(each, K, axis=0) for each in shared)
        batch = framing(values, covariates, future, static, tf.tile(tf.range(K), [B]), local)

        answers = tf.cast(self._in_order(self.model.forecast(batch)), tf.float64)
        answers = batch["level"][:, None, None] + batch["scale"][:, None, None] * answers
        is_free = tf.tile(self.may_be_negative, [B]) | tf.reduce_any(values < 0, axis=1)
        answers = tf.where(is_free[:, None, None], answers, tf.nn.relu(answers))
        # A count's quantiles are counts. An interval from 0.01 to 0.1 would hold no reading at all.
        is_whole = tf.tile(self.is_counted, [B]) & ~tf.reduce_any(values % 1 > 0, axis=1)
        levels = self.job.model.quantiles
        is_rounded = is_whole[:, None, None] & (np.arange(1 + len(levels)) > 0)
        answers = tf.where(is_rounded, tf.round(answers), answers)
        answers = tf.transpose(tf.reshape(answers, [B, K, H, 1 + len(levels)]), [0, 2, 1, 3])
        answers = answers[:, :, 0] if K == 1 else answers
        outputs = {
            "forecast": answers[..., 0],
            "quantiles": answers[..., 1:],
            "levels": tf.tile(tf.constant([levels], tf.float64), [B, 1]),
        }
        if frequency:
            dated = frequency.has_dates
            outputs["time"] = as_iso(times, given["offset"], frequency) if dated else times
        return outputs

    def _in_order(self, answer: Named) -> tf.Tensor:
        """[B, H, 1 + levels]: the point, and the quantiles, which can then never cross."""
        levels = np.array(self.job.model.quantiles)
        widths, median = widths_of(self.job.model.quantiles), answer["median"][..., None]
        below, above = (
            tf.sort(answer[side] * np.float32(self.stretches))
            if len(widths) > 1
            else answer[side] * np.float32(self.stretches)
            for side in ("below", "above")
        )
        ends = tf.concat([median - below[..., ::-1], median, median + above], axis=2)
        every = np.concatenate([(1 - widths[::-1]) / 2, [0.5], (1 + widths) / 2])
        chosen = np.abs(levels[:, None] - every).argmin(axis=1)
        return tf.concat([answer["point"][..., None], tf.gather(ends, chosen, axis=2)], axis=2)
