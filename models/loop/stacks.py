"""Nests of arrays that a compiled loop fills in place."""

from typing import Any

import tensorflow as tf

from recurra.models.cell import Tensor


def of(tensors: Any) -> Any:
    """Each tensor as an array along its first axis."""

    def array(tensor: Tensor) -> tf.TensorArray:
        empty = tf.TensorArray(tensor.dtype, tf.shape(tensor)[0], element_shape=tensor.shape[1:])
        return empty.unstack(tensor)

    return tf.nest.map_structure(array, tensors)


def zeros(length: Tensor, samples: Any) -> Any:
    def blank(sample: Tensor) -> Tensor:
        tensor = tf.zeros(tf.concat([[length], tf.shape(sample)], 0), sample.dtype)
        return tf.ensure_shape(tensor, [None, *sample.shape])

    return of(tf.nest.map_structure(blank, samples))


def read(arrays: Any, index: Tensor) -> Any:
    return tf.nest.map_structure(lambda array: array.read(index), arrays)


def write(arrays: Any, index: Tensor, values: Any) -> Any:
    return tf.nest.map_structure(lambda array, value: array.write(index, value), arrays, values)


def tensors(arrays: Any) -> Any:
    return tf.nest.map_structure(lambda array: array.stack(), arrays)
