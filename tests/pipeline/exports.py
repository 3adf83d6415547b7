"""What a job on the topics has published."""

import tensorflow as tf


def weights_in(home):
    stored = tf.train.load_checkpoint(str(home / "models/topics/1/variables/variables"))
    kinds = stored.get_variable_to_dtype_map()
    weights = [stored.get_tensor(name) for name in kinds if kinds[name].is_floating]
    # Sorted, as an export lists its variables in no fixed order.
    return sorted(weights, key=lambda weight: (weight.shape, weight.sum()))
