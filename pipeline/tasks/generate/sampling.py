"""Draws tokens one after another, inside the export. A row's draws depend on that row alone."""

from typing import NamedTuple

import tensorflow as tf

from recurra.data.features.vocabulary import UNKNOWN
from recurra.data.features.written import BOUNDARY
from recurra.limits import MAX_WRITTEN_TOKENS
from recurra.pipeline.tasks.generate.language_model import LanguageModel
from recurra.pipeline.training.network import uniform_lots
from recurra.serving.export import Named, checked

_COLDEST = 1e-6
_RULES = (
    "temperature and top_k must be at least 0, top_p from 0 to 1, and max_tokens from 0 to "
    f"{MAX_WRITTEN_TOKENS:,}"
)


class Position(NamedTuple):
    """Where each row stands in its text."""

    states: list[tf.Tensor]
    output: tf.Tensor  # [B, H], which foretells the next token.
    drawn: tf.Tensor  # [B]: how many tokens so far.


def sample(
    model: LanguageModel, at: Position, start: tf.Tensor, options: Named, can_end: bool
) -> tuple[tf.Tensor, tf.Tensor, Position]:
    """The ids [B, T], whether each text has ended, and the position after them.

    `start` is each row's first step, which has its static values.
    """
    most = checked(options["max_tokens"], _are_valid(options), _RULES)
    ids = tf.range(model.embedding.tokens)
    is_banned = (ids == UNKNOWN) | ((ids == BOUNDARY) & (not can_end))

    def advance(t: tf.Tensor, at: Position, has_ended: tf.Tensor, found: tf.TensorArray) -> tuple:
        logits = tf.where(is_banned, float("-inf"), model.logits(at.output))
        token = choose(logits, options, uniform_lots(options["seed"], at.drawn))
        has_ended |= (t < most) & (token == BOUNDARY)
        goes_on = (t < most) & ~has_ended
        step = token
        if start.shape.rank == 2:
            step = tf.concat([tf.cast(token, tf.float32)[:, None], start[:, 1:]], axis=1)
        output, states = model.read_one(step, at.states)

        def newer(new: tf.Tensor, old: tf.Tensor) -> tf.Tensor:
            chosen = tf.where(goes_on if old.shape.rank == 1 else goes_on[:, None], new, old)
            return tf.ensure_shape(chosen, old.shape)

        at = tf.nest.map_structure(newer, Position(states, output, at.drawn + 1), at)
        found = found.write(tf.cast(t, tf.int32), tf.where(goes_on, token, BOUNDARY))
        return t + 1, at, has_ended, found

    # Once at least, so that there is something to stack.
    _, at, has_ended, found = tf.while_loop(
        lambda t, _, has_ended, __: (t == 0) | tf.reduce_any((t < most) & ~has_ended),
        advance,
        (
            tf.constant(0, tf.int64),
            at,
            tf.zeros_like(most, tf.bool),
            tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[None]),
        ),
    )
    return tf.transpose(found.stack()), has_ended, at


def choose(logits: tf.Tensor, options: Named, lot: tf.Tensor) -> tf.Tensor:
    """The token on which each `lot`, from 0 to 1, falls. top_p is a share of what top_k leaves."""
    ordered, ids = tf.math.top_k(logits, logits.shape[1])
    temperature, top_k, top_p = (options[k][:, None] for k in ("temperature", "top_k", "top_p"))
    rank = tf.range(logits.shape[1], dtype=tf.int64)
    odds = tf.exp((ordered - ordered[:, :1]) / tf.maximum(temperature, _COLDEST))
    odds = tf.where((rank < top_k) | (top_k == 0), odds, 0.0)
    enough = top_p * tf.reduce_sum(odds, axis=1, keepdims=True)
    odds = tf.where((tf.cumsum(odds, 1, exclusive=True) < enough) | (rank == 0), odds, 0.0)
    totals = tf.cumsum(odds, axis=1)
    passed = totals < lot[:, None] * totals[:, -1:]
    return tf.gather(ids, tf.reduce_sum(tf.cast(passed, tf.int32), axis=1), batch_dims=1)


def _are_valid(options: Named) -> tf.Tensor:
    return (
        (options["temperature"] >= 0)
        & tf.math.is_finite(options["temperature"])
        & (options["top_k"] >= 0)
        & (options["top_p"] >= 0)
        & (options["top_p"] <= 1)
        & (options["max_tokens"] >= 0)
        & (options["max_tokens"] <= MAX_WRITTEN_TOKENS)
    )
