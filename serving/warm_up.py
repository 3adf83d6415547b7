"""The requests that a version answers before it takes traffic, in TF Serving's file for them."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from recurra.errors import InputError
from recurra.serving import messages
from recurra.serving.media import blank_media
from recurra.serving.names import EXTRAS
from recurra.serving.servable import Servable
from recurra.serving.tensors import Arrays, Spec

_FILE = f"{EXTRAS}/tf_serving_warmup_requests"
_MAX_RECORDS = 1000


def blank(specs: Mapping[str, Spec]) -> Arrays:
    """The smallest inputs that fit. They hold nothing of anyone's data."""
    fillers = {"O": b"an example", "i": 1}
    return {
        name: np.full([size or 1 for size in shape], fillers.get(dtype.kind, 0), dtype)
        for name, (dtype, shape) in specs.items()
    } | blank_media(specs)


def write_warm_up(export: Path, feeds_by_signature: Mapping[str, Arrays]) -> None:
    (export / _FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(export / _FILE)) as file:
        for signature_name, feeds in feeds_by_signature.items():
            log = PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature_name
            for name, array in feeds.items():
                messages.fill(log.predict_log.request.inputs[name], array)
            file.write(log.SerializeToString())


def replay_warm_up(export: Path, servable: Servable) -> None:
    """Raises if the file is damaged or any of its requests fails."""
    if not (export / _FILE).exists():
        return
    records = tf.data.TFRecordDataset(str(export / _FILE)).as_numpy_iterator()
    for record in islice(records, _MAX_RECORDS):
        log = PredictionLog.FromString(record)
        kind = log.WhichOneof("log_type")
        if kind == "multi_inference_log":
            messages.infer_all(servable, log.multi_inference_log.request)
            continue
        if kind not in ("predict_log", "classify_log", "regress_log"):
            raise InputError(f"Unsupported log_type for warmup: {kind}")
        request = getattr(log, kind).request
        signature = servable.signature(messages.signature_name(request.model_spec))
        if kind == "predict_log":
            signature.run(messages.feeds_of(request, signature))
        else:
            infer = messages.classify if kind == "classify_log" else messages.regress
            infer(signature, request.input)
    if next(records, None) is not None:
        raise InputError(f"Number of warmup records exceeds the maximum ({_MAX_RECORDS}).")
