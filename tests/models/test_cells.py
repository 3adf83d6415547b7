"""The cells' options."""

import subprocess
import sys

import numpy as np
import pytest
from support import B, D

from recurra.models import CELLS, ElmanCell, GRUCell, LSTMCell, MinGRUCell, SLSTMCell


def bias_of(cell):
    cell.build((B, D))
    return cell.bias.numpy().reshape(-1, cell.units)


@pytest.mark.parametrize(
    ("cell", "options", "blocks"),
    [
        (LSTMCell, {}, [0, 1, 0, 0]),
        (LSTMCell, {"unit_forget_bias": False}, [0, 0, 0, 0]),
        (LSTMCell, {"forget_bias": 3}, [0, 3, 0, 0]),
        (LSTMCell, {"input_gate": False}, [1, 0, 0]),
        (LSTMCell, {"forget_gate": False}, [0, 0, 0]),
        (LSTMCell, {"coupled_gates": True}, [-1, 0, 0]),
        (SLSTMCell, {}, [0, 1, 0, 0]),
        (GRUCell, {}, [0] * 6),
        (GRUCell, {"forget_bias": 2}, [2, 0, 0, 0, 0, 0]),
        (MinGRUCell, {"forget_bias": 2}, [-2, 0]),
    ],
)
def test_the_forget_bias_opens_whichever_gate_keeps_the_state(cell, options, blocks):
    assert bias_of(cell(2, **options)).tolist() == [[block] * 2 for block in blocks]


def test_chrono_spreads_the_delays_evenly_and_closes_the_input_gate():
    i, f, g, o = bias_of(LSTMCell(500, chrono=101, seed=0, recurrent_initializer="zeros"))
    assert np.quantile(np.exp(f), [0, 0.25, 0.5, 1]) == pytest.approx([1, 25.75, 50.5, 100], abs=5)
    assert 1 <= np.exp(f).min() < np.exp(f).max() <= 100
    np.testing.assert_array_equal([i, g, o], [-f, 0 * f, 0 * f])


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (LSTMCell, {"units": 0}, "units must be a whole number of at least 1"),
        (LSTMCell, {"units": 2.5}, "whole number"),
        (LSTMCell, {"dropout": 1}, "under 1"),
        (LSTMCell, {"coupled_gates": True, "forget_gate": False}, "needs both"),
        (LSTMCell, {"chrono": 50, "forget_gate": False}, "forget_gate is off"),
        (LSTMCell, {"projection": 5}, "at most 4"),
        (LSTMCell, {"units": 1, "layer_norm": True}, "at least 2 units"),
        (LSTMCell, {"output_activation": "tan"}, "one of tanh"),
        (CELLS["lstm_nog"], {"input_gate": False, "forget_gate": False}, "every gate is off"),
        (GRUCell, {"chrono": 50, "forget_bias": 1}, "only one"),
        (GRUCell, {"chrono": 1}, "at least 2"),
        (MinGRUCell, {"recurrent_dropout": 0.1}, "no recurrent matrix"),
        (ElmanCell, {"activation": "gelu"}, "tanh, sigmoid, relu"),
    ],
)
def test_contradictions_are_explained(cell, options, message):
    with pytest.raises(ValueError, match=message):
        cell(**{"units": 4} | options)


def test_the_layers_load_neither_mlflow_nor_tfdv():
    code = "import sys, recurra.models; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "keras" in loaded.split()
    assert not {"mlflow", "tensorflow_data_validation"} & set(loaded.split())
