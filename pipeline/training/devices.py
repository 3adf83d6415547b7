"""Where training runs."""

import tensorflow as tf

from recurra.cores import usable_cores
from recurra.errors import InputError
from recurra.models.lanes import LANES


def use_training_threads() -> None:
    """Gives each lane its share of the cores. It must come before TensorFlow's first op."""
    tf.config.threading.set_inter_op_parallelism_threads(LANES)
    tf.config.threading.set_intra_op_parallelism_threads(max(1, len(usable_cores()) // LANES))


def choose_strategy(device: str) -> tuple[tf.distribute.Strategy, str]:
    """The strategy for `training.device`, and the kind of device that it uses."""
    gpus = tf.config.list_physical_devices("GPU")
    if device == "gpu" and not gpus:
        raise InputError(
            "training.device is gpu, but TensorFlow sees none. Install tensorflow[and-cuda] and a "
            "driver, or set training.device: cpu."
        )
    if device != "cpu" and gpus:
        return tf.distribute.MirroredStrategy(), "gpu"
    tf.config.set_visible_devices([], "GPU")
    return tf.distribute.get_strategy(), "cpu"
