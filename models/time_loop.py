"""Runs a cell's step over time, with a backward pass that is fast on a CPU.

- The inputs of all steps are projected in one product before the loop.
- The loop covers only the steps at which some row is unmasked.
- The forward loop stores each step's states and matrix products. The backward loop replays the
  step on them under autodiff, so a cell writes no gradient and no product is computed twice.
- Each matrix's gradient is one large product after the loop, not a small one at every step.
- Training runs in two lanes, compiled by XLA. Inference is not, as stock TF Serving refuses XLA.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from recurra.models.cell import Matmul, Tensor, Weights
from recurra.models.lanes import in_lanes

Step = Callable[[Tensor, Sequence[Tensor], Weights, Matmul], tuple[Tensor, list[Tensor]]]


class Operands(NamedTuple):
    """Everything that a run of the loop is differentiated by."""

    x: Tensor  # [B, T, D]
    states: list[Tensor]
    W: Tensor
    b: Tensor
    weights: Weights


class Trace(NamedTuple):
    """What the forward loop leaves for the backward one, with time first."""

    x: Tensor
    xW: Tensor
    states: list[Tensor]  # Before each step.
    products: list[Tensor]  # One for each call of `matmul` in a step.


class TimeLoop:
    """Maps x [B, T, D] to outputs [B, T, H] and final states.

    Where the mask [B, T] is false, the states pass through unchanged and the output is zero.
    """

    def __init__(self, step: Step) -> None:
        self._step = step
        options = {"jit_compile": True, "autograph": False, "reduce_retracing": True}
        self._compiled_forward = tf.function(self._forward, **options)
        self._compiled_backward = tf.function(self._backward, **options)

    def __call__(
        self, operands: Operands, mask: Tensor | None, training: bool
    ) -> tuple[Tensor, list[Tensor]]:
        operands = tf.nest.map_structure(tf.convert_to_tensor, operands)
        if not training:
            outputs, states, _ = self._forward(operands, mask, keep_trace=False)
            return outputs, states

        def run_lane(_: int, rows: Any) -> list[Tensor]:
            x, states, mask = rows
            return self._differentiable(operands._replace(x=x, states=states), mask)

        lanes = in_lanes(run_lane, (operands.x, operands.states, mask))
        outputs, *states = (tf.concat(shares, axis=0) for shares in zip(*lanes, strict=True))
        return outputs, states

    def _differentiable(self, operands: Operands, mask: Tensor | None) -> list[Tensor]:
        @tf.custom_gradient
        def run(*tensors: Tensor) -> tuple[list[Tensor], Callable[..., list[Tensor]]]:
            # Stopped, or an eager tape would try to differentiate the compiled loop itself.
            given = tf.nest.pack_sequence_as(operands, list(map(tf.stop_gradient, tensors)))
            outputs, states, trace = self._compiled_forward(given, mask, keep_trace=True)

            def gradient(*d_results: Tensor) -> list[Tensor]:
                d_outputs, *d_states = map(tf.convert_to_tensor, d_results)
                return tf.nest.flatten(
                    self._compiled_backward(given, mask, trace, d_outputs, d_states)
                )

            return [outputs, *states], gradient

        return run(*tf.nest.flatten(operands))

    def _masked_step(
        self,
        xW: Tensor,
        states: list[Tensor],
        keep: Tensor | None,
        weights: Weights,
        matmul: Matmul,
    ) -> tuple[Tensor, list[Tensor]]:
        output, next_states = self._step(xW, states, weights, matmul)
        return _where(keep, output), [
            _where(keep, new, old) for new, old in zip(next_states, states, strict=True)
        ]

    def _forward(
        self, operands: Operands, mask: Tensor | None, keep_trace: bool
    ) -> tuple[Tensor, list[Tensor], Trace | None]:
        x, states, W, b, weights = operands
        # Zeroed, because NaN in the padding would reach the gradients even through a mask.
        x = _swap_batch_and_time(_where(mask, x))
        xW = _per_step(_rows(x) @ _widen(W) + _widen(b), x)
        wide = tf.nest.map_structure(_widen, weights)

        def advance(states: list[Tensor], keep: Tensor | None, xW_t: Tensor) -> tuple[Any, Any]:
            products = []

            def matmul(a: Tensor, weight: Tensor) -> Tensor:
                products.append(_narrow(a @ wide[_name_of(weight, weights)], weight))
                return products[-1]

            output, next_states = self._masked_step(_narrow(xW_t, W), states, keep, weights, matmul)
            return next_states, (output, (states, products) if keep_trace else ())

        states, (outputs, stored) = _scan(advance, states, xW, mask)
        return _swap_batch_and_time(outputs), states, Trace(x, xW, *stored) if keep_trace else None

    def _backward(
        self,
        operands: Operands,
        mask: Tensor | None,
        trace: Trace,
        d_outputs: Tensor,
        d_states: list[Tensor],
    ) -> Operands:
        W, weights = operands.W, operands.weights
        transposed = {name: tf.transpose(_widen(weight)) for name, weight in weights.items()}
        multiplied: list[str] = []  # The weight in each product of a step.

        def retreat(carry: Any, keep: Tensor | None, at_step: Any) -> tuple[Any, Any]:
            d_states, d_weights = carry
            xW, states, products, d_output = at_step
            xW = _narrow(xW, W)
            factors: list[Tensor] = []
            multiplied.clear()
            widen = _once_for_each_tensor(_widen)

            def matmul(a: Tensor, weight: Tensor) -> Tensor:
                name, product = _name_of(weight, weights), products[len(factors)]
                factors.append(a)
                multiplied.append(name)
                return _recall(a, product, lambda d_product: widen(d_product) @ transposed[name])

            sources = (xW, states, products, weights)
            with tf.GradientTape() as tape:
                tape.watch(sources)
                results = self._masked_step(xW, states, keep, weights, matmul)
            d_xW, d_states, d_products, d_step = tape.gradient(
                results, sources, (d_output, d_states)
            )
            d_weights = {
                name: total if d_step[name] is None else total + d_step[name]
                for name, total in d_weights.items()
            }
            return (d_states, d_weights), (widen(d_xW), factors, list(map(widen, d_products)))

        (d_states, d_weights), (d_xW, factors, d_products) = _scan(
            retreat,
            (d_states, tf.nest.map_structure(tf.zeros_like, weights)),
            (trace.xW, trace.states, trace.products, _swap_batch_and_time(d_outputs)),
            mask,
            backwards=True,
        )
        for name, factor, d_product in zip(multiplied, factors, d_products, strict=True):
            d_weights[name] += _matrix_gradient(factor, d_product, weights[name])
        d_x = _per_step(tf.matmul(_rows(d_xW), _widen(W), transpose_b=True), trace.x)
        # b's gradient is a product too: XLA is slow at sums over rows, and at one row of ones.
        ones = tf.ones([*tf.unstack(tf.shape(trace.x)[:2]), 2], d_xW.dtype)
        return Operands(
            x=_swap_batch_and_time(d_x),
            states=d_states,
            W=_matrix_gradient(trace.x, d_xW, W),
            b=_matrix_gradient(ones, d_xW, W)[0],
            weights=d_weights,
        )


def _scan(
    body: Callable[[Any, Tensor | None, Any], tuple[Any, Any]],
    carry: Any,
    sequences: Any,
    mask: Tensor | None,
    backwards: bool = False,
) -> tuple[Any, Any]:
    """Folds `carry, emitted = body(carry, mask[:, t], sequences[t])` and stacks what is emitted."""
    length = tf.shape(tf.nest.flatten(sequences)[0])[0]
    first, last = (0, length - 1) if mask is None else _unmasked_span(mask)
    keeps = None if mask is None else tf.transpose(mask)
    origins: list[int] = []  # Where each emitted tensor first stands, among slices and emitted.

    def at(t: Tensor, carry: Any) -> tuple[Any, Any]:
        # gather, because XLA lowers `sequence[t]` to a padded copy of the whole sequence.
        slices = tf.nest.map_structure(lambda sequence: tf.gather(sequence, t), sequences)
        carry, emitted = body(carry, None if keeps is None else tf.gather(keeps, t), slices)
        identities = [id(tensor) for tensor in tf.nest.flatten((slices, emitted))]
        origins[:] = [identities.index(id(tensor)) for tensor in tf.nest.flatten(emitted)]
        return carry, emitted

    # Traced and never run, to learn what the body emits.
    probe = tf.function(lambda: at(first, carry), autograph=False).get_concrete_function()
    _, emitted = probe.structured_outputs
    stacks = [
        tf.TensorArray(tensor.dtype, length, element_shape=tensor.shape)
        for tensor in tf.nest.flatten(emitted)
    ]

    def iterate(t: Tensor, carry: Any, stacks: list[tf.TensorArray]) -> tuple[Any, ...]:
        next_carry, emitted = at(t, carry)
        next_carry = tf.nest.map_structure(_shaped_like, next_carry, carry)
        pairs = zip(stacks, tf.nest.flatten(emitted), strict=True)
        return t - 1 if backwards else t + 1, next_carry, [s.write(t, e) for s, e in pairs]

    _, carry, stacks = tf.while_loop(
        lambda t, *_: t >= first if backwards else t <= last,
        iterate,
        (tf.convert_to_tensor(last if backwards else first), carry, stacks),
        maximum_iterations=length,
    )
    # A repeated tensor's own stack goes unused, and so the compiler drops it.
    stacked = [*tf.nest.flatten(sequences), *(stack.stack() for stack in stacks)]
    return carry, tf.nest.pack_sequence_as(emitted, [stacked[origin] for origin in origins])


def _unmasked_span(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The first and last steps that any row uses. Never empty, so that outputs get their shape."""
    used, steps = tf.reduce_any(mask, axis=0), tf.range(tf.shape(mask)[1])
    last = tf.reduce_max(tf.where(used, steps, 0))
    return tf.reduce_min(tf.where(used, steps, last)), last


def _recall(a: Tensor, product: Tensor, gradient_of_a: Callable[[Tensor], Tensor]) -> Tensor:
    """Stands in for `a @ weight`, whose value is known already."""

    @tf.custom_gradient
    def recalled(a: Tensor, product: Tensor) -> tuple[Tensor, Callable[..., Any]]:
        return product, lambda d_product: (gradient_of_a(d_product), d_product)

    return recalled(a, product)


def _once_for_each_tensor(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """So that a gradient that two sources share stays one tensor, which is stored once."""
    by_reference = functools.cache(lambda reference: function(reference.deref()))
    return lambda tensor: by_reference(tensor.ref())


def _name_of(weight: Tensor, weights: Weights) -> str:
    for name, candidate in weights.items():
        if candidate is weight:
            return name
    raise ValueError("The second argument of a step's matmul must be one of its weights, whole.")


def _matrix_gradient(factors: Tensor, d_products: Tensor, weight: Tensor) -> Tensor:
    return _narrow(tf.matmul(_rows(factors), _rows(d_products), transpose_a=True), weight)


def _widen(weight: Tensor) -> Tensor:
    """Adds zero columns where rows would share cache sets, which halves a product's speed."""
    if weight.shape[-1] % 256:
        return weight
    return tf.pad(weight, [[0, 0]] * (weight.shape.rank - 1) + [[0, 16]])


def _narrow(tensor: Tensor, weight: Tensor) -> Tensor:
    """Drops the columns that `_widen` added to `weight`."""
    return tensor if tensor.shape[-1] == weight.shape[-1] else tensor[..., : weight.shape[-1]]


def _where(keep: Tensor | None, kept: Tensor, otherwise: Tensor | None = None) -> Tensor:
    if keep is None:
        return kept
    keep = keep[(..., *[None] * (kept.shape.rank - keep.shape.rank))]
    return tf.where(keep, kept, tf.zeros([], kept.dtype) if otherwise is None else otherwise)


def _shaped_like(tensor: Tensor, model: Tensor) -> Tensor:
    return tf.ensure_shape(tensor, model.shape)


def _swap_batch_and_time(sequences: Tensor) -> Tensor:
    return tf.transpose(sequences, [1, 0, 2])


def _rows(sequences: Tensor) -> Tensor:
    return tf.reshape(sequences, [-1, sequences.shape[-1]])


def _per_step(rows: Tensor, sequences: Tensor) -> Tensor:
    """Undoes `_rows(sequences)`, for rows of any width."""
    shape = tf.shape(sequences)
    return tf.reshape(rows, [shape[0], shape[1], rows.shape[-1]])
