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
    weights: Weights
    laid_out: dict[str, tuple[Tensor, Tensor]]  # For each matrix among them.
    dropout: Weights  # For each matrix that has one, the mask [G, width] of its left factor.


class StepGradients(NamedTuple):
    states: list[Tensor]
    # From every use of a weight but through `matmul`. One that was added to or multiplied with
    # each row is left with a first axis of rows, as XLA is slow to sum over them.
    weights: Weights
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
        weights = constants.weights
        names, factors, products = [], [], []

        def matmul(a: Tensor, weight: Tensor) -> Tensor:
            name = name_of(weight, weights)
            names.append(name)
            factors.append(a * constants.dropout[name] if name in constants.dropout else a)
            products.append(product(factors[-1], *constants.laid_out[name]))
            return products[-1]

        results = masked(self._step, keep)(xW + constants.b, states, weights, matmul)

        def pull_back(d_results: Any) -> StepGradients:
            sources = (xW, states, weights, products)
            found = tf.gradients(*map(tf.nest.flatten, (results, sources, d_results)))
            d_xW, d_states, d_weights, d_products = tf.nest.pack_sequence_as(sources, found)
            places = {_unsummed(d_xW, xW.shape).ref(): 0}

            def place(tensor: Tensor) -> int:
                return places.setdefault(tensor.ref(), len(places))

            self.products = [
                Product(name, place(a), place(_unsummed(d, d.shape)))
                for name, a, d in zip(names, factors, d_products, strict=True)
                if d is not None
            ]
            used = {
                name: _unsummed(d, tf.TensorShape([None]).concatenate(d.shape))
                for name, d in d_weights.items()
                if d is not None
            }
            return StepGradients(d_states, used, [tensor.deref() for tensor in places])

        return results, pull_back


def _unsummed(gradient: Tensor, shape: tf.TensorShape) -> Tensor:
    """The gradient as it was before TensorFlow summed it to undo a broadcast, if it had `shape`.

    With an unknown number of rows, even terms of one shape each get such a sum, over no axes.
    Without it they share one gradient, which is kept once.
    """
    while gradient.op.type == "Reshape":
        summed = gradient.op.inputs[0].op
        if summed.type != "Sum" or summed.inputs[0].shape != shape:
            break
        gradient = summed.inputs[0]
    return gradient
