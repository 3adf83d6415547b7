"""Where training runs."""

from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from recurra.cores import usable_cores
from recurra.errors import InputError, RecurraError
from recurra.models.lanes import LANES
from recurra.pipeline.cluster import Cluster
from recurra.pipeline.training.team import Team

_REMEDIES = {
    "gpu": "Install NVIDIA's driver, and CUDA with `pip install '.[gpu]'` in Recurra's folder",
    "tpu": "Run the job on a TPU VM, with the libtpu and the TPU build of this TensorFlow version",
}
_PUBLIC_NAMES = {
    "_DefaultDistributionStrategy": "default",
    "CollectiveAllReduceStrategy": "MultiWorkerMirroredStrategy",
}


@dataclass(frozen=True)
class Devices:
    """By default, this machine's CPU."""

    kind: str = "cpu"
    strategy: tf.distribute.Strategy = field(default_factory=tf.distribute.get_strategy)
    team: Team = field(default_factory=Team)

    @property
    def summary(self) -> dict[str, Any]:
        strategy = type(self.strategy).__name__
        found = tf.config.get_visible_devices(self.kind.upper())
        details = map(tf.config.experimental.get_device_details, found)
        return {
            "kind": self.kind,
            "models": sorted({each["device_name"] for each in details if "device_name" in each}),
            "strategy": _PUBLIC_NAMES.get(strategy, strategy),
            "replicas": self.strategy.num_replicas_in_sync,
            "workers": self.team.size,
        }


def use_training_threads() -> None:
    """Gives each lane its share of the cores. It must come before TensorFlow's first op."""
    tf.config.threading.set_inter_op_parallelism_threads(LANES)
    tf.config.threading.set_intra_op_parallelism_threads(max(1, len(usable_cores()) // LANES))


def choose_devices(wanted: str, cluster: Cluster | None = None) -> Devices:
    """For `training.device`, before TensorFlow's first op. It waits for all of a cluster."""
    kind = _kind_for(wanted)
    shown = {"CPU", kind.upper()}
    found = tf.config.list_physical_devices()
    tf.config.set_visible_devices([each for each in found if each.device_type[:3] in shown])
    if cluster and kind == "tpu":
        raise InputError("TF_CONFIG joins CPUs or GPUs. Unset it to train on this machine's TPU.")
    if cluster:
        return Devices(kind, _joined(cluster, kind), Team(len(cluster.addresses), cluster.is_chief))
    if kind == "tpu":
        # Any other name is looked up in Google's cloud.
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver("local")
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return Devices(kind, tf.distribute.TPUStrategy(resolver))
    if len(replicas := tf.config.list_logical_devices(kind.upper())) > 1:
        return Devices(kind, tf.distribute.MirroredStrategy([each.name for each in replicas]))
    return Devices(kind)


def _joined(cluster: Cluster, kind: str) -> tf.distribute.Strategy:
    ways = tf.distribute.experimental.CommunicationImplementation
    options = tf.distribute.experimental.CommunicationOptions(
        implementation=ways.NCCL if kind == "gpu" else ways.AUTO
    )
    try:
        return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    except tf.errors.OpError as error:
        raise RecurraError(
            f"Cannot join the cluster as {cluster.address}: {error.message[:500]} Check that the "
            "port is free, and that every worker has just been started."
        ) from None


def _kind_for(wanted: str) -> str:
    """By what is in this machine, and never by the network."""
    kinds = [k for k in ("tpu", "gpu", "cpu") if tf.config.list_physical_devices(k.upper())]
    if wanted not in ("auto", *kinds):
        raise InputError(
            f"training.device is {wanted}, but TensorFlow {tf.__version__} finds none here. "
            f"{_REMEDIES[wanted]}, or set training.device: cpu."
        )
    return kinds[0] if wanted == "auto" else wanted
