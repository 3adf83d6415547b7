"""Simple forecasts from a window, which the network weighs and corrects.

Starting from these, it needs little data, and follows seasons and trends that it has never seen.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

# Of each earlier cycle's weight: about the latest reading, a recent mean, and the mean.
_DECAYS = np.array([1e-3, 0.6, 1.0])
_TINY = 1e-30
_RECENT = 1


class Anchors(NamedTuple):
    forecasts: tf.Tensor  # [B, H, A]. The first is the one to correct.
    errors: tf.Tensor  # [B, lags]: the usual change over one step, and over each season.
    filled: tf.Tensor  # [B, W]: the window, with the season's mean in its gaps.


def lags_of(seasons: Sequence[int], window: int) -> list[int]:
    return sorted({1, *(season for season in seasons if season < window)})


def anchor_count(lags: Sequence[int]) -> int:
    return 1 + len(lags) * (len(_DECAYS) + 1) + len(lags) - 1


def anchors_of(z: tf.Tensor, known: tf.Tensor, lags: Sequence[int], horizon: int) -> Anchors:
    """`z` [B, W] is standardised, and 0 where `known` is."""
    W, ahead = z.shape[1], np.arange(horizon)
    forecasts, errors, profiles = [], [], []
    for lag in lags:
        profiles.append(_by_phase(z, known, lag))
        forecasts.append(tf.gather(profiles[-1], ahead % lag, axis=1))
        both = known[:, lag:] * known[:, :-lag]
        changes = (z[:, lag:] - z[:, :-lag]) * both
        pairs = tf.reduce_sum(both, axis=1)
        # With no pair to go by, a window is taken to be as unsteady as noise.
        errors.append(
            tf.where(pairs > 0, tf.reduce_sum(tf.abs(changes), 1) / tf.maximum(pairs, 1), 1.0)
        )
        latest = forecasts[-1][..., :1]
        drift = tf.reduce_sum(changes, axis=1) / tf.maximum(pairs, 1)
        forecasts.append(latest + drift[:, None, None] * (ahead[:, None] // lag + 1))
        if lag > 1:  # The last cycle again, moved by what the latest steps differ from it.
            forecasts.append(latest + _by_phase(changes, both, 1)[:, :, _RECENT : _RECENT + 1])
    main = min(1, len(lags) - 1)
    seasonal = tf.gather(profiles[main][..., _RECENT], ahead % lags[main], axis=1)
    # The last reading's error grows as a random walk's does, and the season's does not.
    drifted = (errors[0][:, None] ** 2 * np.float32(ahead + 1)) ** 2
    trust = tf.math.divide_no_nan(drifted, drifted + errors[main][:, None] ** 4)
    base = trust * seasonal + (1 - trust) * forecasts[0][..., 0]
    usual = tf.gather(profiles[main][..., _RECENT], np.arange(-W, 0) % lags[main], axis=1)
    return Anchors(
        tf.concat([base[..., None], *forecasts], axis=2),
        tf.stack(errors, axis=1),
        z + (1 - known) * usual,
    )


def _by_phase(z: tf.Tensor, known: tf.Tensor, lag: int) -> tf.Tensor:
    """[B, lag, decays]: weighted means of the readings at each phase, from the next step's on."""
    cycles = -(-z.shape[1] // lag)
    ages = np.arange(cycles)[::-1, None]
    # The floor keeps an old reading in play where all later ones are blank.
    weights = np.maximum(_DECAYS**ages, _TINY * 0.99**ages).astype(np.float32)

    def total(values: tf.Tensor) -> tf.Tensor:
        whole = tf.pad(values, [[0, 0], [cycles * lag - z.shape[1], 0]])
        return tf.einsum("bcp,cd->bpd", tf.reshape(whole, [-1, cycles, lag]), weights)

    return tf.math.divide_no_nan(total(z), total(known))
