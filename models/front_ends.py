"""Layers that prepare steps for a recurrent layer."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from recurra.models.cell import Tensor


@keras.saving.register_keras_serializable(package="recurra")
class TokenDropout(keras.layers.Layer):
    """In training, swaps each id for `unknown_id` at `rates[id]`, so that it learns a meaning."""

    def __init__(self, rates: Sequence[float], unknown_id: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rates = np.array(rates, "float32")
        self.unknown_id = unknown_id
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        if not training:
            return ids
        draws = keras.random.uniform(ops.shape(ids), seed=self.seed_generator)
        return ops.where(draws < ops.take(self.rates, ids), self.unknown_id, ids)

    def compute_output_spec(self, ids: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor(ids.shape, ids.dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rates": self.rates.tolist(), "unknown_id": self.unknown_id}
