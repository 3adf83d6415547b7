"""Times the forward and backward pass of a layer in Recurra, PyTorch and stock Keras.

All have the same weights and input, and their gradients must agree. Each peer runs in the fastest
of its modes for the case, and stock Keras also under the faster of two thread settings.
"""

import argparse
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

import numpy as np
import timing
from cases import KINDS, Case, cases
from timing import print_header, print_row

OURS = ("Job", "Layer alone")
PEERS = ("PyTorch", "Keras")
# The function that builds a contender's modes, and whether it has a job's threads and allocator.
CONTENDERS = {
    "Job": ("in_tensorflow.in_a_job", True, True),
    "Layer alone": ("in_tensorflow.layer_alone", False, False),
    "PyTorch": ("in_torch.pytorch", False, True),
    "Keras": ("in_tensorflow.stock_keras", False, False),
    "Keras, job's threads": ("in_tensorflow.stock_keras", True, True),
}


def measure(
    case: Any, contenders: dict[str, Any], processes: dict[str, ProcessPoolExecutor]
) -> dict[str, tuple[float, str]]:
    """The milliseconds of each of ours and each peer, and its mode."""
    gradients = timing.prepared(case, contenders, processes)
    expected = next(gradient for (name, _), gradient in gradients.items() if name == "PyTorch")
    for contender, gradient in gradients.items():
        error = np.linalg.norm(gradient - expected) / np.linalg.norm(expected)
        assert error < 1e-3, f"{contender} differs from PyTorch by {error:.2g} in {case}."
    return timing.best_times(processes)


def summarise(results: dict[Case, dict[str, tuple[float, str]]]) -> None:
    pairs = [(ours, peer) for ours in OURS for peer in PEERS]
    print_header("Geometric mean (lowest)", *(f"{ours} against {peer}" for ours, peer in pairs))
    groups = {kind: [case for case in results if case.kind == kind] for kind in KINDS}
    groups["Equal lengths"] = [case for case in results if not case.is_ragged]
    groups["Ragged lengths"] = [case for case in results if case.is_ragged]
    for name, group in (groups | {"All": list(results)}).items():
        ratios = [
            [results[c][peer][0] / results[c][ours][0] for c in group] for ours, peer in pairs
        ]
        if group:
            print_row(name, *(f"{statistics.geometric_mean(r):.2f} ({min(r):.2f})" for r in ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--drawn", type=int, default=2, help="random shapes for each kind")
    parser.add_argument("--seed", type=int, default=random.randrange(10_000), help="of the shapes")
    arguments = parser.parse_args()
    libraries = (f"{name} {version(name)}" for name in ("tensorflow", "keras", "torch"))
    print(*libraries, f"seed {arguments.seed}", sep=", ")

    rng, results = np.random.default_rng(arguments.seed), {}
    with ExitStack() as stack:
        processes = {n: stack.enter_context(timing.process(*c[1:])) for n, c in CONTENDERS.items()}
        print_header("Layer", "B, T, D, H", "Lengths", *(f"{name}, ms" for name in OURS + PEERS))
        for case in [c for kind in arguments.kinds for c in cases(kind, arguments.drawn, rng)]:
            results[case] = times = measure(case, CONTENDERS, processes)
            print_row(
                case.kind,
                ", ".join(map(str, case.shape)),
                "ragged" if case.is_ragged else "equal",
                *(f"{times[name][0]:.3g}" for name in OURS),
                *("{:.3g} ({})".format(*times[name]) for name in PEERS),
            )
    summarise(results)


if __name__ == "__main__":
    main()
