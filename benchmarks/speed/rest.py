"""Times `recurra serve`, `mlflow models serve` and a FastAPI wrapper around stock Keras.

All answer the same requests with the same weights on the same cores, and their probabilities must
agree. Each peer runs in the best of its setups for each case and number of clients.
"""

import argparse
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import httpx
import numpy as np
import rest_servers
from rest_models import CASES, MODELS, TOLERANCE, instances, request_body, train, workspace
from rest_servers import Server, Setup
from rest_wrk import Figures, hit, require_wrk
from timing import print_header, print_row

import recurra

OURS, MLFLOW, FASTAPI = "Recurra", "MLflow", "FastAPI"
MANY = 16
BODIES = 300
CHECKED_BODIES = 16
# One worker that runs the two directions side by side, or two that pass no work between threads.
SETUPS = (Setup(1, 1, 2), Setup(2, 1, -1))
TARGETS = {MANY: {MLFLOW: "at least 3", FASTAPI: "at least 2"}, 1: {MLFLOW: "at most 0.5"}}

Contenders = dict[str, list[Server]]  # A server for each setup.
Results = dict[str, tuple[float, Setup | None]]  # By contender.


def start(model: str, twin: Path, setups: list[Setup], stack: ExitStack) -> Contenders:
    peers: Contenders = {}
    if setups:
        for name, server, export in (
            (MLFLOW, rest_servers.mlflow_server, recurra.load(model).path),
            (FASTAPI, rest_servers.fastapi_server, twin),
        ):
            peers[name] = [stack.enter_context(server(export, setup)) for setup in setups]
    ours = stack.enter_context(rest_servers.recurra_server(model))
    for servers in peers.values():
        for peer in servers:
            rest_servers.wait_for_workers(peer)
    return {OURS: [ours]} | peers


def check_answers(contenders: Contenders, bodies: list[bytes]) -> None:
    def probabilities(server: Server) -> np.ndarray:
        headers = {"Content-Type": "application/json"}
        with httpx.Client(headers=headers, timeout=60, trust_env=False) as http:
            replies = [http.post(server.url, content=body).raise_for_status() for body in bodies]
        return np.array([reply.json()["predictions"][0]["probabilities"] for reply in replies])

    answers = [(name, probabilities(s)) for name, servers in contenders.items() for s in servers]
    for name, answer in answers:
        error = np.abs(answer - answers[0][1]).max()
        assert error < TOLERANCE, f"{name} differs from {OURS} by {error:.2g}."


def figure(figures: Figures, clients: int) -> float:
    return figures.rate if clients == MANY else figures.median_ms


def best_of(servers: list[Server], bodies: Path, clients: int) -> Server:
    if len(servers) == 1:
        return servers[0]
    best = max if clients == MANY else min
    return best(servers, key=lambda server: figure(hit(server, bodies, clients, 1), clients))


def measure(
    contenders: Contenders, bodies: Path, clients: int, arguments: argparse.Namespace
) -> Results:
    chosen = {name: best_of(servers, bodies, clients) for name, servers in contenders.items()}
    if arguments.warm_up:
        for server in chosen.values():
            hit(server, bodies, clients, arguments.warm_up)
    rounds = [
        [figure(hit(s, bodies, clients, arguments.seconds), clients) for s in chosen.values()]
        for _ in range(arguments.rounds)
    ]
    medians = zip(chosen.items(), np.median(rounds, axis=0), strict=True)
    return {name: (median, server.setup) for (name, server), median in medians}


def run_case(
    case: str, contenders: Contenders, scratch: Path, arguments: argparse.Namespace
) -> dict[int, Results]:
    print(f"Timing {case}", file=sys.stderr)
    bodies = list(map(request_body, instances(CASES[case], BODIES)))
    (path := scratch / "bodies").write_bytes(b"\n".join(bodies))
    check_answers(contenders, bodies[:CHECKED_BODIES])
    results = {clients: measure(contenders, path, clients, arguments) for clients in (MANY, 1)}
    check_answers(contenders, bodies[-CHECKED_BODIES:])  # Ours now answers with compiled code.
    return results


def print_table(clients: int, by_case: dict[str, Results]) -> None:
    is_rate = clients == MANY
    title = f"Requests a second at {MANY} clients" if is_rate else "Median ms at 1 client"
    names = list(next(iter(by_case.values())))
    peers = names[1:]
    ratios = {p: {c: r[OURS][0] / r[p][0] for c, r in by_case.items()} for p in peers}
    print_header(title, *names, *(f"{OURS} / {peer}" for peer in peers))
    for case, results in by_case.items():
        cells = (
            format(value, ",.0f" if is_rate else ".2f") + (f" ({setup})" if setup else "")
            for value, setup in results.values()
        )
        print_row(case, *cells, *(f"{ratios[peer][case]:.2f}" for peer in peers))
    if peers:
        blank = [""] * len(names)
        means = (statistics.geometric_mean(ratios[peer].values()) for peer in peers)
        print_row("Geometric mean", *blank, *(f"{mean:.2f}" for mean in means))
        print_row("Target", *blank, *(TARGETS[clients].get(peer, "") for peer in peers))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--only-ours", action="store_true", help="start no peer")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for models, to reuse them")
    parser.add_argument("--seconds", type=int, default=1, help="of each turn")
    parser.add_argument("--rounds", type=int, default=3, help="of turns, whose median counts")
    parser.add_argument("--warm-up", type=int, default=4, metavar="SECONDS", help="under load")
    parser.add_argument(
        "--setups",
        nargs="+",
        type=Setup.parse,
        default=SETUPS,
        metavar="WORKERS,INTRA,INTER",
        help="for the peers to try; 0 threads is TensorFlow's default",
    )
    arguments = parser.parse_args()
    if min(arguments.seconds, arguments.rounds) < 1 or arguments.warm_up < 0:
        parser.error("--seconds and --rounds must be at least 1, and --warm-up at least 0")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    require_wrk()
    libraries = (f"{name} {version(name)}" for name in ("tensorflow", "keras", "mlflow", "fastapi"))
    print(*libraries, f"{os.cpu_count()} cores", sep=", ", flush=True)
    cases = [case for case in CASES if case in arguments.cases]
    models = [model for model in MODELS if any(CASES[case].model == model for case in cases)]
    setups = [] if arguments.only_ours else arguments.setups
    results = {}
    with workspace(arguments.keep) as (folder, scratch):
        for model in models:
            train(model, folder)
        if setups:
            script = rest_servers.HERE / "rest_keras.py"
            subprocess.run([sys.executable, "-Wignore", script, scratch, *models], check=True)
        for model in models:
            with ExitStack() as stack:
                contenders = start(model, scratch / model, setups, stack)
                for case in (case for case in cases if CASES[case].model == model):
                    results[case] = run_case(case, contenders, scratch, arguments)
    for clients in (MANY, 1):
        print_table(clients, {case: result[clients] for case, result in results.items()})


if __name__ == "__main__":
    main()
