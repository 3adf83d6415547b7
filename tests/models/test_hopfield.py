import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import assert_close, normal

from recurra.models import Hopfield, ModernHopfield

N = 100


def patterns(count):
    return np.sign(normal(count, N))


def flipped(rows, share):
    return np.where(np.random.default_rng(0).random(rows.shape) < share, -rows, rows)


def test_a_sweep_updates_one_unit_at_a_time_and_never_raises_the_energy():
    X, states = patterns(30), patterns(8)
    W = sum(np.outer(x, x) - np.eye(N) for x in X)
    layer = Hopfield.from_patterns(X, max_sweeps=1)
    expected = states.copy()
    for s in expected:
        for i in range(N):
            s[i] = np.sign(s @ W[i]) or s[i]

    np.testing.assert_array_equal(layer(states), expected)
    assert_close(layer.energy(states), np.array([-s @ W @ s / 2 for s in states]))
    assert np.all(layer.energy(expected) < layer.energy(states))


def test_hebbs_rule_restores_patterns_below_its_capacity_and_loses_them_above():
    few, many = patterns(6), patterns(40)
    half_unknown = few * (np.arange(N) % 2)
    damaged = np.vstack([flipped(few, 0.15), half_unknown])
    np.testing.assert_array_equal(Hopfield.from_patterns(few)(damaged), np.vstack([few, few]))
    assert np.mean(Hopfield.from_patterns(many)(many) != many) > 0.1


def test_the_projection_rule_holds_patterns_that_are_alike():
    alike = flipped(np.tile(patterns(1), (6, 1)), 0.15)
    assert np.any(Hopfield.from_patterns(alike)(alike) != alike)
    np.testing.assert_array_equal(Hopfield.from_patterns(alike, "projection")(alike), alike)


def test_the_projection_rule_holds_patterns_that_differ_in_one_unit():
    X = np.repeat(patterns(2), 4, axis=0)
    X[range(8), range(8)] *= np.tile([1, -1, -1, -1], 2)
    np.testing.assert_array_equal(Hopfield.from_patterns(X, "projection")(X), X)


def test_the_modern_update_follows_its_equation_and_lowers_the_energy():
    X, states = normal(7, 5), normal(2, 3, 5)
    layer, expected = ModernHopfield.from_patterns(X, beta=0.6, updates=2), states
    for _ in range(2):
        weights = np.exp(0.6 * expected @ X.T)
        expected = weights / weights.sum(-1, keepdims=True) @ X
    assert_close(layer(states), expected)
    assert np.all(layer.energy(expected) < layer.energy(states))


def test_the_modern_layer_holds_more_patterns_than_it_has_units():
    X = patterns(1000)
    assert_close(ModernHopfield.from_patterns(X)(flipped(X, 0.1)), X)


@pytest.mark.parametrize("kind", [Hopfield, ModernHopfield])
def test_a_memory_survives_saving_and_export(kind, tmp_path):
    X = patterns(5)
    model = keras.Sequential([keras.Input((N,)), kind.from_patterns(X)])
    assert_close(model.predict(flipped(X, 0.1), verbose=0), X)
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "export", verbose=False)
    assert_close(keras.saving.load_model(tmp_path / "model.keras")(flipped(X, 0.1)), X)
    served = tf.saved_model.load(str(tmp_path / "export"))
    assert_close(served.serve(flipped(X, 0.1)), X)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Hopfield.from_patterns([[0, 1]]), r"2 \* x - 1"),
        (lambda: Hopfield.from_patterns([1, -1]), "one to a row"),
        (lambda: ModernHopfield.from_patterns([[np.nan]]), "finite"),
        (lambda: ModernHopfield(3, beta=0), "above 0"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse()


def test_the_example_restores_digits(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "restore_digits.py"
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    wrong = dict(
        line.removesuffix("% of pixels wrong").split(": ") for line in done.stdout.splitlines()[:-1]
    )
    assert (
        float(wrong["Modern"]) < float(wrong["Projection rule"]) + 1 < float(wrong["Damaged"]) / 2
    )
    assert (tmp_path / "restored_digits.png").read_bytes().startswith(b"\x89PNG")
