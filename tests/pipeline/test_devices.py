"""The choice of a device, 16-bit training, and batches that are worked through in parts."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from language import planned

from recurra.data.batching import make_batches
from recurra.errors import InputError
from recurra.models import LSTMCell, Recurrent
from recurra.pipeline.job import TrainingOptions
from recurra.pipeline.processes import describe_failure
from recurra.pipeline.training.devices import Devices, choose_devices
from recurra.pipeline.training.steps import Steps

ROWS = [np.random.default_rng(n).normal(size=(2 + n % 6, 3)).astype("float32") for n in range(7)]
(BATCH,) = make_batches(ROWS, np.array([row.sum() for row in ROWS]), len(ROWS)).dataset


@pytest.mark.parametrize(("kind", "remedy"), [("gpu", r"\[gpu\]"), ("tpu", "libtpu")])
def test_an_absent_device_is_an_error(kind, remedy):
    if tf.config.list_physical_devices(kind.upper()):
        pytest.skip("This machine has one.")
    with pytest.raises(InputError, match=remedy):
        choose_devices(kind)


def test_a_device_that_runs_out_of_memory_gets_advice():
    with pytest.raises(tf.errors.OpError) as caught:
        tf.fill([2**24, 2**24], 1.0)
    assert "more training.micro_batches" in describe_failure(caught.value)


def steps_for(size=1.0, dtype=None, **options):
    keras.utils.set_random_seed(0)
    x, mask = keras.Input((None, 3), name="steps"), keras.Input((None,), dtype="bool", name="mask")
    state = Recurrent(LSTMCell(4), training_dtype=dtype)(x, mask=mask)
    model = keras.Model({"steps": x, "mask": mask}, keras.layers.Dense(1)(state))

    def scores(outputs, target):
        return {"loss": size * tf.square(outputs[:, 0] - target)}

    specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, BATCH)
    return Steps(model, scores, Devices(), specs, len(ROWS), TrainingOptions(**options))


def first_gradient(steps):
    """Of the recurrent layer's kernel, as the optimizer got it."""
    steps.train(BATCH, 0.0, [0, 0])
    return 10 * next(v.numpy() for v in steps.variables if "kernel_momentum" in v.name)


@pytest.fixture(scope="module")
def exact():
    return first_gradient(steps_for(clip_norm=0))


def test_micro_batches_add_up_to_the_batch(exact):
    steps = steps_for(clip_norm=0, micro_batches=3)
    np.testing.assert_allclose(first_gradient(steps), exact, atol=1e-6)
    assert float(steps.validate(BATCH)["weight"]) == len(ROWS)


def test_bfloat16_gives_nearly_the_same_gradient(exact):
    error = np.abs(first_gradient(steps_for(dtype="bfloat16", clip_norm=0)) - exact).max()
    assert 1e-4 < error / np.abs(exact).max() < 0.03


def test_the_loss_scale_keeps_small_gradients_and_backs_off_from_overflow(exact):
    steps = steps_for(1e-9, "float16", clip_norm=0, precision="mixed_float16")
    steps.loss_scale.assign(1)
    assert not first_gradient(steps).any()
    assert steps.loss_scale > 1
    steps.loss_scale.assign(2**24)
    np.testing.assert_allclose(1e9 * first_gradient(steps), exact, atol=0.01 * np.abs(exact).max())

    huge = BATCH | {"target": 1e10 * BATCH["target"]}
    before = [weight.numpy() for weight in steps.variables if "velocity" in weight.name]
    steps.train(huge, 0.0, [0, 0])
    after = [weight.numpy() for weight in steps.variables if "velocity" in weight.name]
    assert steps.loss_scale == 2**23
    assert all((new <= old).all() for new, old in zip(after, before, strict=True))


def test_a_job_sets_the_precision_of_its_recurrent_layers():
    data, half = {"synthetic": "copy"}, {"precision": "mixed_float16"}
    *_, task = planned("transduce", data, training=half)
    layers = task.build_model()._flatten_layers()
    assert [each.training_dtype for each in layers if isinstance(each, Recurrent)] == ["float16"]
    with pytest.raises(InputError, match="Use mixed_bfloat16"):
        planned("transduce", data, model={"cell": "ntm"}, training=half)


def test_on_a_gpu_a_step_holds_cudnn_outside_xla(monkeypatch):
    gpu = tf.config.LogicalDevice("/device:GPU:0", "GPU")
    for listing in ("get_visible_devices", "list_logical_devices"):
        monkeypatch.setattr(tf.config, listing, lambda kind=None: [gpu])
    functions = steps_for().train.get_concrete_function().graph.as_graph_def().library.function
    holders = [f for f in functions if any(n.op == "CudnnRNNBackpropV3" for n in f.node_def)]
    assert holders
    assert not any(function.attr["_XlaMustCompile"].b for function in holders)
