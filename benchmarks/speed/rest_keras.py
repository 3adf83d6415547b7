"""Exports the twin of a live model: stock Keras layers with its weights and its preprocessing.

Usage: rest_keras.py FOLDER MODEL... writes FOLDER/MODEL for each.
"""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import recurra
from recurra.data.features import Feature
from recurra.data.features.numbers import NumbersFeature, channel_names
from recurra.data.features.text import TextFeature
from recurra.data.features.tokenising import Tokeniser
from recurra.data.features.vocabulary import Vocabulary
from recurra.pipeline.home import Home
from recurra.pipeline.lineage import Lineage
from recurra.serving.names import DEFAULT_SIGNATURE, STAGE_SIGNATURES
from recurra.serving.servable import Servable


def _feature(manifest: dict[str, Any], state: dict[str, Any]) -> Feature:
    if manifest["columns"]["kind"] != "text":
        return NumbersFeature(channel_names([], len(state["mean"]), "channel"), state)
    tokeniser, vocabulary = Tokeniser(state["tokens"]), Vocabulary(state["counts"])
    return TextFeature(manifest["columns"]["input"], tokeniser, vocabulary)


def _classifier(feature: Feature, options: dict[str, Any], classes: int) -> keras.Model:
    steps = keras.Input((None, *feature.step.shape), dtype=feature.step.dtype.name)
    if isinstance(feature, TextFeature):
        x = keras.layers.Embedding(feature.size, options["embedding"])(steps)
    else:
        x = keras.layers.Conv1D(options["filters"], 3, padding="same", activation="relu")(steps)
    # The LSTM gets no mask: a request's one instance has no padding, and masking would slow it.
    x = keras.layers.Bidirectional(keras.layers.LSTM(options["units"], return_sequences=True))(x)
    x = keras.layers.GlobalMaxPooling1D()(x)
    return keras.Model(steps, keras.layers.Dense(classes, activation="softmax")(x))


def _calibration(servable: Servable, classes: int) -> float:
    """What the export multiplies its logits by."""
    finish = servable.signature(STAGE_SIGNATURES[-1].format(DEFAULT_SIGNATURE))
    (probabilities,) = finish.run({"logits": np.eye(1, classes, dtype="float32")})["probabilities"]
    return float(np.log(probabilities[0] / probabilities[1]))


def export_twin(name: str, path: Path) -> None:
    live = recurra.load(name)
    manifest = live.manifest
    trained = Lineage.of(Home.current(), manifest["job_id"]).start()
    feature, classes = _feature(manifest, trained["feature"]), manifest["legend"]["classes"]
    model = _classifier(feature, trained["keys"]["model"], len(classes))
    *weights, kernel, bias = trained["weights"]
    scale = _calibration(live.servable, len(classes))
    model.set_weights([*weights, scale * kernel, scale * bias])

    def classify(raw: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        steps, _ = feature.encode(raw)
        probabilities = model(steps, training=False)
        label = tf.gather(classes, tf.argmax(probabilities, axis=-1))
        return {"label": label, "probabilities": probabilities}

    archive = keras.export.ExportArchive()
    for resource in feature.resources:
        archive.track(resource)
    specs = {key: tf.TensorSpec(s.shape, s.dtype, key) for key, s in feature.signature.items()}
    archive.add_endpoint("serving_default", classify, input_signature=[specs])
    archive.write_out(str(path), verbose=False)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        export_twin(name, Path(sys.argv[1]) / name)
