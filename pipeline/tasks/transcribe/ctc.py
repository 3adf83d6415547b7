"""Connectionist temporal classification (Graves et al. 2006), in ops that XLA compiles.

`ids` [B, L] are padded with the blank, which is 0. A transcript's S = 2 L + 1 states are its
tokens, with a blank around each. TensorFlow's own dense loss takes S² a step, and this takes S.
"""

from collections.abc import Callable

import tensorflow as tf

BLANK = 0

_NEVER = -1e9


def ctc_loss(logits: tf.Tensor, mask: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """Each row's negative log-likelihood, or 0 where its transcript has no room in its steps."""
    B, V = tf.shape(ids)[0], logits.shape[2]
    paired = tf.reshape(tf.stack([tf.zeros_like(ids), ids], axis=2), [B, -1])
    states = tf.pad(paired, [[0, 0], [0, 1]])
    spelling = tf.one_hot(states, V)
    S, ends = tf.shape(states)[1], 2 * tf.reduce_sum(tf.cast(ids != BLANK, tf.int32), axis=1)

    @tf.custom_gradient
    def of(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        scores = tf.nn.log_softmax(logits)
        # A masked step is surely blank, and so changes nothing.
        padding = tf.where(states == BLANK, 0.0, _NEVER)[:, None]
        emitted = tf.where(mask[..., None], tf.matmul(scores, spelling, transpose_b=True), padding)
        # The backward pass is the forward pass of the mirror image, so both share one loop.
        both = _forward(
            tf.concat([emitted, emitted[:, ::-1, ::-1]], axis=0),
            tf.concat([states, states[:, ::-1]], axis=0),
            tf.concat([tf.zeros_like(ends), S - 1 - ends], axis=0),
        )
        before, after = both[:B], both[B:, ::-1, ::-1]
        total = tf.reduce_logsumexp(after[:, 0, :2], axis=1)
        fits = total > _NEVER / 2

        def gradient(d: tf.Tensor) -> tf.Tensor:
            wanted = tf.nn.softmax(before + after - emitted) @ spelling
            weights = tf.where(mask & fits[:, None], d[:, None], 0.0)
            return weights[..., None] * (tf.exp(scores) - wanted)

        return tf.where(fits, -total, 0.0), gradient

    return of(logits)


def best_path(logits: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """[B, T], with each token at its first step, and blanks elsewhere."""
    likeliest = tf.argmax(logits, axis=2, output_type=tf.int32)
    return tf.where(mask & (likeliest != _shifted(likeliest, BLANK)), likeliest, BLANK)


def edit_distance(path: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """Levenshtein's, between their tokens. It fills the table a diagonal at a time."""
    truth = tf.pad(ids, [[0, 0], [1, 0]])
    L, far = tf.shape(truth)[1], 1 << 20

    def advance(state: tuple[tf.Tensor, ...], token: tf.Tensor) -> tuple[tf.Tensor, ...]:
        last, earlier, tokens = state
        tokens = tf.concat([token[:, None], tokens[:, :-1]], axis=1)
        replaced = _shifted(earlier, far) + tf.cast(tokens != truth, tf.int32)
        least = tf.minimum(tf.minimum(last, _shifted(last, far)) + 1, replaced)
        return tf.where(tokens == BLANK, last, least), last, tokens

    first = tf.zeros_like(truth) + tf.range(L)
    steps = tf.transpose(tf.pad(path, [[0, 0], [0, L]]))
    distances, _, _ = tf.foldl(advance, steps, (first, first, tf.zeros_like(truth)))
    return tf.gather(distances, tf.reduce_sum(tf.cast(ids != BLANK, tf.int32), 1), batch_dims=1)


def _forward(emitted: tf.Tensor, states: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
    """[B, T, S]: the log-probability of all paths from the blank `start` to each state and step."""
    may_skip = states != _shifted(_shifted(states, BLANK), BLANK)

    def advance(stayed: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        moved = _shifted(stayed, _NEVER)
        skipped = tf.where(may_skip, _shifted(moved, _NEVER), _NEVER)
        most = tf.maximum(stayed, tf.maximum(moved, skipped))
        odds = tf.exp(stayed - most) + tf.exp(moved - most) + tf.exp(skipped - most)
        return scores + most + tf.math.log(odds)

    first = tf.one_hot(start, tf.shape(states)[1], 0.0, _NEVER)
    by_step = tf.stop_gradient(tf.transpose(emitted, [1, 0, 2]))
    return tf.transpose(tf.scan(advance, by_step, first), [1, 0, 2])


def _shifted(rows: tf.Tensor, first: float) -> tf.Tensor:
    return tf.pad(rows, [[0, 0], [1, 0]], constant_values=first)[:, :-1]
