"""A cell's step, traced with its gradient in the form that the training loop needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from recurra.models.cell import Tensor, Weights, name_of
from recurra.models.loop.halves import Halves
from recurra.models.loop.products import product
from recurra.models.loop.steps import Step, masked


class Constants(NamedTuple):
    """What a step reads that stays the same through a tile."""

    b: Tensor
    # Repeated for each row. Their gradients then add up without a sum over rows, which is slow.
    vectors: Weights
    matrices: Weights
    laid_out: dict[str, tuple[Tensor, Tensor]]
    dropout: Weights  # For each matrix that has one, the mask [G, width] of its left factor.


class StepGradients(NamedTuple):
    states: list[Tensor]
    weights: Weights  # From every use of a weight but through `matmul`.
    kept: list[Tensor]  # For the tile's own products. The gradient of xW comes first.


class Product(NamedTuple):
    """A call of `matmul`, by where its left factor and its gradient stand in `kept`."""

    matrix: str
    factor: int
    gradient: int


class TracedStep(Halves):
    """Maps (xW, states, keep) to (output, states), and their gradients to `StepGradients`."""

    products: list[Product]

    def __init__(self, step: Step, varying: Any, constants: Constants) -> None:
        self._step = step
        super().__init__(self._differentiable, varying, constants)

    def _differentiable(self, varying: Any, constants: Constants) -> tuple[Any, Callable[..., Any]]:
        xW, states, keep = varying
        weights = constants.vectors | constants.matrices
        names, factors, products = [], [], []

        def matmul(a: Tensor, weight: Tensor) -> Tensor:
            name = name_of(weight, constants.matrices)
            names.append(name)
            factors.append(a * constants.dropout[name] if name in constants.dropout else a)
            products.append(product(factors[-1], *constants.laid_out[name]))
            return products[-1]

        results = masked(self._step, keep)(xW + constants.b, states, weights, matmul)

        def pull_back(d_results: Any) -> StepGradients:
            sources = (xW, states, weights, products)
            found = tf.gradients(*map(tf.nest.flatten, (results, sources, d_results)))
            d_xW, d_states, d_weights, d_products = tf.nest.pack_sequence_as(sources, found)
            d_xW, *d_products = map(_before_broadcast, [d_xW, *d_products])
            kept = {tensor.name: tensor for tensor in [d_xW, *factors, *d_products]}
            place = list(kept).index
            self.products = [
                Product(name, place(a.name), place(d.name))
                for name, a, d in zip(names, factors, d_products, strict=True)
            ]
            used = {name: d for name, d in d_weights.items() if d is not None}
            return StepGradients(d_states, used, list(kept.values()))

        return results, pull_back


def _before_broadcast(gradient: Tensor) -> Tensor:
    """The terms of a sum share one gradient, which is then kept once.

    With an unknown number of rows, TensorFlow gives each term a copy, summed over no axes.
    """
    while gradient.op.type == "Reshape":
        summed = gradient.op.inputs[0].op
        if summed.type != "Sum" or summed.inputs[0].shape != gradient.shape:
            break
        gradient = summed.inputs[0]
    return gradient
