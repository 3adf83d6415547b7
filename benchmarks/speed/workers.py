"""Times the share of a step that two workers, with a core each, spend on exchanging gradients."""

import json
import os
import subprocess
import sys

from timing import print_header, print_row

from recurra.cores import usable_cores
from recurra.pipeline.cluster import Cluster
from recurra.pipeline.launch import TRAINING_ENVIRONMENT

MEMBERS = {"worker": ["127.0.0.1:2222", "127.0.0.1:2223"]}


def start_both() -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    workers = []
    for index, core in enumerate(usable_cores()[:2]):
        config = json.dumps({"cluster": MEMBERS, "task": {"type": "worker", "index": index}})
        command = ["taskset", "--cpu-list", str(core), sys.executable, __file__]
        own = TRAINING_ENVIRONMENT | {"TF_CONFIG": config}
        workers.append(subprocess.Popen(command, env=os.environ | own))
    sys.exit(max(abs(worker.wait()) for worker in workers))


def work(cluster: Cluster) -> None:
    import tensorflow as tf
    from device_cases import CASES, milliseconds, training_step

    from recurra.pipeline.training.devices import Devices, choose_devices, use_training_threads

    use_training_threads()
    joined, rows = choose_devices("cpu", cluster), []
    team, strategy = joined.team, joined.strategy
    for case in CASES:
        (alone, _), (step, weights) = training_step(case, Devices()), training_step(case, joined)
        gradients = [tf.ones(weight.shape) for weight in weights]

        def total(gradients: list[tf.Tensor]) -> list[tf.Tensor]:
            own = list(map(tf.identity, gradients))  # On the replica's device.
            return tf.distribute.get_replica_context().all_reduce("SUM", own)

        summed = tf.function(lambda gradients: strategy.run(total, (gradients,)))
        times = milliseconds(
            alone,
            lambda step=step: (step(), team.from_chief([0, 0])),
            lambda summed=summed, given=gradients: (summed(given), team.from_chief([0, 0])),
            between=lambda: team.from_chief([0]),
        )
        megabytes = sum(4 * gradient.shape.num_elements() for gradient in gradients) / 1e6
        figures = (f"{each:.1f}" for each in (megabytes, *times))
        rows.append(
            [str(case), *figures, f"{times[2] / times[1]:.0%}", f"{2 * times[0] / times[1]:.2f}"]
        )
    team.part()
    if team.is_chief:
        times_of = ("One worker's step, ms", "Two workers' step, ms", "Exchange alone, ms")
        print_header("Model", "Gradients, MB", *times_of, "Its share", "Rows a second, 2 ÷ 1")
        for row in rows:
            print_row(*row)
    sys.stdout.flush()
    os._exit(0)  # TensorFlow would wait for the other worker's goodbye.


if __name__ == "__main__":
    if cluster := Cluster.current():
        work(cluster)
    elif "--inside" in sys.argv:
        start_both()
    else:  # In a network of their own, since a worker's port is open to all.
        isolated = ["unshare", "--net", "--map-root-user", sys.executable, __file__, "--inside"]
        sys.exit(subprocess.run(isolated).returncode)
