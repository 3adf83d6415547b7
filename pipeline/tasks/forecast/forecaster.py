"""The network: recurrent layers over segments, and one small head for every step ahead."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from recurra.pipeline.tasks.forecast.framing import Framing
from recurra.pipeline.tasks.forecast.options import Job
from recurra.pipeline.training.encoder import front_end_of, recurrent_stack, stack_of
from recurra.pipeline.training.losses import LOSSES
from recurra.pipeline.training.network import Network, by_step, steps_and_mask
from recurra.serving.export import Named

_STEP_WIDTH = 8
_HEAD_WIDTH = 32


def widths_of(levels: Sequence[float]) -> np.ndarray:
    """The shares of the central intervals that have these quantiles as their ends."""
    widths = np.unique(np.round(np.abs(2 * np.array(levels) - 1), 9))
    return widths[widths > 0]


class Forecaster(Network):
    """It answers in each window's own scale, with `point` and `median` [B, H], and with how far
    each interval reaches `below` and `above` the median, [B, H, intervals]."""

    def __init__(self, framing: Framing, job: Job) -> None:
        options, widths = job.model, framing.widths
        steps = keras.Input((None, widths["steps"]), name="steps")
        mask = keras.Input((None,), dtype="bool", name="mask")
        embedded = keras.layers.Dense(options.embedding, "relu")(steps)
        outputs = recurrent_stack(job, True)(embedded, mask=mask)
        super().__init__(keras.Model({"steps": steps, "mask": mask}, outputs))
        self._framing, self._loss = framing, job.training.loss
        self._feeds_back = options.decoding == "autoregressive"
        self._widths = widths_of(options.quantiles).astype(np.float32)
        self.dropout = keras.layers.Dropout(options.dropout)
        self.to_steps = keras.layers.Dense(framing.segment * _STEP_WIDTH)
        self.hidden = keras.layers.Dense(_HEAD_WIDTH)
        self.of_context = keras.layers.Dense(_HEAD_WIDTH, use_bias=False)
        self.of_context.build((None, widths["context"]))
        # From zero, so that the first forecast is the first anchor.
        answers = widths["anchors"] + 1 + 2 * len(self._widths)
        self.head = keras.layers.Dense(answers, kernel_initializer="zeros")
        self.to_steps.build((None, None, options.units))
        self.hidden.build((None, None, _STEP_WIDTH + widths["ahead"] + widths["anchors"]))
        self.head.build((None, None, _STEP_WIDTH + _HEAD_WIDTH))

    def call(self, batch: Named, training: bool = False) -> Named:
        answer, counts = self.forecast(batch, training), ~tf.math.is_nan(batch["target"])
        truth = tf.where(counts, batch["target"], 0.0)
        if self._loss == "smape":
            sizes = tf.abs(answer["point"] - batch["zero"]) + tf.abs(truth - batch["zero"])
            loss = 10 * tf.abs(answer["point"] - truth) / (sizes + 1e-3)
        else:
            loss = LOSSES[self._loss or "absolute"](answer["point"] - truth)
        errors = (truth - answer["median"])[..., None]
        # The quantiles follow the median, and do not pull at it.
        fixed, tails = tf.stop_gradient(errors), (1 - self._widths) / 2
        pinball = _pinball(fixed + answer["below"], tails) + _pinball(
            fixed - answer["above"], 1 - tails
        )
        spread = tf.reduce_sum(pinball, axis=2) / max(1, 2 * len(self._widths))
        if self._loss != "absolute":
            spread += _pinball(errors[..., 0], 0.5) / 4
        scaled_mae = tf.abs(answer["point"] - truth) * batch["in_changes"]
        scores = by_step(
            {"loss": loss + spread, "error": loss, "scaled_mae": scaled_mae},
            counts,
            self._framing.horizon,
        )
        return scores | {"weight": scores["weight"] + 1e-9}  # Constant series teach nothing.

    def forecast(self, batch: Named, training: bool = False) -> Named:
        S, P, H = self._framing.segment, self._framing.past_segments, self._framing.horizon
        if not self._feeds_back:
            outputs = self.encoder(steps_and_mask(batch), training=training)[:, P:]
            return self._answer(outputs, batch, slice(0, H), training)
        embed, stack = front_end_of(self), stack_of(self)
        steps, mask = batch["steps"], batch["mask"]
        past, _ = embed({"steps": steps[:, :P], "mask": mask[:, :P]}, training=training)
        _, states = stack.run(past, stack.get_initial_state(tf.shape(past)[0]), None, training)
        answers, latest = [], steps[:, P - 1, :S]
        for number, start in enumerate(range(0, H, S), start=P):
            step = tf.concat([latest, steps[:, number, S:]], axis=1)[:, None]
            embedded, _ = embed({"steps": step, "mask": mask[:, :1]}, training=training)
            output, states = stack.advance(embedded[:, 0], states)
            answers.append(
                self._answer(output[:, None], batch, slice(start, min(start + S, H)), training)
            )
            latest = answers[-1]["point"]
        return tf.nest.map_structure(lambda *parts: tf.concat(parts, axis=1), *answers)

    def _answer(self, outputs: tf.Tensor, batch: Named, span: slice, training: bool) -> Named:
        """For the steps ahead in `span`, from the outputs [B, segments, units] that cover them."""
        steps = self.to_steps(self.dropout(outputs, training=training))
        steps = tf.reshape(steps, [tf.shape(steps)[0], -1, _STEP_WIDTH])[
            :, : span.stop - span.start
        ]
        anchors, noise = batch["anchors"][:, span], batch["noise"][:, None]
        base, others = anchors[..., :1], anchors[..., 1:] - anchors[..., :1]
        seen = [steps, batch["ahead"][:, span], base, _squashed(others / noise[..., None])]
        hidden = self.hidden(tf.concat(seen, axis=2)) + self.of_context(batch["context"])[:, None]
        raw = self.head(tf.concat([steps, tf.nn.relu(hidden)], axis=2))
        count = len(self._widths)
        weights, shifts, below, above = tf.split(raw, [others.shape[2], 2, count, count], axis=2)
        point = base[..., 0] + _summed(weights * others) + noise**0.5 * shifts[..., 0]
        median = point
        if self._loss != "absolute":
            median = tf.stop_gradient(point) + noise * shifts[..., 1]

        def reach(raw: tf.Tensor) -> tf.Tensor:
            positive = (raw + 2 + tf.sqrt((raw + 2) ** 2 + 1)) / 2
            return noise[..., None] * (positive @ np.float32(np.tri(count).T / max(1, count)))

        return {"point": point, "median": median, "below": reach(below), "above": reach(above)}


def _squashed(values: tf.Tensor) -> tf.Tensor:
    return values * tf.math.rsqrt(4 + values * values / 4)


def _summed(values: tf.Tensor) -> tf.Tensor:
    """Over the last axis, as a product, which XLA does several times as fast."""
    return tf.linalg.matvec(values, tf.ones(values.shape[-1]))


def _pinball(errors: tf.Tensor, level: np.ndarray | float) -> tf.Tensor:
    return tf.maximum(level * errors, (level - 1) * errors)
