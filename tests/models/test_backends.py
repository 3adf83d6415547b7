"""Without TensorFlow, the cells still run in `keras.layers.RNN`."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

CHECK = """
import sys
sys.modules["tensorflow"] = None  # Importing it now fails.

import keras, numpy as np
from references import REFERENCES, first_states, unroll
from recurra.models import CELLS

rng = np.random.default_rng(0)
x = rng.normal(size=(3, 4, 5)).astype("float32")
mask = np.array([[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 0]], bool)
for name, cell in CELLS.items():
    options = {"return_sequences": True, "return_state": True, "zero_output_for_mask": True}
    layer = keras.layers.RNN(cell(6), **options)
    layer.build(x.shape)
    layer.set_weights([rng.normal(scale=0.4, size=weight.shape) for weight in layer.weights])
    weights = {weight.name: weight.numpy() for weight in layer.weights}
    first = first_states(layer.state_size, weights, len(x))
    expected = unroll(REFERENCES[name], x, first, weights, mask)
    found = layer(x, mask=keras.ops.convert_to_tensor(mask))
    for one, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(keras.ops.convert_to_numpy(one), wanted, atol=1e-4, err_msg=name)
"""


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_every_cell_follows_its_equations_on_another_backend(backend):
    if not find_spec(backend):
        pytest.skip(f"{backend} is not installed.")
    environment = {"KERAS_BACKEND": backend, "JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", CHECK]
    subprocess.run(command, cwd=Path(__file__).parent, env=os.environ | environment, check=True)
