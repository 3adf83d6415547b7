"""Layers that prepare steps for a recurrent layer."""

from typing import Any

import keras
from keras import ops

from recurra.models.cell import Tensor


@keras.saving.register_keras_serializable(package="recurra")
class TokenDropout(keras.layers.Layer):
    """In training, swaps token ids for `unknown_id` at `rate`, so that it learns a meaning."""

    def __init__(self, rate: float, unknown_id: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.unknown_id = unknown_id
        self.seed_generator = keras.random.SeedGenerator()

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        if not training:
            return ids
        dropped = keras.random.uniform(ops.shape(ids), seed=self.seed_generator) < self.rate
        return ops.where(dropped, self.unknown_id, ids)

    def compute_output_spec(self, ids: Tensor, training: bool = False) -> Tensor:
        return keras.KerasTensor(ids.shape, ids.dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rate": self.rate, "unknown_id": self.unknown_id}
