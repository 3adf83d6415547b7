"""A model that pools its steps into one answer for the whole sequence, and its signatures."""

from collections.abc import Callable

import keras
import tensorflow as tf

from recurra.data.features import Feature
from recurra.models import Pooling
from recurra.pipeline.job import Job, PoolingOptions
from recurra.pipeline.training.encoder import encoder, window_size
from recurra.pipeline.training.network import encoding_of
from recurra.pipeline.training.pooled_stream import Stream, why_no_step
from recurra.serving.export import Endpoint, Named, Stages
from recurra.serving.names import DEFAULT_SIGNATURE, STEP_SIGNATURE


def pooled_model(feature: Feature, job: Job, width: int) -> keras.Model:
    options = job.model
    assert isinstance(options, PoolingOptions)
    inputs, outputs, mask = encoder(feature, job, not options.reads_final_states)
    if not options.reads_final_states:
        outputs = Pooling(options.pooling)(outputs, mask=mask)
    outputs = keras.layers.Dropout(options.dropout)(outputs)
    return keras.Model(inputs, keras.layers.Dense(width)(outputs))


def pooled_endpoints(
    model: keras.Model, feature: Feature, job: Job, answer: Callable[[tf.Tensor], Named]
) -> dict[str, Endpoint]:
    """`answer` makes the model's outputs into what a client gets."""
    assert isinstance(job.model, PoolingOptions)

    whole = Stages(
        encoding_of(feature),
        lambda inputs: {"logits": model(inputs, training=False)},
        lambda scored: answer(scored["logits"]),
    )
    endpoints = {DEFAULT_SIGNATURE: Endpoint(feature.signature, whole)}
    if not why_no_step(feature, job.model):
        stream = Stream(model, feature, window_size(feature, job.model))

        def step(raw: Named) -> Named:
            outputs, state = stream.advance(raw)
            return answer(outputs) | {"state": state}

        endpoints[STEP_SIGNATURE] = Endpoint(stream.inputs, step)
    return endpoints
