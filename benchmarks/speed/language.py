"""Times a whole training step of `tag`, `generate` and `translate`, against their peers.

Each peer has the same architecture, with as many weights, and runs in the fastest of its modes.
"""

import argparse
import math
from contextlib import ExitStack

import timing
from language_cases import CASES
from timing import print_header, print_row

CONTENDERS = {
    "Job": ("language_in_recurra.in_a_job", True, True),
    "PyTorch": ("language_in_torch.pytorch", False, True),
    "Keras": ("language_in_keras.stock_keras", False, False),
    "Keras, job's threads": ("language_in_keras.stock_keras", True, True),
}
PEERS = ("PyTorch", "Keras")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    tasks = parser.parse_args().tasks
    sizes = "Rows, steps, words, outputs, embedding, units"
    print_header("Task", sizes, "Tokens a second", *(f"Against {peer}" for peer in PEERS))
    with ExitStack() as stack:
        processes = {n: stack.enter_context(timing.process(*c[1:])) for n, c in CONTENDERS.items()}
        for case in (case for case in CASES if case.task in tasks or not tasks):
            steps = timing.prepared(case, CONTENDERS, processes)
            assert len({size for size, _ in steps.values()}) == 1, f"Weights differ: {steps}"
            assert all(math.isfinite(loss) for _, loss in steps.values()), steps
            times = timing.best_times(processes)
            ours = times["Job"][0]
            print_row(
                case.task,
                ", ".join(map(str, list(vars(case).values())[1:])),
                f"{1000 * case.batch()['mask'].sum() / ours:,.0f}",
                *(f"{times[peer][0] / ours:.2f} ({times[peer][1]})" for peer in PEERS),
            )


if __name__ == "__main__":
    main()
