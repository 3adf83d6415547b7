"""The part of a model that every task shares: a front end and a stack of recurrent layers."""

import keras
import numpy as np

from recurra.data.features import Feature
from recurra.data.features.static import without_static
from recurra.data.features.text import SPELT_CHARACTERS, TextFeature
from recurra.data.features.vocabulary import UNKNOWN
from recurra.models import Bidirectional, Recurrent, Spelling, Stack
from recurra.models.cell import Tensor
from recurra.models.front_ends import TokenDropout
from recurra.pipeline.job import EmbeddingOptions, EncoderOptions, Job
from recurra.pipeline.training.cells import make_cell
from recurra.pipeline.training.media_front_end import media_front_end, seen_in
from recurra.pipeline.training.network import Network

_LEAST_TOKEN_DROPOUT = 0.03
_COUNT_DROPPED_HALF_THE_TIME = 2
# With Keras's far smaller default, a few updates rewrite a vector, and rare words are memorised.
_EMBEDDING_DEVIATION = 0.3


def encoder(
    feature: Feature, job: Job, return_sequences: bool
) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """The model's inputs, the top layer's output, and the mask of its steps."""
    options = job.model
    assert isinstance(options, EmbeddingOptions)
    inputs = model_inputs(feature)
    x = steps = inputs["steps"]
    mask = inputs["mask"]
    if text := text_of(feature):
        x = _embedded(steps, text, options)
    elif isinstance(options, EncoderOptions) and (seen := seen_in(feature)):
        x, mask = media_front_end(steps, mask, seen, options)
    elif isinstance(options, EncoderOptions) and options.filters:
        x, mask = _windows(steps, mask, options)
    if x is not steps:  # A dropped reading would pass for an average one.
        x = keras.layers.Dropout(options.dropout)(x)
    return inputs, recurrent_stack(job, return_sequences)(x, mask=mask), mask


def text_of(feature: Feature) -> TextFeature | None:
    sequence = without_static(feature)
    return sequence if isinstance(sequence, TextFeature) else None


def model_inputs(feature: Feature) -> dict[str, Tensor]:
    steps = keras.Input((None, *feature.step.shape), dtype=feature.step.dtype.name, name="steps")
    return {"steps": steps, "mask": keras.Input((None,), dtype="bool", name="mask")}


def recurrent_stack(job: Job, return_sequences: bool) -> Stack:
    options = job.model
    lower = [_layer(job, True) for _ in range(options.layers - 1)]
    return Stack([*lower, _layer(job, return_sequences)], options.residual, options.dropout or 0)


def stack_of(model: keras.Model) -> Stack:
    (stack,) = (layer for layer in _encoder_of(model).layers if isinstance(layer, Stack))
    return stack


def front_end_of(model: keras.Model) -> keras.Model:
    """From the model's inputs to the steps and the mask that its recurrent layers read."""
    return keras.Model(_encoder_of(model).input, stack_of(model).input)


def _encoder_of(model: keras.Model) -> keras.Model:
    return model.encoder if isinstance(model, Network) else model


def window_size(feature: Feature, options: EncoderOptions) -> int | None:
    """How many steps the convolutional front end makes into one, if the model has it.

    A window also reads the end of the one before it, and the first step of the next.
    """
    if text_of(feature) or not options.filters:
        return None
    hop, pool = _hop_and_pool(options)
    return hop * pool


def stride_of(feature: Feature, options: EncoderOptions) -> int:
    """Exactly how many steps the front end makes into one."""
    return options.stride or 1 if seen_in(feature) else window_size(feature, options) or 1


def first_forward_layer(model: keras.Model) -> Recurrent:
    first = stack_of(model).layers[0]
    layer = first.forward_layer if isinstance(first, Bidirectional) else first
    assert isinstance(layer, Recurrent)
    return layer


def recurrent_layer(job: Job, return_sequences: bool) -> Recurrent:
    precision = job.training.precision
    return Recurrent(
        make_cell(job.model),
        return_sequences,
        truncate_every=job.training.truncate_every,
        pascanu_penalty=job.training.pascanu_penalty,
        weight_dropout=job.model.weight_dropout,
        training_dtype=None if precision == "float32" else precision.removeprefix("mixed_"),
    )


def _layer(job: Job, return_sequences: bool) -> Recurrent | Bidirectional:
    layer = recurrent_layer(job, return_sequences)
    return Bidirectional(layer, job.model.merge) if job.model.bidirectional else layer


def _embedded(steps: Tensor, text: TextFeature, options: EmbeddingOptions) -> Tensor:
    """Each token's vectors side by side, and after them any static values."""
    if len(steps.shape) == 2:
        return _of_words(steps, text, options)
    ids = keras.ops.cast(steps[:, :, : text.width], "int32")
    parts = [_of_words(ids[:, :, 0], text, options)]
    if text.vectors:
        given = keras.layers.Embedding(*text.vectors.matrix.shape, "zeros", trainable=False)
        parts.append(given(ids[:, :, 1]))
        given.set_weights([text.vectors.matrix])
    if text.characters:
        spelling = Spelling(text.characters.size, options.spelling_units)
        parts.append(spelling(ids[:, :, -SPELT_CHARACTERS:]))
    if steps.shape[2] > text.width:
        parts.append(steps[:, :, text.width :])
    return keras.ops.concatenate(parts, axis=2)


def _of_words(ids: Tensor, text: TextFeature, options: EmbeddingOptions) -> Tensor:
    """Rare tokens are dropped most, as they are the best stand-ins for unseen ones."""
    counts = np.array(text.vocabulary.counts)
    kept = (1 - _LEAST_TOKEN_DROPOUT) * counts / (counts + _COUNT_DROPPED_HALF_THE_TIME)
    initializer = keras.initializers.RandomNormal(stddev=_EMBEDDING_DEVIATION)
    embed = keras.layers.Embedding(text.size, options.embedding, initializer)
    return embed(TokenDropout(1 - kept, UNKNOWN)(ids))


def _hop_and_pool(options: EncoderOptions) -> tuple[int, int]:
    stride = options.stride or 1
    hop = round(stride**0.5)
    return hop, round(stride / hop)


def _windows(steps: Tensor, mask: Tensor, options: EncoderOptions) -> tuple[Tensor, Tensor]:
    """The strongest local shapes in about every `stride` steps, so a long signal becomes short.

    The convolution and the pooling share the stride: a filter as wide as all of it would have to
    learn a brief event anew at each place in its window.
    """
    hop, pool = _hop_and_pool(options)
    # Not "same" padding, which would shift the windows with the longest row of the batch.
    padded = keras.layers.ZeroPadding1D(hop)(steps)
    shapes = keras.layers.Conv1D(options.filters, 2 * hop + 1, hop, activation="relu")(padded)
    mask = mask[:, ::hop]
    if pool == 1:
        return shapes, mask
    inside = keras.layers.ZeroPadding1D((0, pool - 1))(keras.ops.where(mask[..., None], shapes, 0))
    return keras.layers.MaxPooling1D(pool)(inside), mask[:, ::pool]
