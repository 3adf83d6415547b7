"""From a text's tags to its labelled spans, inside the export."""

from collections.abc import Sequence

import tensorflow as tf

from recurra.data.features.tokenising import dense
from recurra.pipeline.tasks.tag.scheme import OUTSIDE, parts, starts_span
from recurra.serving.export import Named


def spans(tags: Sequence[str], tagged: Named) -> Named:
    """`tagged` has the `text`, and each token's `mask`, `tags`, `confidences`, `starts` and `ends`.

    A span's confidence is that of its least sure token.
    """
    ids, mask = tagged["tags"], tagged["mask"]
    begins = [[starts_span(before, tag) for tag in tags] for before in [OUTSIDE, *tags]]
    before = tf.pad(ids[:, :-1] + 1, [[0, 0], [1, 0]])
    is_first = mask & tf.gather_nd(begins, tf.stack([before, ids], axis=2))
    is_inside = mask & tf.gather([parts(tag)[0] != OUTSIDE for tag in tags], ids)
    is_last = is_inside & ~tf.pad((is_inside & ~is_first)[:, 1:], [[0, 0], [0, 1]])

    firsts = tf.ragged.boolean_mask(ids, is_first)
    starts, ends = tagged["starts"][is_first], tagged["ends"][is_last]
    numbers = tf.cumsum(tf.cast(is_first[is_inside], tf.int32)) - 1
    texts = tf.gather(tagged["text"], firsts.value_rowids())
    found = {
        "labels": tf.gather([parts(tag)[1] for tag in tags], firsts.flat_values),
        "texts": tf.strings.substr(texts, starts, ends - starts, unit="UTF8_CHAR"),
        "starts": starts,
        "ends": ends,
        "confidences": tf.math.segment_min(tagged["confidences"][is_inside], numbers),
    }
    count = tf.cast(firsts.row_lengths(), tf.int32)
    return {f"span_{k}": dense(firsts, values) for k, values in found.items()} | {
        "span_count": count
    }
