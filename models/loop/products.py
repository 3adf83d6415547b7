"""A step's product of a few rows with a matrix, laid out once for all steps.

Rows whose width is a multiple of 256 share cache sets, which can halve the speed of such a product,
and slows a transpose more still.
"""

from collections.abc import Callable

import tensorflow as tf

from recurra.models.cell import Tensor

_CACHE_LINE = 16  # In float32 values.


def laid_out(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The matrix and its transpose, as `product` takes them."""
    return _widened(matrix), _widened(_transposed(matrix))


def product(a: Tensor, matrix: Tensor, transposed: Tensor) -> Tensor:
    """It has a gradient only by `a`. The matrix's is found in bulk."""

    @tf.custom_gradient
    def multiply(a: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        return _narrowed(a @ matrix, transposed), lambda d: _narrowed(d @ transposed, matrix)

    return multiply(a)


def _shares_cache_sets(matrix: Tensor) -> bool:
    return matrix.shape[1] % 256 == 0


def _widened(matrix: Tensor) -> Tensor:
    return tf.pad(matrix, [[0, 0], [0, _CACHE_LINE]]) if _shares_cache_sets(matrix) else matrix


def _narrowed(rows: Tensor, opposite: Tensor) -> Tensor:
    """Drops the columns that `_widened` added. The opposite matrix has a row for each real one."""
    return rows if rows.shape[1] == opposite.shape[0] else rows[:, : opposite.shape[0]]


def _transposed(matrix: Tensor) -> Tensor:
    height, width = matrix.shape
    if height % _CACHE_LINE or not _shares_cache_sets(matrix):
        return tf.transpose(matrix)
    # A product with the identity turns each band of rows without walking down whole columns.
    bands = tf.reshape(matrix, [-1, _CACHE_LINE, width])
    identity = tf.eye(_CACHE_LINE, batch_shape=bands.shape[:1], dtype=matrix.dtype)
    turned = tf.matmul(bands, identity, transpose_a=True)
    return tf.reshape(tf.transpose(turned, [1, 0, 2]), [width, height])
