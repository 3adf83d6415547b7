"""Class weights and calibration."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, softmax

from recurra.data.examples import Example
from recurra.errors import InputError
from recurra.pipeline.tasks.classify.outputs import OneLabel, SeveralLabels
from recurra.pipeline.tasks.classify.results import score
from recurra.pipeline.training.class_weights import class_weights

COUNTS = {"a": 90, "b": 10}


def test_balanced_classes_count_alike_in_the_loss():
    weights = class_weights("balanced", ["a", "b"], COUNTS)
    target = tf.constant([0] * 90 + [1] * 10 + [-1])
    loss = OneLabel(["a", "b"], weights).scores(tf.zeros([101, 2]), target, 0.1)["loss"].numpy()
    np.testing.assert_allclose([loss[:90].sum(), loss[90:].sum()], 50 * np.log(2), rtol=1e-5)


def test_named_weights_keep_their_ratio_and_a_wrong_name_is_refused():
    np.testing.assert_allclose(class_weights({"b": 11}, ["a", "b"], COUNTS), [0.5, 5.5])
    with pytest.raises(InputError, match="training has no class 'c'"):
        class_weights({"c": 2}, ["a", "b"], COUNTS)


@pytest.mark.parametrize("outputs", [OneLabel, SeveralLabels])
def test_calibration_undoes_overconfidence(outputs):
    rng = np.random.default_rng(0)
    true_logits = rng.normal(0, 1.5, (5000, 3))
    target = rng.random((5000, 3)) < expit(true_logits)
    if outputs is OneLabel:
        target = rng.multinomial(1, softmax(true_logits, 1)).argmax(1).astype("int32")
    head = outputs(["a", "b", "c"], np.ones(3, "float32"))
    assert head.temperature((2.5 * true_logits).astype("float32"), target) == pytest.approx(
        2.5, 0.06
    )


def test_the_calibration_error_is_the_gap_between_confidence_and_accuracy():
    answers = [{"label": "a", "probabilities": [p, 1 - p]} for p in (0.95, 0.95, 0.55, 0.55)]
    scores = score([Example(None, None, label) for label in "abaa"], answers)
    assert scores["calibration_error"] == pytest.approx(0.45)
