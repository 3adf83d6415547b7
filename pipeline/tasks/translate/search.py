"""Beam search, inside the export. K is the number of beams, and one beam is greedy search."""

import tensorflow as tf

from recurra.data.features.vocabulary import UNKNOWN
from recurra.data.features.written import BOUNDARY
from recurra.limits import MAX_BEAMS
from recurra.models import Recurrent
from recurra.pipeline.tasks.translate.translator import Source, States, Translator
from recurra.serving.export import Named, checked

_NEVER = -1e30
_RULES = f"beam_size must be from 1 to {MAX_BEAMS}, and length_penalty from 0 to 5"


def search(
    model: Translator, source: Source, options: Named, most_tokens: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's best ids [B, T], and their log-probability.

    A text that has ended keeps its beam. The best has the highest log-probability divided by its
    length to the power of `length_penalty`.
    """
    size, penalty = options["beam_size"], options["length_penalty"]
    is_valid = (size >= 1) & (size <= MAX_BEAMS) & (penalty >= 0) & (penalty <= 5)
    size = tf.cast(checked(size, is_valid, _RULES), tf.int32)
    B, K, V = tf.shape(size)[0], tf.reduce_max(size), model.embedding.tokens
    beams, tokens = tf.range(K), tf.range(V)

    def side_by_side(layer: Recurrent, x: tf.Tensor, states: list[tf.Tensor]) -> tuple:
        output, states = layer.advance(tf.reshape(x, [B * K, x.shape[2]]), states)
        return tf.reshape(output, [B, K, layer.output_size]), states

    def advance(ids: tf.Tensor, totals: tf.Tensor, has_ended: tf.Tensor, states: States) -> tuple:
        logits, states, _ = model.decode(source, ids[:, :, -1], states, side_by_side)
        must_end = (tf.shape(ids)[2] > most_tokens)[:, None, None] | has_ended[..., None]
        is_banned = (tokens == UNKNOWN) | (must_end & (tokens != BOUNDARY))
        gains = tf.where(has_ended[..., None], 0.0, tf.nn.log_softmax(logits))
        candidates = tf.where(is_banned, _NEVER, totals[..., None] + gains)
        totals, chosen = tf.math.top_k(tf.reshape(candidates, [B, K * V]), K)
        # A row that asked for fewer beams than its batch mates has no use of the rest.
        totals = tf.where(beams < size[:, None], totals, _NEVER)
        parents, token = chosen // V, tf.where(totals > _NEVER, chosen % V, BOUNDARY)
        ids = tf.concat([tf.gather(ids, parents, batch_dims=1), token[..., None]], axis=2)
        rows = tf.reshape(parents + K * tf.range(B)[:, None], [-1])
        states = tf.nest.map_structure(lambda state: tf.gather(state, rows), states)
        return ids, totals, token == BOUNDARY, states

    first = (
        tf.fill([B, K, 1], BOUNDARY),
        tf.where(beams == 0, tf.zeros([B, K]), _NEVER),
        tf.zeros([B, K], tf.bool),
        model.first_states(B * K),
    )
    ids, totals, _, _ = tf.while_loop(
        lambda _, __, has_ended, ___: ~tf.reduce_all(has_ended),
        advance,
        first,
        (tf.TensorShape([None] * 3), *tf.nest.map_structure(lambda x: x.shape, first[1:])),
    )
    lengths = 1 + tf.reduce_sum(tf.cast(ids != BOUNDARY, tf.float32), axis=2)
    ranks = tf.where(totals > _NEVER, totals / lengths ** penalty[:, None], _NEVER)
    best = tf.argmax(ranks, axis=1)
    return tf.gather(ids, best, batch_dims=1), tf.gather(totals, best, batch_dims=1)
